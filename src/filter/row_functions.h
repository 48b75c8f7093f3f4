// Operands that are computed row by row, for what Arrow has no function for.
#pragma once

#include <arrow/array/array_base.h>
#include <arrow/array/builder_binary.h>
#include <arrow/array/builder_primitive.h>

#include <algorithm>
#include <memory>
#include <string_view>
#include <utility>
#include <vector>

#include "filter/keys.h"
#include "filter/operand.h"

namespace pilum {

// The values that a function's arguments have in one row.
struct ArgumentRow {
  const std::vector<Keys>& args;
  int64_t row;

  size_t size() const { return args.size(); }
  std::string_view text(size_t arg) const { return args[arg].views()[row]; }
  // Of a signed integer; or a date's or a time's count of its unit.
  int64_t integer(size_t arg) const { return SignedOfWord(args[arg].words()[row]); }
  double real(size_t arg) const { return FloatOfWord(args[arg].words()[row]); }
};

// Gives what a builder made its type: text may be JSON, and integers dates or times.
Result<arrow::Datum> FinishAs(arrow::ArrayBuilder& builder,
                              const std::shared_ptr<arrow::DataType>& type);

// `append(row, builder)` adds one value, and is not called where an argument is null. Each batch
// has a copy of it, so it may hold scratch space.
template <typename Builder, typename Append>
Operand ComputeRows(const std::vector<Operand>& args, const std::shared_ptr<arrow::DataType>& type,
                    Append append) {
  return Apply(args, type, [=](const arrow::ArrayVector& arrays) -> Result<arrow::Datum> {
    std::vector<Keys> keys;
    for (const auto& array : arrays) keys.emplace_back(*array->data());
    Append own = append;  // NOLINT(performance-unnecessary-copy-initialization)
    Builder builder;
    ARROW_RETURN_NOT_OK(builder.Reserve(arrays[0]->length()));
    for (int64_t row = 0; row < arrays[0]->length(); ++row) {
      const bool valid = std::ranges::all_of(keys, [&](const Keys& k) { return k.is_valid(row); });
      ARROW_RETURN_NOT_OK(valid ? own(ArgumentRow{keys, row}, builder) : builder.AppendNull());
    }
    return FinishAs(builder, type);
  });
}

// Nested calls that each multiply a text's length would soon fill the memory.
Status CheckTextGrowth(int64_t added_bytes);

}  // namespace pilum
