#include "filter/json_spelling.h"

#include <arrow/array/array_nested.h>
#include <arrow/array/util.h>
#include <arrow/compute/cast.h>
#include <arrow/extension/json.h>

#include <array>
#include <charconv>
#include <cmath>
#include <limits>
#include <optional>

#include "base/json_scan.h"
#include "filter/extension_types.h"
#include "filter/row_functions.h"
#include "filter/temporal.h"

namespace pilum {
namespace {

// Of an infinity, which then reads back as one.
std::string JsonFloatText(double value) {
  if (std::isinf(value)) return value < 0 ? "-1e999" : "1e999";
  return FloatText(value);
}

// From Arrow's spelling of a date or time to that of ISO 8601.
std::string IsoText(std::string text) {
  std::ranges::replace(text, ' ', 'T');
  const bool zoned = text.ends_with('Z');
  if (zoned) text.pop_back();
  if (const size_t point = text.find('.'); point != std::string::npos) {
    const size_t digits = text.find_last_not_of('0') - point;
    text.resize(digits == 0 ? point : point + (digits <= 6 ? 7 : 10), '0');
  }
  return zoned ? text + "+00:00" : text;
}

// Writes the values of an array, through a writer for each of its children.
class JsonWriter {
 public:
  static Result<JsonWriter> Make(std::shared_ptr<arrow::Array> array) {
    JsonWriter writer;
    writer.type_ = KeyTypeOf(*array->type());
    writer.array_ = array;
    if (!writer.type_) {
      const bool is_struct = array->type_id() == arrow::Type::STRUCT;
      if (!is_struct && !IsListOrMap(*array->type())) return Refusal(*array->type());
      for (int i = 0; i < array->num_fields(); ++i) {
        ARROW_ASSIGN_OR_RAISE(JsonWriter child,
                              Make(is_struct ? static_cast<arrow::StructArray&>(*array).field(i)
                                             : arrow::MakeArray(array->data()->child_data[0])));
        writer.children_.push_back(std::move(child));
      }
      writer.span_ = arrow::ArraySpan(*array->data());
      return writer;
    }
    if (writer.IsTime()) {
      if (!ZoneOf(*writer.type_->plain).empty()) {
        const auto unit = static_cast<const arrow::TimestampType*>(writer.type_->plain)->unit();
        ARROW_ASSIGN_OR_RAISE(array, arrow::compute::Cast(*array, arrow::timestamp(unit, "UTC")));
      }
      ARROW_ASSIGN_OR_RAISE(array, arrow::compute::Cast(*array, arrow::large_utf8()));
    }
    writer.values_ = array;
    writer.keys_.emplace(*array->data());
    return writer;
  }

  // Writes nothing for a null, nor for bytes and durations, which JSON cannot hold.
  void Write(int64_t row, std::string& out) const {
    if (keys_ ? !keys_->is_valid(row) : array_->IsNull(row)) return;
    if (keys_) return WriteScalar(row, out);
    const bool is_list = ElementTypeOf(*array_->type()) != nullptr;
    out += is_list ? '[' : '{';
    if (array_->type_id() == arrow::Type::STRUCT) {
      WriteFields(row, out);
    } else {
      for (auto [i, end] = ElementsOf(span_, row); i < end; ++i) {
        if (!is_list) children_[0].children_[0].WriteKey(i, out);
        const size_t size = out.size();
        (is_list ? children_[0] : children_[0].children_[1]).Write(i, out);
        out += out.size() == size ? "null," : ",";
      }
    }
    if (out.back() == ',') out.pop_back();
    out += is_list ? ']' : '}';
  }

 private:
  static Status Refusal(const arrow::DataType& type) {
    return InvalidInput("JSON cannot hold a value of type ", TypeName(type));
  }

  static bool IsListOrMap(const arrow::DataType& type) {
    return ElementTypeOf(type) != nullptr || type.id() == arrow::Type::MAP;
  }

  bool IsTime() const {
    return type_->kind == KeyType::Kind::kTimestamp || type_->kind == KeyType::Kind::kTime;
  }

  void WriteFields(int64_t row, std::string& out) const {
    for (int i = 0; i < array_->num_fields(); ++i) {
      const size_t start = out.size();
      json::AppendString(array_->type()->field(i)->name(), out);
      const size_t size = (out += ':').size();
      children_[i].Write(row, out);
      out.size() == size ? out.erase(start) : out += ',';
    }
  }

