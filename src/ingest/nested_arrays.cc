#include "ingest/nested_arrays.h"

#include <arrow/array/array_nested.h>
#include <arrow/array/concatenate.h>
#include <arrow/array/util.h>

#include <algorithm>

#include "filter/arrow_functions.h"
#include "ingest/list_rows.h"

namespace pilum {

int64_t FlatLists::ListOf(int64_t item) const {
  return std::ranges::upper_bound(offsets, item) - offsets.begin() - 1;
}

Result<FlatLists> FlattenLists(const arrow::ArrayData& lists) {
  const ListRows rows(lists);
  FlatLists flat;
  std::vector<ListRows::Range> runs = {{0, 0}};
  for (int64_t row = 0; row < rows.size(); ++row) {
    const ListRows::Range range = rows.IsNull(row) ? ListRows::Range{0, 0} : rows[row];
    flat.offsets.push_back(flat.offsets.back() + range.size);
    if (range.size == 0) continue;
    if (runs.back().size == 0) runs.back().begin = range.begin;
    if (runs.back().begin + runs.back().size != range.begin) runs.push_back({range.begin, 0});
    runs.back().size += range.size;
  }
  arrow::ArrayVector pieces;
  pieces.reserve(runs.size());
  for (const auto& run : runs) {
    pieces.push_back(arrow::MakeArray(rows.items().Slice(run.begin, run.size)));
  }
  if (pieces.size() == 1) {
    flat.items = pieces[0];
  } else {
    ARROW_ASSIGN_OR_RAISE(flat.items, arrow::Concatenate(pieces));
  }
  return flat;
}

Result<ArrayPtr> FieldValues(const arrow::Array& structs, int index) {
  const auto& typed = static_cast<const arrow::StructArray&>(structs);
  const ArrayPtr& field = typed.field(index);
  if (structs.null_count() == 0 || field->type_id() == arrow::Type::NA) return field;
  // Neither of these has a bitmap of nulls.
  if (field->type_id() == arrow::Type::RUN_END_ENCODED || arrow::is_union(field->type_id())) {
    std::vector<int64_t> positions(structs.length());
    for (int64_t i = 0; i < structs.length(); ++i) positions[i] = structs.IsNull(i) ? -1 : i;
    ARROW_ASSIGN_OR_RAISE(const ArrayPtr bare, Unwrap(field));
    return TakeOrNull(*bare, positions);
  }
  return typed.GetFlattenedField(index);
}

Result<std::vector<UnionMember>> SplitUnion(const arrow::Array& mixed) {
  const auto& typed = static_cast<const arrow::UnionArray&>(mixed);
  std::vector<UnionMember> members(typed.num_fields());
  for (int64_t i = 0; i < mixed.length(); ++i) members[typed.child_id(i)].positions.push_back(i);
  for (int member = 0; member < typed.num_fields(); ++member) {
    std::vector<int64_t> offsets = members[member].positions;
    for (int64_t& at : offsets) at = PositionInMember(typed, at);
    ARROW_ASSIGN_OR_RAISE(members[member].values, TakeOrNull(*typed.field(member), offsets));
  }
  return members;
}

}  // namespace pilum
