#include "ingest/convert_values.h"

#include <arrow/array/array_nested.h>
#include <arrow/array/concatenate.h>
#include <arrow/array/util.h>
#include <arrow/compute/cast.h>
#include <arrow/scalar.h>

#include <algorithm>
#include <string>

#include "ingest/list_rows.h"

namespace pilum {
namespace {

constexpr size_t kMaxQuotedValue = 60;

bool HoldsNumbers(const arrow::DataType& type) {
  return arrow::is_numeric(type.id()) || arrow::is_decimal(type.id());
}

bool HoldsBytes(const arrow::DataType& type) {
  return arrow::is_base_binary_like(type.id()) || type.id() == arrow::Type::FIXED_SIZE_BINARY;
}

// Types with a time zone name an instant; dates and the other timestamps read a wall clock.
bool HoldsInstants(const arrow::DataType& type) {
  return type.id() == arrow::Type::TIMESTAMP &&
         !static_cast<const arrow::TimestampType&>(type).timezone().empty();
}

bool HoldsClockReadings(const arrow::DataType& type) {
  return arrow::is_date(type.id()) || (type.id() == arrow::Type::TIMESTAMP && !HoldsInstants(type));
}

// Arrow would also cast "007" to 7 and 2 to true; those change what a value means.
bool SameKind(const arrow::DataType& from, const arrow::DataType& to) {
  if (from.id() == arrow::Type::NA) return true;
  if (IsAnyList(from) && IsAnyList(to)) return SameKind(ItemType(from), ItemType(to));
  if (from.id() == arrow::Type::MAP && to.id() == arrow::Type::MAP) {
    return SameKind(ItemType(from), ItemType(to));
  }
  if (from.id() == arrow::Type::STRUCT && to.id() == arrow::Type::STRUCT) {
    return std::all_of(from.fields().begin(), from.fields().end(), [&](const auto& field) {
      const auto match = static_cast<const arrow::StructType&>(to).GetFieldByName(field->name());
      return match != nullptr && SameKind(*field->type(), *match->type());
    });
  }
  for (const auto holds : {HoldsNumbers, HoldsBytes, HoldsInstants, HoldsClockReadings}) {
    if (holds(from) || holds(to)) return holds(from) && holds(to);
  }
  return from.id() == to.id() || (arrow::is_time(from.id()) && arrow::is_time(to.id()));
}

// Arrow casts all the items behind a slice of lists, also those outside it, so they are cut first.
Result<ArrayPtr> CastSlice(ArrayPtr values, const TypePtr& type) {
  if (arrow::is_nested(values->type_id())) {
    ARROW_ASSIGN_OR_RAISE(values, arrow::Concatenate({values}));
  }
  return arrow::compute::Cast(*values, type);
}

Result<ArrayPtr> MakePlain(const ArrayPtr& wrapped, std::string_view column) {
  ARROW_ASSIGN_OR_RAISE(ArrayPtr values, Unwrap(wrapped));
  auto* pool = arrow::default_memory_pool();
  if (values->type_id() == arrow::Type::LIST_VIEW) {
    const auto& views = static_cast<const arrow::ListViewArray&>(*values);
    ARROW_ASSIGN_OR_RAISE(values, arrow::ListArray::FromListView(views, pool));
  } else if (values->type_id() == arrow::Type::LARGE_LIST_VIEW) {
    const auto& views = static_cast<const arrow::LargeListViewArray&>(*values);
    ARROW_ASSIGN_OR_RAISE(values, arrow::LargeListArray::FromListView(views, pool));
  }
  ARROW_ASSIGN_OR_RAISE(const auto plain, PlainType(values->type(), column));
  if (plain->Equals(*values->type())) return values;
  return CastSlice(values, plain);
}

// Null if a value would change. A safe cast still rounds floats and cuts times off dates, so the
// result is cast back and compared.
ArrayPtr CastExactly(const ArrayPtr& values, const TypePtr& type) {
  const auto cast = CastSlice(values, type);
  if (!cast.ok()) return nullptr;
  const auto back =
      arrow::compute::Cast(**cast, values->type(), arrow::compute::CastOptions::Unsafe());
  if (back.status().IsNotImplemented()) return *cast;  // nothing casts to the null type
  const auto options = arrow::EqualOptions().nans_equal(true);
  return back.ok() && (*back)->Equals(values, options) ? *cast : nullptr;
}

int64_t FirstInexactRow(const ArrayPtr& values, const TypePtr& type) {
  int64_t begin = 0;
  for (int64_t end = values->length(); end - begin > 1;) {
    const int64_t middle = begin + (end - begin) / 2;
    (CastExactly(values->Slice(begin, middle - begin), type) ? begin : end) = middle;
  }
  return begin;
}

}  // namespace

Result<ArrayPtr> ConvertValues(const ArrayPtr& values, const arrow::Field& target,
                               int64_t first_row) {
  const TypePtr& type = target.type();
  if (values->type()->Equals(*type)) return values;
  ARROW_ASSIGN_OR_RAISE(ArrayPtr plain, MakePlain(values, target.name()));
  if (plain->type()->Equals(*type)) return plain;
  if (plain->null_count() == plain->length()) return arrow::MakeArrayOfNull(type, plain->length());
  if (!SameKind(*plain->type(), *type)) {
    return InvalidInput("column '", target.name(), "' has type ", *type, ", but the data has ",
                        *plain->type());
  }
  if (ArrayPtr cast = CastExactly(plain, type)) return cast;
  const int64_t row = FirstInexactRow(plain, type);
  ARROW_ASSIGN_OR_RAISE(const auto value, plain->GetScalar(row));
  std::string text = value->ToString();
  // Bytes and nested values do not print as one short line of text.
  if (HoldsBytes(*plain->type()) || arrow::is_nested(plain->type_id()) ||
      text.size() > kMaxQuotedValue) {
    text = Concat("a value of type ", *plain->type());
  }
  return InvalidInput("column '", target.name(), "', row ", first_row + row, ": ", text,
                      " cannot be stored as ", *type, " without loss");
}

}  // namespace pilum