  void WriteKey(int64_t row, std::string& out) const {
    std::string key;
    Write(row, key);
    key.starts_with('"') ? void(out += key) : json::AppendString(key, out);
    out += ':';
  }

  void WriteScalar(int64_t row, std::string& out) const {
    WordBytes scratch;
    const std::string_view key = keys_->Get(row, scratch);
    if (IsTime()) return json::AppendString(IsoText(std::string(key)), out);
    if (type_->kind == KeyType::Kind::kUuid) return json::AppendString(FormatUuid(key), out);
    if (type_->kind == KeyType::Kind::kText) {
      return IsJson(*array_->type()) ? void(out += key) : json::AppendString(key, out);
    }
    const Constant value = ConstantOfKey(key, *type_);
    if (value.kind == Constant::Kind::kBool) {
      out += value.integer != 0 ? "true" : "false";
    } else if (IsNumber(value) && !std::isnan(value.real)) {
      out += value.kind == Constant::Kind::kFloat ? JsonFloatText(value.real) : ToDigits(value);
    }
  }

  std::shared_ptr<arrow::Array> array_;
  arrow::ArraySpan span_;
  std::vector<JsonWriter> children_;
  // For values that have no parts:
  std::optional<KeyType> type_;
  std::shared_ptr<arrow::Array> values_;  // times as text
  std::optional<Keys> keys_;
};

}  // namespace

std::string FloatText(double value, bool single) {
  if (std::isnan(value)) return "NaN";
  const double size = std::abs(value);
  const bool plain = size == 0 || (size >= 1e-5 && size < 1e16);
  const auto format = plain ? std::chars_format::fixed : std::chars_format::scientific;
  std::array<char, 48> buffer{};
  char* const begin = buffer.data();
  char* const end = begin + buffer.size();
  std::string text(begin, single ? std::to_chars(begin, end, static_cast<float>(value), format).ptr
                                 : std::to_chars(begin, end, value, format).ptr);
  if (const size_t zero = text.find("e-0"); zero != std::string::npos) text.erase(zero + 2, 1);
  return plain && text.find('.') == std::string::npos ? text + ".0" : text;
}

double JsonReal(std::string_view number) {
  double value = 0;
  const auto read = std::from_chars(number.data(), number.data() + number.size(), value);
  if (read.ec != std::errc::result_out_of_range) return value;
  value = ToDouble({.kind = Constant::Kind::kDecimal, .text = std::string(number)});
  return std::abs(value) < 1 ? 0 : value * std::numeric_limits<double>::infinity();
}

void AppendCompactJson(std::string_view value, std::string& out) {
  std::string scratch;
  for (size_t at = 0; at < value.size();) {
    if (std::string_view("{}[],: \t\r\n").find(value[at]) != std::string_view::npos) {
      if (value[at] > ' ') out += value[at];
      ++at;
      continue;
    }
    const std::string_view token = value.substr(at, json::EndOfValue(value, at) - at);
    at += token.size();
    if (token[0] == '"') {
      json::AppendString(json::Unescape(token, scratch), out);
    } else if (token[0] <= '9' && token.find_first_of(".eE") != std::string_view::npos) {
      out += JsonFloatText(JsonReal(token));
    } else {
      out += token;
    }
  }
}

Operand AsJson(const Operand& operand) {
  const auto type = arrow::extension::json();
  if (IsJson(*operand.type)) return Loose(operand);
  if (operand.is_null()) return Loose(NullOperand(type));
  return Loose(Apply({operand}, type, [type](const auto& arrays) -> Result<arrow::Datum> {
    ARROW_ASSIGN_OR_RAISE(const JsonWriter writer, JsonWriter::Make(arrays[0]));
    arrow::StringBuilder builder;
    std::string text;
    int64_t num_escapes = 0;
    for (int64_t row = 0; row < arrays[0]->length(); ++row) {
      text.clear();
      writer.Write(row, text);
      ARROW_RETURN_NOT_OK(CheckTextGrowth(num_escapes += std::ranges::count(text, '\\')));
      ARROW_RETURN_NOT_OK(text.empty() ? builder.AppendNull() : builder.Append(text));
    }
    return FinishAs(builder, type);
  }));
}

}  // namespace pilum
