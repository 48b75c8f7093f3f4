#include "table/commit.h"

#include <algorithm>
#include <chrono>
#include <thread>
#include <utility>

#include "base/interrupt.h"
#include "base/log.h"
#include "base/parallel.h"
#include "table/columns.h"
#include "table/commit_queue.h"
#include "table/snapshot_family.h"
#include "table/versions.h"

namespace pilum {
namespace {

constexpr int kMaxCommitAttempts = 1000;

using Microseconds = std::chrono::microseconds;

// A turn is only advice, which keeps a slow writer from starving. Nothing is wrong if it runs out.
constexpr int kLostRacesBeforeTurn = 5;
constexpr int kSlowLostRacesBeforeTurn = 2;
constexpr Microseconds kSlowTry = std::chrono::milliseconds(200);
constexpr Microseconds kShortestTurn = std::chrono::seconds(1);
constexpr Microseconds kLongestTurn = std::chrono::seconds(30);  // the most that others are held up
constexpr int kTriesPerTurn = 3;  // the next try has about as much to do as the last

// Null if another writer got there first.
Result<SnapshotPtr> TryCommit(const SnapshotPtr& latest, const CommitPlan& plan) {
  if (plan.queueing) {
    const Result<bool> is_quick = plan.queueing->catch_up ? plan.queueing->catch_up(*latest) : true;
    if (WasOvertaken(*latest, is_quick.status())) return nullptr;
    ARROW_RETURN_NOT_OK(is_quick);
    if (*is_quick) return latest->family().commit_queue()->Try(latest, plan);
  }
  Attempt attempt = StartAttempt(*latest, plan.operation);
  const Result<bool> changed = ApplyPlan(plan, attempt);
  if (WasOvertaken(*latest, changed.status())) return nullptr;
  ARROW_RETURN_NOT_OK(changed);
  if (!*changed) return latest;
  ARROW_RETURN_NOT_OK(CheckInterruptNow());
  return FinishAttempt(attempt, {&plan.files, 1});
}

// A random pause keeps writers that collided from colliding again.
void BackOff(int attempt) {
  const size_t limit_us = size_t{250} << std::min(attempt, 6);
  std::this_thread::sleep_for(
      std::chrono::microseconds(std::hash<std::string>()(RandomName()) % limit_us));
}

// Returns once the writer whose turn it is has committed, or its time is up.
Status AwaitTurnOfOther(const Snapshot& latest) {
  const std::chrono::milliseconds poll_time(latest.store()->can_map() ? 1 : 10);
  const Manifest& manifest = latest.manifest();
  const Microseconds turn = std::min(Microseconds(manifest.turn_us), kLongestTurn);
  const Microseconds used(std::max<int64_t>(NowMicroseconds() - manifest.timestamp_us, 0));
  for (const auto end = std::chrono::steady_clock::now() + turn - used;
       std::chrono::steady_clock::now() < end; std::this_thread::sleep_for(poll_time)) {
    ARROW_RETURN_NOT_OK(CheckInterrupt());
    ARROW_ASSIGN_OR_RAISE(const int64_t now, FindLatestVersion(*latest.store(), latest.version()));
    if (now != latest.version()) break;
  }
  return Status::OK();
}

// When one writer asks for a turn.
class TurnTaker {
 public:
  explicit TurnTaker(const std::string& operation) : operation_(operation) {}

  bool MustWaitAt(const Snapshot& latest) const {
    return latest.manifest().turn_us > 0 && latest.manifest().commit_id != own_turn_;
  }

