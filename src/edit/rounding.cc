#include "edit/rounding.h"

#include <arrow/array/array_nested.h>
#include <arrow/array/array_primitive.h>
#include <arrow/array/concatenate.h>
#include <arrow/array/util.h>
#include <arrow/compute/cast.h>
#include <arrow/type.h>
#include <arrow/type_traits.h>

#include <cmath>

#include "filter/extension_types.h"

namespace pilum {
namespace {

bool IsPlainList(const arrow::DataType& type) { return arrow::is_list(type.id()); }

bool NarrowsFloats(const arrow::DataType& from, const arrow::DataType& to) {
  if (IsPlainList(from) && IsPlainList(to)) {
    return NarrowsFloats(*from.field(0)->type(), *to.field(0)->type());
  }
  return arrow::is_floating(from.id()) && arrow::is_floating(to.id()) &&
         to.byte_width() < from.byte_width();
}

Result<ArrayPtr> RoundFloats(const ArrayPtr& values, const TypePtr& type, const std::string& name) {
  if (IsPlainList(*type)) {
    const std::shared_ptr<arrow::ArrayData> lists = values->data()->Copy();
    const auto& item = lists->type->field(0);
    ARROW_ASSIGN_OR_RAISE(const ArrayPtr items, RoundFloats(arrow::MakeArray(lists->child_data[0]),
                                                            type->field(0)->type(), name));
    lists->child_data = {items->data()};
    const auto field = item->WithType(items->type());
    if (values->type_id() == arrow::Type::FIXED_SIZE_LIST) {
      const auto& fixed = static_cast<const arrow::FixedSizeListType&>(*values->type());
      lists->type = arrow::fixed_size_list(field, fixed.list_size());
    } else {
      lists->type =
          values->type_id() == arrow::Type::LIST ? arrow::list(field) : arrow::large_list(field);
    }
    return arrow::MakeArray(lists);
  }
  ARROW_ASSIGN_OR_RAISE(ArrayPtr rounded, arrow::compute::Cast(*values, type));
  ARROW_ASSIGN_OR_RAISE(const ArrayPtr before, arrow::compute::Cast(*values, arrow::float64()));
  ARROW_ASSIGN_OR_RAISE(const ArrayPtr after, arrow::compute::Cast(*rounded, arrow::float64()));
  const auto* exact = before->data()->GetValues<double>(1);
  const auto* nearest = after->data()->GetValues<double>(1);
  for (int64_t i = 0; i < values->length(); ++i) {
    if (!std::isinf(nearest[i]) || std::isinf(exact[i]) || values->IsNull(i)) continue;
    return InvalidInput("column '", name, "': ", exact[i], " is too large for ", TypeName(*type));
  }
  return rounded;
}

}  // namespace

Result<ArrayPtr> RoundedFor(const ArrayPtr& values, const arrow::Field& target) {
  if (!NarrowsFloats(*values->type(), *target.type())) return values;
  // A copy, since a slice of lists has the items of other rows too.
  ARROW_ASSIGN_OR_RAISE(const ArrayPtr own, arrow::Concatenate({values}));
  return RoundFloats(own, target.type(), target.name());
}

}  // namespace pilum
