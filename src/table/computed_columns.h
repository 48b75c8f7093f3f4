// Projections that hold more than stored columns: paths into them, and SQL.
#pragma once

#include <arrow/type_fwd.h>

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "filter/value_expression.h"
#include "pilum/table_options.h"
#include "table/snapshot.h"

namespace pilum {

// Whether `name` is written as a path, and is not the name of a column.
bool IsPath(const arrow::Schema& schema, const std::string& name);

// The SQL that reads `name`: the column of that name if there is one, else a path. Dots part the
// steps of a path, except between backticks.
std::string ColumnSql(const arrow::Schema& schema, std::string_view name);

// Says which stored columns such a projection needs, and makes its result from them. Thread-safe.
class ComputedColumns {
 public:
  // False if ScanRows and TakeRows can take the projection as it is.
  static bool AreNeeded(const Snapshot& snapshot, const Projection& projection);

  // `supplied` are columns that the caller adds to the stored ones, such as `_distance`. SQL may
  // read them and `_rowid`. The name "*" stands for every stored column.
  static Result<ComputedColumns> Make(const Snapshot& snapshot, const Projection& projection,
                                      const arrow::FieldVector& supplied = {});

  const Projection& stored() const { return stored_; }
  const std::shared_ptr<arrow::Schema>& schema() const { return schema_; }

  // `rows` has the stored and the supplied columns.
  Result<std::shared_ptr<arrow::RecordBatch>> Compute(const arrow::RecordBatch& rows) const;
  Result<std::shared_ptr<arrow::Table>> Compute(const arrow::Table& rows) const;
  std::shared_ptr<arrow::RecordBatchReader> Compute(
      std::shared_ptr<arrow::RecordBatchReader> rows) const;

 private:
  Projection stored_;
  std::shared_ptr<arrow::Schema> schema_;
  std::vector<std::optional<ValueExpression>> values_;  // none for a column that is passed on
};

// ScanRows and TakeRows for any projection.
Result<std::shared_ptr<arrow::RecordBatchReader>> ScanColumns(const Snapshot& snapshot,
                                                              const RowSet& rows,
                                                              const Projection& projection);
Result<std::shared_ptr<arrow::Table>> TakeColumns(const Snapshot& snapshot,
                                                  std::span<const RowId> ids,
                                                  const Projection& projection);

}  // namespace pilum
