#include "scalar/reader.h"

#include <arrow/type.h>

#include <utility>

namespace pilum {
namespace {

// The rows that have any key are kept, so they count as this many times fewer entries.
constexpr int64_t kKeptRowsDiscount = 16;

bool IsEveryKey(const KeySet& keys) { return keys.cuts().size() == 1 && keys.cuts()[0].empty(); }

}  // namespace

Result<std::shared_ptr<const ScalarIndex>> ScalarIndex::Open(const Snapshot& snapshot,
                                                             const IndexRecord& record) {
  return snapshot.Memo<ScalarIndex>("btree:" + record.name, [&] { return Load(snapshot, record); });
}

Result<std::shared_ptr<const ScalarIndex>> ScalarIndex::Load(const Snapshot& snapshot,
                                                             const IndexRecord& record) {
  auto index = std::make_shared<ScalarIndex>();
  index->name_ = record.name;
  ARROW_ASSIGN_OR_RAISE(index->values_, ValuesOfIndex(snapshot, record));
  const size_t key_width = index->values_.key_width();
  for (size_t i = 0; i < record.files.size(); i += 2) {
    const ScalarSegmentFiles files = {record.files[i], record.files[i + 1]};
    const auto open = [&] { return ScalarSegment::Open(snapshot.store(), files, key_width); };
    ARROW_ASSIGN_OR_RAISE(auto segment,
                          snapshot.Cached<ScalarSegment>(files.directory, "segment", open));
    index->directories_.push_back(files.directory);
    index->end_row_id_ = segment->coverage().end;
    index->segments_.push_back(std::move(segment));
  }
  ARROW_RETURN_NOT_OK(CheckCoverage(snapshot, record, index->Coverages()));
  ARROW_ASSIGN_OR_RAISE(const RowSet live, snapshot.LiveRows());
  index->unindexed_rows_ =
      live.Intersect(RowSet::Range(index->end_row_id_, snapshot.next_row_id()));
  return index;
}

std::vector<Coverage> ScalarIndex::Coverages() const {
  std::vector<Coverage> all;
  all.reserve(segments_.size());
  for (const auto& segment : segments_) all.push_back(segment->coverage());
  return all;
}

int64_t ScalarIndex::EstimateRows(const KeySet& keys) const {
  int64_t rows = 0;
  for (const auto& segment : segments_) rows += segment->EstimateRows(keys);
  return IsEveryKey(keys) ? rows / kKeptRowsDiscount : rows;
}

Result<RowSet> ScalarIndex::Find(const Snapshot& snapshot, const KeySet& keys,
                                 int64_t& bytes) const {
  if (IsEveryKey(keys)) {
    RowSet rows;
    for (size_t i = 0; i < segments_.size(); ++i) {
      const auto read = [&]() -> Result<std::shared_ptr<const RowSet>> {
        ARROW_ASSIGN_OR_RAISE(const RowSet own, segments_[i]->ReadRows(bytes));
        return std::make_shared<const RowSet>(own);
      };
      ARROW_ASSIGN_OR_RAISE(const auto own, snapshot.Cached<RowSet>(directories_[i], "rows", read));
      rows = rows.Union(*own);
    }
    return rows;
  }
  std::vector<RowId> ids;
  for (const auto& segment : segments_) ARROW_RETURN_NOT_OK(segment->Find(keys, ids, bytes));
  // The rows of a single key come in order. Subtraction, unlike comparison, vectorises everywhere.
  RowId falls = 0;
  for (size_t i = 1; i < ids.size(); ++i) falls |= ids[i] - ids[i - 1] - 1;
  return falls < 0 ? RowSet::FromUnsorted(std::move(ids)) : RowSet::FromSorted(ids);
}

}  // namespace pilum
