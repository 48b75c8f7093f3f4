#include "ingest/convert_scalars.h"

#include <arrow/array/builder_binary.h>
#include <arrow/array/util.h>
#include <arrow/compute/cast.h>
#include <arrow/extension_type.h>
#include <arrow/scalar.h>
#include <arrow/util/bitmap_ops.h>
#include <arrow/util/float16.h>
#include <arrow/util/utf8.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <string>

#include "filter/comparison.h"
#include "filter/extension_types.h"
#include "filter/temporal.h"
#include "ingest/json_syntax.h"

namespace pilum {
namespace {

using ScalarKind = KeyType::Kind;

constexpr int64_t kMillisPerDay = kNanosPerDay / 1'000'000;

bool HoldsBytes(const KeyType& type) {
  return type.kind == ScalarKind::kText || type.kind == ScalarKind::kBytes ||
         type.kind == ScalarKind::kUuid;
}

bool HasZone(const KeyType& type) { return !ZoneOf(*type.plain).empty(); }

std::string ShowValue(const arrow::Array& values, int64_t position) {
  const auto scalar = values.GetScalar(position);
  const Constant value = scalar.ok() ? ToConstant(**scalar).ValueOr(Constant{}) : Constant{};
  if (IsNumber(value)) return ToDigits(value);
  if (value.kind == Constant::Kind::kText) return Excerpt(value.text);
  if (value.kind >= Constant::Kind::kTimestamp) return (*scalar)->ToString();
  return Concat("a value of type ", TypeName(*values.type()));
}

// A quick way for numbers and times. Null unless every value casts back to itself, since a safe
// cast still rounds floats and cuts times off dates.
ArrayPtr CastExactly(const ArrayPtr& values, const TypePtr& type) {
  const auto cast = arrow::compute::Cast(*values, type);
  if (!cast.ok()) return nullptr;
  const auto back = arrow::compute::Cast(**cast, values->type());
  const auto options = arrow::EqualOptions().nans_equal(true);
  return back.ok() && (*back)->Equals(values, options) ? *cast : nullptr;
}

// These write the value of a key, or return false if the type is too narrow for it.
bool StoreFloatKey(double value, int width, uint8_t* out) {
  const auto store = [&](auto bits, double stored) {
    std::memcpy(out, &bits, sizeof(bits));
    return stored == value || std::isnan(value);
  };
  if (width == 8) return store(value, value);
  if (width == 4) return store(static_cast<float>(value), static_cast<float>(value));
  const auto half = arrow::util::Float16::FromDouble(value);
  return store(half.bits(), half.ToDouble());
}

bool StoreKey(std::string_view key, const KeyType& type, uint8_t* out) {
  const int width = type.plain->byte_width();
  if (HoldsBytes(type)) {
    if (std::ssize(key) != width) return false;
    std::ranges::copy(key, out);
    return true;
  }
  if (!type.is_word()) {
    NumberOfWideKey(key, out);
    return true;
  }
  const uint64_t word = LeadingWord(key);
  if (type.kind == ScalarKind::kFloat) return StoreFloatKey(FloatOfWord(word), width, out);
  const bool is_unsigned = type.kind == ScalarKind::kUnsigned;
  const Int128 value = is_unsigned ? Int128{word} : Int128{SignedOfWord(word)};
  const Int128 limit = Int128{1} << (8 * width - (is_unsigned ? 0 : 1));
  std::memcpy(out, &value, width);
  if (type.plain->id() == arrow::Type::DATE64 && value % kMillisPerDay != 0) return false;
  return value >= -limit && value < limit;
}

// The key of `to` that holds the value with the key `given`, or nothing if the value would change.
Result<std::optional<std::string>> ConvertKey(std::string_view given, const KeyType& from,
                                              const KeyType& to) {
  Constant value = ConstantOfKey(given, from);
  if (from.kind == ScalarKind::kText && to.kind == ScalarKind::kTimestamp) {
    ARROW_ASSIGN_OR_RAISE(value, ParseTimestamp(given));
    if (value.zoned != HasZone(to)) {
      return InvalidInput(Excerpt(given), value.zoned ? " has a time zone, but the column has none"
                                                      : " needs a time zone, such as Z or +01:00");
    }
  }
  ARROW_ASSIGN_OR_RAISE(std::optional<std::string> key, KeyEqualTo(value, to));
  if (!key || from.kind != ScalarKind::kDecimal || to.kind != ScalarKind::kFloat) return key;
  // The decimal was rounded, which does no harm if the float still prints as it.
  ARROW_ASSIGN_OR_RAISE(const auto back, KeyEqualTo(ConstantOfKey(*key, to), from));
  return back == given ? key : std::nullopt;
}

Result<ArrayPtr> ToFixedWidth(const ArrayPtr& values, const KeyType& from, const TypePtr& type,
                              const RefuseValueAt& refuse) {
  const KeyType to = *KeyTypeOf(*type);
  const int64_t width = to.plain->byte_width();
  const int64_t length = values->length();
  ARROW_ASSIGN_OR_RAISE(const std::shared_ptr<arrow::Buffer> bytes,
                        arrow::AllocateBuffer(length * width));
  std::fill_n(bytes->mutable_data(), bytes->size(), 0);
  ARROW_ASSIGN_OR_RAISE(const auto validity, arrow::AllocateEmptyBitmap(length));
  const Keys keys(*values->data());
  WordBytes scratch;
  for (int64_t i = 0; i < length; ++i) {
    if (!keys.is_valid(i)) continue;
    const auto key = ConvertKey(keys.Get(i, scratch), from, to);
    if (!key.ok()) return refuse(i, key.status().message());
    if (!*key || !StoreKey(**key, to, bytes->mutable_data() + i * width)) {
      const bool is_float = to.kind == ScalarKind::kFloat;
      const std::string name = is_float ? Concat("float", 8 * width) : TypeName(*type);
      return refuse(i,
                    Concat(ShowValue(*values, i), " cannot be stored as ", name, " without loss",
                           is_float ? "; to round it, cast the data to " + name + " first" : ""));
    }
    arrow::bit_util::SetBit(validity->mutable_data(), i);
  }
  return arrow::MakeArray(
      arrow::ArrayData::Make(type, length, {validity, bytes}, values->null_count()));
}

Status CheckJson(const Keys& texts, const RefuseValueAt& refuse) {
  for (size_t i = 0; i < texts.size(); ++i) {
    if (!texts.is_valid(i) || IsJsonText(texts.views()[i])) continue;
    return refuse(static_cast<int64_t>(i), Excerpt(texts.views()[i]) + " is not JSON");
  }
  return Status::OK();
}

template <typename Builder>
Result<ArrayPtr> ToVariableWidth(const ArrayPtr& values, const KeyType& from, const TypePtr& type,
                                 const RefuseValueAt& refuse) {
  const bool to_text = KeyTypeOf(*type)->kind == ScalarKind::kText;
  const Keys keys(*values->data());
  if (IsJson(*type) && !IsJson(*values->type())) ARROW_RETURN_NOT_OK(CheckJson(keys, refuse));
  arrow::util::InitializeUTF8();
  int64_t size = 0;
  for (size_t i = 0; i < keys.size(); ++i)
    size += keys.is_valid(i) ? std::ssize(keys.views()[i]) : 0;
  Builder builder;
  ARROW_RETURN_NOT_OK(builder.Reserve(values->length()));
  ARROW_RETURN_NOT_OK(builder.ReserveData(std::min(size, builder.memory_limit())));
  for (int64_t i = 0; i < values->length(); ++i) {
    if (!keys.is_valid(i)) {
      builder.UnsafeAppendNull();
      continue;
    }
    const std::string_view bytes = keys.views()[i];
    if (to_text && from.kind == ScalarKind::kBytes && !arrow::util::ValidateUTF8(bytes)) {
      return refuse(i, "the bytes are not UTF-8 text");
    }
    const Status added = to_text && from.kind == ScalarKind::kUuid
                             ? builder.Append(FormatUuid(bytes))
                             : builder.Append(bytes);
    if (added.IsCapacityError()) {
      return refuse(i,
                    "it holds 2 GiB or more, which takes a column of large_string or large_binary");
    }
    ARROW_RETURN_NOT_OK(added);
  }
  std::shared_ptr<arrow::ArrayData> data;
  ARROW_RETURN_NOT_OK(builder.FinishInternal(&data));
  data->type = type;
  return arrow::MakeArray(data);
}

}  // namespace

// A write is stricter than a filter in one way: it never adds or drops a time zone.
bool ScalarsConvert(const arrow::DataType& from, const arrow::DataType& to) {
  const std::optional<KeyType> given = KeyTypeOf(from);
  const std::optional<KeyType> stored = KeyTypeOf(to);
  if (!given || !stored || stored->kind == ScalarKind::kNull) return false;
  if (IsJson(to)) return given->kind == ScalarKind::kText;
  if (HoldsBytes(*given) && HoldsBytes(*stored)) return true;
  return CanBeReadAs(*given, *stored) &&
         (given->kind == ScalarKind::kText || HasZone(*given) == HasZone(*stored));
}

Result<ArrayPtr> ConvertScalars(const ArrayPtr& values, const TypePtr& type,
                                const RefuseValueAt& refuse) {
  const KeyType from = *KeyTypeOf(*values->type());
  const KeyType to = *KeyTypeOf(*type);
  if (arrow::is_binary_like(to.plain->id())) {
    return ToVariableWidth<arrow::BinaryBuilder>(values, from, type, refuse);
  }
  if (arrow::is_large_binary_like(to.plain->id())) {
    return ToVariableWidth<arrow::LargeBinaryBuilder>(values, from, type, refuse);
  }
  if (arrow::is_binary_view_like(to.plain->id())) {
    ARROW_ASSIGN_OR_RAISE(
        const ArrayPtr plain,
        ConvertScalars(values,
                       to.kind == ScalarKind::kText ? arrow::large_utf8() : arrow::large_binary(),
                       refuse));
    return arrow::compute::Cast(*plain, type);
  }
  // Arrow's casts to and from decimals do not go by their digits.
  if (!HoldsBytes(from) && from.kind != ScalarKind::kDecimal && to.kind != ScalarKind::kDecimal) {
    if (ArrayPtr cast = CastExactly(values, type)) return cast;
  }
  return ToFixedWidth(values, from, type, refuse);
}

}  // namespace pilum
