#include "table/commit.h"

#include <algorithm>
#include <chrono>
#include <thread>

#include "base/interrupt.h"
#include "table/versions.h"

namespace pilum {
namespace {

constexpr int kMaxCommitAttempts = 1000;
constexpr int kMaxSends = 3;

// Whether the manifest was committed; false if another writer took the version. Any error but
// CommitUnknown means that it did not land.
Result<bool> Publish(Store& store, const Manifest& manifest) {
  ARROW_ASSIGN_OR_RAISE(const std::string bytes, SerializeManifest(manifest));
  const std::string path = VersionedPath(kManifestFolder, manifest.version);
  Result<bool> created;
  bool in_flight = false;
  for (int send = 0; send < kMaxSends && !created.ok(); ++send) {
    created = store.CreateIfAbsent(path, bytes);
    in_flight |= KindOf(created.status()) == ErrorKind::kCommitUnknown;
  }
  if (created.ok() && *created) return true;

  // Even "taken" may be the work of a request of ours whose reply was lost.
  Result<Manifest> stored;
  for (int read = 0; read < kMaxSends && !stored.ok(); ++read) {
    stored = ReadManifest(store, manifest.version);
  }
  if (stored.ok()) return stored->commit_id == manifest.commit_id;
  if (KindOf(stored.status()) == ErrorKind::kNotFound && !created.ok() && !in_flight) {
    return created.status();
  }
  return CommitUnknown("version ", manifest.version, " of '", store.uri(),
                       "' may or may not have been committed, so its files were kept: ",
                       (created.ok() ? stored.status() : created.status()).message());
}

Manifest NextManifest(const Snapshot& latest, const std::string& operation) {
  Manifest next = latest.manifest();
  ++next.version;
  next.commit_id = RandomName();
  next.operation = operation;
  return next;
}

// Null if another writer got there first.
Result<SnapshotPtr> TryCommit(const SnapshotPtr& latest, const CommitPlan& plan) {
  Store& store = *latest->store();
  Attempt attempt{*latest, NextManifest(*latest, plan.operation), NewFiles(latest->store())};
  const Result<bool> changed = plan.change(attempt);
  if (KindOf(changed.status()) == ErrorKind::kNotFound &&
      FindLatestVersion(store, latest->version()).ValueOr(0) > latest->version()) {
    return nullptr;  // `latest` was superseded, and clean-up may have taken what the change read
  }
  ARROW_RETURN_NOT_OK(changed);
  if (!*changed) return latest;
  if (plan.files != nullptr) {
    for (const auto& path : plan.files->paths()) ARROW_RETURN_NOT_OK(CheckStillThere(store, path));
  }
  ARROW_RETURN_NOT_OK(CheckInterruptNow());

  attempt.next.timestamp_us = std::max(NowMicroseconds(), attempt.next.timestamp_us);
  const Result<bool> published = Publish(store, attempt.next);
  if (published.ok() && !*published) return nullptr;
  attempt.files.Settle(published.status());
  if (plan.files != nullptr) plan.files->Settle(published.status());
  ARROW_RETURN_NOT_OK(published);
  NoteLatestVersion(store, attempt.next.version);
  return std::make_shared<Snapshot>(latest->store(), std::move(attempt.next), latest.get());
}

// A random pause keeps writers that collided from colliding again.
void BackOff(int attempt) {
  const size_t limit_us = size_t{250} << std::min(attempt, 6);
  std::this_thread::sleep_for(
      std::chrono::microseconds(std::hash<std::string>()(RandomName()) % limit_us));
}

}  // namespace

Result<SnapshotPtr> Commit(const SnapshotPtr& base, const CommitPlan& plan) {
  SnapshotPtr latest = base;
  for (int attempt = 0; attempt < kMaxCommitAttempts; ++attempt) {
    ARROW_ASSIGN_OR_RAISE(
        latest, plan.open_latest ? plan.open_latest(latest) : OpenLatest(base->store(), latest));
    ARROW_ASSIGN_OR_RAISE(SnapshotPtr committed, TryCommit(latest, plan));
    if (committed) return committed;
    BackOff(attempt);
  }
  return CommitConflict("other writers to '", base->store()->uri(), "' got in before this ",
                        plan.operation, " ", kMaxCommitAttempts, " times in a row");
}

Status CheckSameEpoch(const Snapshot& base, const Snapshot& latest) {
  if (base.manifest().epoch == latest.manifest().epoch) return Status::OK();
  return CommitConflict("'", base.store()->uri(), "' was overwritten or restored after version ",
                        base.version(), ", on which this write is based: check out the latest ",
                        "version (", latest.version(), ") and write again");
}

// Compaction, clean-up and index builds touch none of these fields.
Status CheckSameRows(const Snapshot& base, const Snapshot& latest) {
  const Manifest& before = base.manifest();
  const Manifest& now = latest.manifest();
  if (before.epoch == now.epoch && before.next_row_id == now.next_row_id &&
      before.recent_deletions == now.recent_deletions &&
      before.deletion_files == now.deletion_files) {
    return Status::OK();
  }
  return CommitConflict(
      "another writer ", base.version() == 0 ? "created '" : "changed the rows of '",
      base.store()->uri(), "' ",
      base.version() == 0 ? "meanwhile" : Concat("after version ", base.version()),
      ", and this overwrite would lose that: read the latest version (", latest.version(),
      ") and write again");
}

Status CheckStillThere(Store& store, const std::string& path) {
  ARROW_ASSIGN_OR_RAISE(const bool found, store.Exists(path));
  if (found) return Status::OK();
  return CommitConflict("'", store.Describe(path), "' was removed before it could be committed");
}

int64_t NowMicroseconds() {
  const auto now = std::chrono::system_clock::now().time_since_epoch();
  return std::chrono::duration_cast<std::chrono::microseconds>(now).count();
}

}  // namespace pilum
