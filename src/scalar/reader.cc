#include "scalar/reader.h"

#include <arrow/type.h>

#include <utility>

namespace pilum {

Result<std::shared_ptr<const ScalarIndex>> ScalarIndex::Open(const Snapshot& snapshot,
                                                             const IndexRecord& record) {
  return snapshot.Memo<ScalarIndex>("btree:" + record.name, [&] { return Load(snapshot, record); });
}

Result<std::shared_ptr<const ScalarIndex>> ScalarIndex::Load(const Snapshot& snapshot,
                                                             const IndexRecord& record) {
  auto index = std::make_shared<ScalarIndex>();
  ARROW_ASSIGN_OR_RAISE(index->column_, snapshot.FindColumn(snapshot.ColumnName(record.field_id)));
  const std::optional<KeyType> type = KeyTypeOf(*snapshot.schema()->field(index->column_)->type());
  if (!type || record.files.size() % 2 != 0) {
    return Corrupt("version ", snapshot.version(), " of ", snapshot.store()->uri(),
                   " has an invalid record of the scalar index '", record.name, "'");
  }
  for (size_t i = 0; i < record.files.size(); i += 2) {
    const ScalarSegmentFiles files = {record.files[i], record.files[i + 1]};
    const auto open = [&] { return ScalarSegment::Open(snapshot.store(), files, type->width); };
    ARROW_ASSIGN_OR_RAISE(auto segment,
                          snapshot.Cached<ScalarSegment>(files.directory, "segment", open));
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
  return rows;
}

Result<RowSet> ScalarIndex::Find(const KeySet& keys) const {
  std::vector<RowId> ids;
  for (const auto& segment : segments_) ARROW_RETURN_NOT_OK(segment->Find(keys, ids));
  // The rows of a single key come in order. Subtraction, unlike comparison, vectorises everywhere.
  RowId falls = 0;
  for (size_t i = 1; i < ids.size(); ++i) falls |= ids[i] - ids[i - 1] - 1;
  return falls < 0 ? RowSet::FromUnsorted(std::move(ids)) : RowSet::FromSorted(ids);
}

}  // namespace pilum
