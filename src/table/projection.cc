#include "table/projection.h"

#include <arrow/type.h>

#include <algorithm>
#include <numeric>

namespace pilum {

Result<ResolvedProjection> ResolveProjection(const Snapshot& snapshot,
                                             const Projection& projection) {
  const arrow::Schema& schema = *snapshot.schema();
  std::vector<int> columns;
  const auto has = [&](int column) {
    return std::find(columns.begin(), columns.end(), column) != columns.end();
  };
  if (projection.columns) {
    for (const std::string& name : *projection.columns) {
      int column = ResolvedProjection::kRowId;
      if (name != kRowIdColumn) {
        ARROW_ASSIGN_OR_RAISE(column, snapshot.FindColumn(name));
      }
      if (has(column)) return InvalidInput("column '", name, "' is asked for twice");
      columns.push_back(column);
    }
  } else {
    columns.resize(schema.num_fields());
    std::iota(columns.begin(), columns.end(), 0);
    if (!projection.with_row_id) return ResolvedProjection{std::move(columns), snapshot.schema()};
  }
  if (projection.with_row_id && !has(ResolvedProjection::kRowId)) {
    columns.push_back(ResolvedProjection::kRowId);
  }
  arrow::FieldVector fields;
  for (const int column : columns) {
    fields.push_back(column == ResolvedProjection::kRowId
                         ? arrow::field(kRowIdColumn, arrow::int64())
                         : schema.field(column));
  }
  return ResolvedProjection{std::move(columns),
                            arrow::schema(std::move(fields), schema.metadata())};
}

}  // namespace pilum
