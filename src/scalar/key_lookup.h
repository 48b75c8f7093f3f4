// Finds rows by key.
#pragma once

#include <arrow/type_fwd.h>

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "base/row_set.h"
#include "base/status.h"
#include "filter/predicate.h"

namespace pilum {

class Snapshot;

// A stored row, and the first given row that has its key.
struct KeyMatch {
  RowId id = 0;
  int64_t row = 0;

  bool operator==(const KeyMatch&) const = default;
};

RowSet MatchedRows(std::span<const KeyMatch> matches);  // which ascend by id

// InvalidInput unless `columns` names one or more distinct columns whose types can be keys.
Status CheckKeyColumns(const arrow::Schema& schema, const std::vector<std::string>& columns);

// The keys of given rows. One with a null matches nothing. For one thread.
class KeyTable {
 public:
  // Each column of `keys` has the name and the type of one in `schema`.
  static Result<std::unique_ptr<KeyTable>> Make(const arrow::Schema& schema,
                                                std::shared_ptr<arrow::Table> keys);

  int64_t size() const { return std::ssize(first_rows_); }
  int64_t FirstRowLike(int64_t row) const { return first_rows_[row]; }  // -1 for a null key
  Result<std::string> Describe(int64_t row) const;                      // such as "'id' = 7"

  // These are InvalidInput that names the row.
  Status CheckNoNulls() const;
  Status CheckDistinct() const;
  Status RepeatedKey(int64_t row) const;  // for a row that is not the first with its key

  // The live rows that hold one of the keys, by id. With a scalar index on one of the columns, only
  // rows appended since it was built are scanned.
  Result<std::vector<KeyMatch>> FindIn(const Snapshot& snapshot);

 private:
  std::shared_ptr<arrow::Table> table_;
  std::vector<std::string> keys_;  // of each row, its columns joined
  std::vector<int64_t> first_rows_;
  std::unordered_map<std::string_view, int64_t> rows_by_key_;
  // The rows in which each column holds one of its given values.
  Predicate candidates_{.kind = Predicate::Kind::kAnd};
};

// The rows of KeyTable::FindIn, for keys that are looked up once.
Result<RowSet> FindRowsWithAnyKey(const Snapshot& snapshot, std::shared_ptr<arrow::Table> keys);

}  // namespace pilum
