#include "index/source.h"

#include "cluster/centroid_tree.h"

namespace pilum {

size_t VectorSource::batch_rows() const {
  return AssignChunkRows(space_.dimension()) / (space_.type().multi ? 32 : 1);
}

Status VectorSource::Fetch(std::span<const RowId> rows, EntryBatch& batch) const {
  batch.ids.clear();
  batch.vectors.clear();
  batch.skipped.clear();
  batch.pins.clear();
  batch.converted.clear();
  batch.refs.resize(rows.size());
  ARROW_RETURN_NOT_OK(column_->Fetch(rows, batch.refs, batch.pins, Access::kSweep));
  batch.borrowed = batch.pins.empty();
  return Status::OK();
}

bool VectorSource::Append(EntryId id, const uint8_t* stored, EntryBatch& batch) const {
  float* scratch = batch.converted.data() + batch.ids.size() * space_.dimension();
  const float* vector = space_.Load(stored, scratch);
  if (vector == nullptr) return false;
  batch.borrowed = batch.borrowed && vector != scratch;
  batch.ids.push_back(id);
  batch.vectors.push_back(vector);
  return true;
}

Status VectorSource::ReadRows(std::span<const RowId> rows, EntryBatch& batch) const {
  ARROW_RETURN_NOT_OK(Fetch(rows, batch));
  size_t total = 0;
  for (const VectorRef& ref : batch.refs) total += ref.count;
  batch.converted.resize(total * space_.dimension());
  const size_t bytes = space_.type().vector_bytes();
  for (size_t i = 0; i < rows.size(); ++i) {
    if (i + 4 < rows.size()) Prefetch(batch.refs[i + 4].data, std::min<size_t>(bytes, 512));
    const VectorRef& ref = batch.refs[i];
    if (ref.count > kMaxVectorsPerRow) {
      return InvalidInput("row ", rows[i], " of column '", column_->name(), "' has ", ref.count,
                          " vectors; an index takes at most ", kMaxVectorsPerRow, " a row");
    }
    const size_t before = batch.ids.size();
    bool usable = ref.count > 0;
    for (uint32_t v = 0; v < ref.count && usable; ++v) {
      usable = Append((rows[i] << space_.entry_shift()) + v, ref.data + v * bytes, batch);
    }
    if (usable) continue;
    batch.ids.resize(before);
    batch.vectors.resize(before);
    batch.skipped.push_back(rows[i]);
  }
  return Status::OK();
}

Status VectorSource::ReadEntries(std::span<const EntryId> ids, EntryBatch& batch) const {
  std::vector<RowId> rows(ids.size());
  for (size_t i = 0; i < ids.size(); ++i) rows[i] = ids[i] >> space_.entry_shift();
  ARROW_RETURN_NOT_OK(Fetch(rows, batch));
  batch.converted.resize(ids.size() * space_.dimension());
  const size_t bytes = space_.type().vector_bytes();
  for (size_t i = 0; i < ids.size(); ++i) {
    if (i + 4 < ids.size()) Prefetch(batch.refs[i + 4].data, std::min<size_t>(bytes, 512));
    const int64_t position = ids[i] - (rows[i] << space_.entry_shift());
    const VectorRef& ref = batch.refs[i];
    if (position >= ref.count || !Append(ids[i], ref.data + position * bytes, batch)) {
      return Corrupt("an index on column '", column_->name(), "' holds row ", rows[i],
                     ", which has no such vector");
    }
  }
  return Status::OK();
}

std::vector<RowId> RowsByRank(const RowSet& rows, int64_t begin, int64_t end) {
  std::vector<RowId> ids(end - begin);
  if (begin < end) rows.Read(rows.Select(begin), ids);
  return ids;
}

}  // namespace pilum
