#include "edit/matches.h"

#include <utility>

#include "scalar/select.h"
#include "table/manifest.h"

namespace pilum {
namespace {

// `snapshot` as if the rows below `first` were deleted.
Result<SnapshotPtr> RowsSince(const Snapshot& snapshot, RowId first) {
  if (first == 0) return snapshot.shared_from_this();
  Manifest manifest = snapshot.manifest();
  ARROW_ASSIGN_OR_RAISE(const RowSet recent, RowSet::Parse(manifest.recent_deletions));
  manifest.recent_deletions = recent.Union(RowSet::Range(0, first)).Serialize();
  return std::make_shared<Snapshot>(snapshot.store(), std::move(manifest), &snapshot);
}

}  // namespace

Result<RowSet> FilterMatches::In(const Snapshot& latest) {
  ARROW_ASSIGN_OR_RAISE(const SnapshotPtr unseen, RowsSince(latest, seen_));
  ARROW_ASSIGN_OR_RAISE(const RowSet added, SelectRows(*unseen, filter_));
  ARROW_ASSIGN_OR_RAISE(const RowSet live, latest.LiveRows());
  matches_ = matches_.Intersect(live).Union(added);
  seen_ = latest.next_row_id();
  return matches_;
}

Status KeyMatches::FindIn(const Snapshot& latest) {
  ARROW_ASSIGN_OR_RAISE(const SnapshotPtr unseen, RowsSince(latest, seen_));
  ARROW_ASSIGN_OR_RAISE(const std::vector<KeyMatch> added, keys_->FindIn(*unseen));
  ARROW_ASSIGN_OR_RAISE(const RowSet live, latest.LiveRows());
  std::erase_if(matches_, [&](const KeyMatch& match) { return !live.Contains(match.id); });
  matches_.insert(matches_.end(), added.begin(), added.end());
  seen_ = latest.next_row_id();
  return Status::OK();
}

Status CheckDeleteFilter(const Filter& filter) {
  if (!filter.empty()) return Status::OK();
  return InvalidInput("the filter of a delete is empty; to delete every row, give 'true'");
}

}  // namespace pilum
