#include "filter/row_functions.h"

#include <arrow/compute/cast.h>
#include <arrow/extension_type.h>

namespace pilum {

Result<arrow::Datum> FinishAs(arrow::ArrayBuilder& builder,
                              const std::shared_ptr<arrow::DataType>& type) {
  if (type->id() == arrow::Type::EXTENSION) {
    const auto& storage = static_cast<const arrow::ExtensionType&>(*type).storage_type();
    ARROW_ASSIGN_OR_RAISE(const arrow::Datum values, FinishAs(builder, storage));
    return arrow::ExtensionType::WrapArray(type, values.make_array());
  }
  ARROW_ASSIGN_OR_RAISE(arrow::Datum values, builder.Finish());
  if (type->id() == arrow::Type::DATE32 || type->id() == arrow::Type::TIME32) {
    ARROW_ASSIGN_OR_RAISE(values, arrow::compute::Cast(values, arrow::int32()));
  }
  return arrow::compute::Cast(values, type);
}

Status CheckTextGrowth(int64_t added_bytes) {
  constexpr int64_t kMostAddedBytes = int64_t{64} << 20;
  if (added_bytes <= kMostAddedBytes) return Status::OK();
  return InvalidInput("a function would add more than the limit of ", kMostAddedBytes,
                      " bytes to the texts of one batch of rows");
}

}  // namespace pilum