  Status AfterLostRace(const SnapshotPtr& latest, Microseconds took) {
    longer_tries_ = lost_ > 0 && took >= last_try_ ? longer_tries_ + 1 : 0;
    last_try_ = took;
    if (++lost_ < (took > kSlowTry ? kSlowLostRacesBeforeTurn : kLostRacesBeforeTurn))
      return Status::OK();
    if (took > kLongestTurn) {
      if (longer_tries_ < 2) return Status::OK();  // one may be due to a single large write
      return CommitConflict("other writers add rows to '", latest->store()->uri(),
                            "' faster than this ", operation_,
                            " can follow: slow them down, and run it again");
    }
    const auto ask = [&](Attempt& attempt) -> Result<bool> {
      attempt.next.turn_us = std::min(kShortestTurn + kTriesPerTurn * took, kLongestTurn).count();
      return true;
    };
    ARROW_ASSIGN_OR_RAISE(const SnapshotPtr asked, Commit(latest, {"turn", ask}));
    own_turn_ = asked->manifest().commit_id;
    return Status::OK();
  }

 private:
  const std::string& operation_;
  int lost_ = 0;
  int longer_tries_ = 0;  // in a row, each longer than the one before
  Microseconds last_try_{0};
  std::string own_turn_;  // the commit id of the version that asked for it
};

}  // namespace

Result<SnapshotPtr> Commit(const SnapshotPtr& base, const CommitPlan& plan) {
  SnapshotPtr latest = base;
  const auto open_latest = [&] {
    return plan.open_latest ? plan.open_latest(latest) : OpenLatest(base->store(), latest);
  };
  TurnTaker turns(plan.operation);
  for (int attempt = 0; attempt < kMaxCommitAttempts; ++attempt) {
    // The queue looks for itself.
    if (attempt > 0 || !plan.queueing) {
      ARROW_ASSIGN_OR_RAISE(latest, open_latest());
    }
    if (turns.MustWaitAt(*latest)) {
      ARROW_RETURN_NOT_OK(AwaitTurnOfOther(*latest));
      ARROW_ASSIGN_OR_RAISE(latest, open_latest());
    }
    const auto start = std::chrono::steady_clock::now();
    ARROW_ASSIGN_OR_RAISE(SnapshotPtr committed, TryCommit(latest, plan));
    if (committed) return committed;
    const auto took = std::chrono::steady_clock::now() - start;
    Log(LogTopic::kCommit, LogLevel::kInfo, "another writer took version ", latest->version() + 1,
        " of ", Quoted{base->store()->uri()}, " before attempt ", attempt + 1, " of this ",
        plan.operation);
    if (plan.is_slow && plan.is_slow()) {
      ARROW_RETURN_NOT_OK(turns.AfterLostRace(latest, duration_cast<Microseconds>(took)));
    }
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

Status CheckFilesStillFit(const Snapshot& base, const Snapshot& latest) {
  ARROW_RETURN_NOT_OK(CheckSameEpoch(base, latest));
  if (base.manifest().erasures == latest.manifest().erasures) return Status::OK();
  return CommitConflict("deleted rows were erased from '", base.store()->uri(), "' after version ",
                        base.version(), ", on which this write is based: run it again");
}

// Compaction, clean-up and index builds touch none of these fields.
Status CheckSameRows(const Snapshot& base, const Snapshot& latest) {
  const Manifest& before = base.manifest();
  const Manifest& now = latest.manifest();
  if (before.epoch == now.epoch && before.next_row_id == now.next_row_id &&
      before.recent_deletions == now.recent_deletions &&
      before.deletion_files == now.deletion_files && HaveSameColumns(before, now)) {
    return Status::OK();
  }
  return CommitConflict(
      "another writer ", base.version() == 0 ? "created '" : "changed the rows or columns of '",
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

Status CheckAllStillThere(Store& store, std::span<const std::string> paths) {
  return ParallelRequests(store.requests_at_once(), std::ssize(paths),
                          [&](int64_t i) { return CheckStillThere(store, paths[i]); });
}

int64_t NowMicroseconds() {
  const auto now = std::chrono::system_clock::now().time_since_epoch();
  return std::chrono::duration_cast<std::chrono::microseconds>(now).count();
}

}  // namespace pilum
