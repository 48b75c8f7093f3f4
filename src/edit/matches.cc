#include "edit/matches.h"

#include <utility>

#include "scalar/select.h"
#include "table/manifest.h"

namespace pilum {
namespace {

constexpr int64_t kMostScannedRows = 1 << 16;

// `snapshot` as if the rows below `first` were deleted.
Result<SnapshotPtr> RowsSince(const Snapshot& snapshot, RowId first) {
  if (first == 0) return snapshot.shared_from_this();
  Manifest manifest = snapshot.manifest();
  // An index would be searched for all of the keys, to find what a scan of a few rows shows.
  if (snapshot.next_row_id() - first <= kMostScannedRows) manifest.indexes.clear();
  ARROW_ASSIGN_OR_RAISE(const RowSet recent, RowSet::Parse(manifest.recent_deletions));
  manifest.recent_deletions = recent.Union(RowSet::Range(0, first)).Serialize();
  return std::make_shared<Snapshot>(snapshot.store(), std::move(manifest), &snapshot);
}

}  // namespace

// The first call always binds the filter, so that a bad one is an error even without rows.
Result<RowSet> FilterMatches::In(const Snapshot& latest) {
  ARROW_ASSIGN_OR_RAISE(const RowSet live, latest.LiveRows());
  matches_ = matches_.Intersect(live);
  if (seen_ == latest.next_row_id()) return matches_;
  ARROW_ASSIGN_OR_RAISE(const SnapshotPtr unseen, RowsSince(latest, seen_.value_or(0)));
  ARROW_ASSIGN_OR_RAISE(const RowSet added, SelectRows(*unseen, filter_));
  matches_ = matches_.Union(added);
  seen_ = latest.next_row_id();
  return matches_;
}

Result<bool> FilterMatches::IsAffectedBy(const Snapshot& added, const RowSet& deleted) const {
  if (!matches_.Intersect(deleted).empty()) return true;
  if (seen_ == added.next_row_id()) return false;
  ARROW_ASSIGN_OR_RAISE(const RowSet more, SelectRows(added, filter_));
  return !more.empty();
}

Status KeyMatches::FindIn(const Snapshot& latest) {
  ARROW_ASSIGN_OR_RAISE(const RowSet live, latest.LiveRows());
  std::erase_if(matches_, [&](const KeyMatch& match) { return !live.Contains(match.id); });
  if (seen_ == latest.next_row_id()) return Status::OK();
  ARROW_ASSIGN_OR_RAISE(const SnapshotPtr unseen, RowsSince(latest, seen_));
  ARROW_ASSIGN_OR_RAISE(const std::vector<KeyMatch> added, keys_->FindIn(*unseen));
  matches_.insert(matches_.end(), added.begin(), added.end());
  seen_ = latest.next_row_id();
  return Status::OK();
}

Result<bool> KeyMatches::IsAffectedBy(const Snapshot& added, const RowSet& deleted) {
  if (!MatchedRows(matches_).Intersect(deleted).empty()) return true;
  ARROW_ASSIGN_OR_RAISE(const std::vector<KeyMatch> more, keys_->FindIn(added));
  return !more.empty();
}

Status CheckDeleteFilter(const Filter& filter) {
  if (!filter.empty()) return Status::OK();
  return InvalidInput("the filter of a delete is empty; to delete every row, give 'true'");
}

}  // namespace pilum
