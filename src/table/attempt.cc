#include "table/attempt.h"

#include <algorithm>
#include <utility>

#include "base/log.h"
#include "table/commit.h"
#include "table/publish.h"
#include "table/versions.h"

namespace pilum {

Attempt StartAttempt(const Snapshot& latest, const std::string& operation) {
  Manifest next = latest.manifest();
  ++next.version;
  next.commit_id = RandomName();
  next.operation = operation;
  next.turn_us = 0;
  return {latest, std::move(next), NewFiles(latest.store())};
}

bool WasOvertaken(const Snapshot& latest, const Status& failure) {
  return KindOf(failure) == ErrorKind::kNotFound &&
         FindLatestVersion(*latest.store(), latest.version()).ValueOr(0) > latest.version();
}

Result<bool> ApplyPlan(const CommitPlan& plan, Attempt& attempt) {
  ARROW_ASSIGN_OR_RAISE(const bool changed, plan.change(attempt));
  if (changed && plan.files != nullptr) {
    ARROW_RETURN_NOT_OK(CheckAllStillThere(*attempt.latest.store(), plan.files->paths()));
  }
  return changed;
}

Result<SnapshotPtr> FinishAttempt(Attempt& attempt, std::span<NewFiles* const> other_files) {
  Store& store = *attempt.latest.store();
  attempt.next.timestamp_us = std::max(NowMicroseconds(), attempt.next.timestamp_us);
  // It is made first, so that the version is in use from the moment that it exists.
  SnapshotPtr made =
      std::make_shared<Snapshot>(attempt.latest.store(), std::move(attempt.next), &attempt.latest);
  made->DeriveLiveRows(attempt.latest, attempt.rows.deleted);
  const Result<bool> published = Publish(store, made->manifest());
  if (published.ok() && !*published) return nullptr;
  attempt.files.Settle(published.status());
  for (NewFiles* files : other_files) {
    if (files != nullptr) files->Settle(published.status());
  }
  ARROW_RETURN_NOT_OK(published);
  NoteLatestVersion(store, made->version());
  Log(LogTopic::kCommit, LogLevel::kInfo, "committed version ", made->version(), " of ",
      Quoted{store.uri()}, ": ", made->manifest().operation);
  return made;
}

}  // namespace pilum
