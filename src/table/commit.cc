#include "table/commit.h"

#include <algorithm>
#include <chrono>
#include <thread>
#include <utility>

#include "base/interrupt.h"
#include "base/log.h"
#include "base/parallel.h"
#include "table/columns.h"
#include "table/versions.h"

namespace pilum {
namespace {

constexpr int kMaxCommitAttempts = 1000;
constexpr int kMaxSends = 3;

using Microseconds = std::chrono::microseconds;

// A turn is only advice, which keeps a slow writer from starving. Nothing is wrong if it runs out.
constexpr int kLostRacesBeforeTurn = 25;
constexpr int kSlowLostRacesBeforeTurn = 2;
constexpr Microseconds kSlowTry = std::chrono::milliseconds(200);
constexpr Microseconds kShortestTurn = std::chrono::seconds(1);
constexpr Microseconds kLongestTurn = std::chrono::seconds(30);  // the most that others are held up
constexpr int kTriesPerTurn = 3;  // the next try has about as much to do as the last

// Whether the manifest was committed; false if another writer took the version. Any error but
// CommitUnknown means that it did not land.
Result<bool> Publish(Store& store, const Manifest& manifest) {
  ARROW_ASSIGN_OR_RAISE(const std::string bytes, SerializeManifest(manifest));
  const std::string path = VersionedPath(kManifestFolder, manifest.version);
  Result<bool> created;
  bool in_flight = false;
  for (int send = 0; send < kMaxSends && !created.ok(); ++send) {
    if (send > 0) {
      Log(LogTopic::kCommit, LogLevel::kWarning, "could not write version ", manifest.version,
          " of ", Quoted{store.uri()}, "; starting attempt ", send + 1, " of ", kMaxSends);
    }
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
  next.turn_us = 0;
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
  if (plan.files != nullptr) ARROW_RETURN_NOT_OK(CheckAllStillThere(store, plan.files->paths()));
  ARROW_RETURN_NOT_OK(CheckInterruptNow());

  attempt.next.timestamp_us = std::max(NowMicroseconds(), attempt.next.timestamp_us);
  const Result<bool> published = Publish(store, attempt.next);
  if (published.ok() && !*published) return nullptr;
  attempt.files.Settle(published.status());
  if (plan.files != nullptr) plan.files->Settle(published.status());
  ARROW_RETURN_NOT_OK(published);
  NoteLatestVersion(store, attempt.next.version);
  Log(LogTopic::kCommit, LogLevel::kInfo, "committed version ", attempt.next.version, " of ",
      Quoted{store.uri()}, ": ", attempt.next.operation);
  return std::make_shared<Snapshot>(latest->store(), std::move(attempt.next), latest.get());
}

// A random pause keeps writers that collided from colliding again.
void BackOff(int attempt) {
  const size_t limit_us = size_t{250} << std::min(attempt, 6);
  std::this_thread::sleep_for(
      std::chrono::microseconds(std::hash<std::string>()(RandomName()) % limit_us));
}

// Returns once the writer whose turn it is has committed, or its time is up.
Status AwaitTurnOfOther(const Snapshot& latest) {
  constexpr auto kPollTime = std::chrono::milliseconds(10);
  const Manifest& manifest = latest.manifest();
  const Microseconds turn = std::min(Microseconds(manifest.turn_us), kLongestTurn);
  const Microseconds used(std::max<int64_t>(NowMicroseconds() - manifest.timestamp_us, 0));
  for (const auto end = std::chrono::steady_clock::now() + turn - used;
       std::chrono::steady_clock::now() < end; std::this_thread::sleep_for(kPollTime)) {
    ARROW_RETURN_NOT_OK(CheckInterrupt());
    ARROW_ASSIGN_OR_RAISE(const bool over, latest.store()->Exists(VersionedPath(
                                               kManifestFolder, latest.version() + 1)));
    if (over) break;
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
    ARROW_ASSIGN_OR_RAISE(latest, open_latest());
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
    if (plan.asks_for_turn) {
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
