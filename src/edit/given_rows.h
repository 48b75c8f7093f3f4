// The data of a write that must wait for the commit to learn what becomes of each row.
#pragma once

#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "edit/row_files.h"
#include "ingest/upsert_batch.h"

namespace pilum {

// They are held in memory, or past a limit in files that end with this object.
class GivenRows {
 public:
  // Each batch has some of the `columns`, perhaps with wider types.
  static Result<std::unique_ptr<GivenRows>> Read(const std::shared_ptr<Store>& store,
                                                 const SchemaPtr& columns,
                                                 const UpsertStream& data);

  GivenRows(const std::shared_ptr<Store>& store, SchemaPtr columns);

  int64_t count() const { return count_; }
  const SchemaPtr& columns() const { return columns_; }  // all, with the widest types given
  const SchemaPtr& schema() const { return schema_; }    // those that any batch had, nullable

  // `column` counts in columns().
  bool Lacks(int64_t row, int column) const {
    return !absent_[column].empty() && absent_[column][row];
  }
  bool LacksAny(int64_t row) const;
  int64_t BytesOf(int64_t row) const;  // roughly, as Take gives it

  // In schema(). Rows may come in any order and repeat, and -1 gives nulls.
  Result<BatchPtr> Take(const std::vector<int64_t>& rows) const;

  // All rows as the data of an upsert, with what they lack marked. It must not outlive this.
  ReaderPtr Replay() const;

 private:
  void Note(const UpsertBatch& batch);

  SchemaPtr columns_;
  SchemaPtr schema_;
  int64_t count_ = 0;
  std::vector<std::vector<bool>> absent_;                 // as in UpsertBatch, for all rows
  std::vector<std::pair<int64_t, int64_t>> batch_sizes_;  // where each ends, and its bytes a row
  int64_t vector_bytes_ = 0;                              // of one row in schema()

  BatchPtr held_;
  NewFiles files_;
  SnapshotPtr spilled_;
};

// About how many bytes of rows are put together at a time.
inline constexpr int64_t kRewriteBytes = int64_t{16} << 20;

// What a row takes in these columns even if it is null.
int64_t VectorBytesOf(const arrow::Schema& schema);

}  // namespace pilum
