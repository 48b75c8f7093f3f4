// Takes lists, structs and unions apart. What lies behind a null, or outside a slice, is left out.
#pragma once

#include <arrow/type_fwd.h>

#include <cstdint>
#include <functional>
#include <vector>

#include "ingest/stored_types.h"

namespace pilum {

// The row of the input that a position in an array belongs to.
using RowOfPosition = std::function<int64_t(int64_t)>;

// The items of the lists that are not null, side by side. Those of a map are its entries.
struct FlatLists {
  ArrayPtr items;
  std::vector<int64_t> offsets{0};

  int64_t ListOf(int64_t item) const;
};

Result<FlatLists> FlattenLists(const arrow::ArrayData& lists);

// One field of an array of structs, with a null wherever the struct is null.
Result<ArrayPtr> FieldValues(const arrow::Array& structs, int index);

// The values of a union that have one of its types.
struct UnionMember {
  ArrayPtr values;
  std::vector<int64_t> positions;  // of each in the union
};

Result<std::vector<UnionMember>> SplitUnion(const arrow::Array& mixed);

}  // namespace pilum
