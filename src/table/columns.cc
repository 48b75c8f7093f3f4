#include "table/columns.h"

#include <arrow/type.h>

#include <algorithm>

#include "table/index_path.h"
#include "table/vector_types.h"

namespace pilum {
namespace {

// A column that has an old name and a new id was converted.
void MovePathIndexes(Manifest& manifest, const std::vector<TableColumn>& columns) {
  for (const TableColumn& column : columns) {
    const int old = manifest.schema->GetFieldIndex(column.field->name());
    if (column.id < manifest.next_field_id || old < 0) continue;
    const int32_t old_id = manifest.field_ids[old];
    if (std::ranges::count(columns, old_id, &TableColumn::id) > 0) continue;  // it was renamed
    for (IndexRecord& index : manifest.indexes) {
      if (index.field_id != old_id) continue;
      FollowWidenedColumn(index, *manifest.schema->field(old), *column.field, column.id);
    }
  }
}

}  // namespace

std::vector<TableColumn> ColumnsOf(const Manifest& manifest) {
  const std::optional<int> searched = SearchedColumn(manifest);
  std::vector<TableColumn> columns;
  columns.reserve(manifest.field_ids.size());
  for (int i = 0; i < manifest.schema->num_fields(); ++i) {
    columns.push_back({manifest.schema->field(i), manifest.field_ids[i], searched == i});
  }
  return columns;
}

void SetColumns(Manifest& manifest, const std::vector<TableColumn>& columns) {
  MovePathIndexes(manifest, columns);
  const bool keeps_searched =
      manifest.searched_field_id >= 0 || std::ranges::any_of(columns, [&](const auto& column) {
        return column.id >= manifest.next_field_id && VectorTypeOf(*column.field->type());
      });
  manifest.searched_field_id = -1;
  manifest.field_ids.clear();
  arrow::FieldVector fields;
  for (const TableColumn& column : columns) {
    fields.push_back(column.field);
    manifest.field_ids.push_back(column.id);
    manifest.next_field_id = std::max(manifest.next_field_id, int64_t{column.id} + 1);
    if (keeps_searched && column.is_searched) manifest.searched_field_id = column.id;
  }
  manifest.schema = arrow::schema(std::move(fields), manifest.schema->metadata());

  const auto is_gone = [&](int32_t id) { return std::ranges::count(manifest.field_ids, id) == 0; };
  std::erase_if(manifest.indexes,
                [&](const IndexRecord& index) { return is_gone(index.field_id); });
  std::erase_if(manifest.grown_field_ids, is_gone);
  std::erase_if(manifest.column_groups, [&](const ColumnGroup& group) {
    return std::ranges::all_of(group.field_ids, is_gone);
  });
}

bool HaveSameColumns(const Manifest& a, const Manifest& b) {
  return a.next_field_id == b.next_field_id && a.field_ids == b.field_ids &&
         a.schema->Equals(*b.schema);
}

std::optional<int> SearchedColumn(const Manifest& manifest) {
  std::vector<int> vectors;
  std::vector<int> indexed;
  for (int i = 0; i < manifest.schema->num_fields(); ++i) {
    if (!VectorTypeOf(*manifest.schema->field(i)->type())) continue;
    if (manifest.field_ids[i] == manifest.searched_field_id) return i;
    vectors.push_back(i);
    if (std::ranges::count(manifest.indexes, manifest.field_ids[i], &IndexRecord::field_id) > 0) {
      indexed.push_back(i);
    }
  }
  if (vectors.size() == 1) return vectors[0];
  if (indexed.size() == 1) return indexed[0];
  return std::nullopt;
}

}  // namespace pilum
