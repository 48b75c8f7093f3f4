#include "ingest/convert_vectors.h"

#include <arrow/array/array_base.h>
#include <arrow/array/util.h>
#include <arrow/buffer.h>
#include <arrow/compute/cast.h>
#include <arrow/util/bitmap_ops.h>

#include <algorithm>
#include <cstring>
#include <iomanip>
#include <limits>
#include <optional>
#include <utility>

#include "ingest/list_rows.h"
#include "ingest/spark_vectors.h"
#include "ingest/vector_values.h"

namespace pilum {
namespace {

using BufferPtr = std::shared_ptr<arrow::Buffer>;

constexpr int64_t kNoVector = -1;

bool HasVectorShape(const arrow::DataType& type, int depth) {
  if (type.id() == arrow::Type::NA) return true;
  if (depth == 0)
    return arrow::is_numeric(type.id()) || arrow::is_decimal(type.id()) ||
           type.id() == arrow::Type::BOOL;
  return IsAnyList(type) && HasVectorShape(ItemType(type), depth - 1);
}

// Converts one array in two passes: find where each good vector starts, then gather the values.
class VectorConverter {
 public:
  VectorConverter(const arrow::ArrayData& lists, const VectorTarget& target, int64_t first_row)
      : rows_(lists),
        target_(target),
        dimension_(target.type.dimension),
        first_row_(first_row),
        // A list of nulls has no lists below it.
        nested_(target.type.multi && IsAnyList(*rows_.items().type)),
        values_(nested_ ? *rows_.items().child_data[0] : rows_.items()) {}

  Result<ConvertedVectors> Run() {
    ARROW_ASSIGN_OR_RAISE(auto validity, arrow::AllocateEmptyBitmap(rows_.size()));
    ARROW_ASSIGN_OR_RAISE(const int64_t null_count, FindVectors(validity->mutable_data()));
    if (null_count == 0) validity = nullptr;
    const auto count = static_cast<int64_t>(starts_.size());
    if (count > std::numeric_limits<int32_t>::max()) {
      return InvalidInput("column '", target_.column, "' has too many vectors in one batch");
    }
    ARROW_ASSIGN_OR_RAISE(auto bytes, GatherValues());
    const auto values = arrow::ArrayData::Make(ArrowValueType(target_.type.value_type),
                                               count * dimension_, {nullptr, std::move(bytes)}, 0);
    const TypePtr type = ArrowVectorType(target_.type);
    auto result = arrow::ArrayData::Make(type, rows_.size(), {validity}, {values}, null_count);
    if (target_.type.multi) {
      result->child_data[0] =
          arrow::ArrayData::Make(type->field(0)->type(), count, {nullptr}, {values}, 0);
      result->buffers.push_back(arrow::Buffer::FromVector(std::move(offsets_)));
    }
    return ConvertedVectors{arrow::MakeArray(result), std::move(bad_rows_)};
  }

 private:
  // What is wrong with a row, or nothing.
  using Fault = std::optional<std::string>;

  // Fills starts_ and offsets_, sets the bits of the good rows, and counts the others.
  Result<int64_t> FindVectors(uint8_t* validity) {
    int64_t null_count = 0;
    starts_.reserve(static_cast<size_t>(rows_.size()));
    for (int64_t row = 0; row < rows_.size(); ++row) {
      const size_t before = starts_.size();
      bool valid = !rows_.IsNull(row);
      if (valid) {
        if (const Fault fault = target_.type.multi ? AddMany(rows_[row]) : AddOne(rows_[row])) {
          if (target_.on_bad_vectors == BadVectors::kError) return Refuse(row, *fault);
          bad_rows_.push_back(row);
          starts_.resize(before);
          valid = false;
        }
      }
      arrow::bit_util::SetBitTo(validity, row, valid);
      null_count += valid ? 0 : 1;
      if (!valid && !target_.type.multi) starts_.push_back(kNoVector);
      offsets_.push_back(static_cast<int32_t>(starts_.size()));
    }
    return null_count;
  }

  Fault AddOne(ListRows::Range vector) {
    if (vector.size != dimension_) {
      return Concat("the vector has ", vector.size, vector.size == 1 ? " value" : " values",
                    ", but the column's dimension is ", dimension_);
    }
    if (HasNullValue(vector)) return "the vector has a missing value";
    starts_.push_back(vector.begin);
    return std::nullopt;
  }

  Fault AddMany(ListRows::Range row) {
    if (row.size > kMaxVectorsPerRow) {
      return Concat("the row has ", row.size, " vectors, and the limit is ", kMaxVectorsPerRow);
    }
    const ListRows vectors(rows_.items());
    for (int64_t i = row.begin; i < row.begin + row.size; ++i) {
      if (!nested_ || vectors.IsNull(i)) return "one of the row's vectors is missing";
      if (Fault fault = AddOne(vectors[i])) return fault;
    }
    return std::nullopt;
  }

  bool HasNullValue(ListRows::Range vector) const {
    if (values_.type->id() == arrow::Type::NA) return true;
    return values_.MayHaveNulls() &&
           arrow::internal::CountSetBits(values_.buffers[0]->data(), values_.offset + vector.begin,
                                         vector.size) != vector.size;
  }

  Status Refuse(int64_t row, const std::string& fault) const {
    return InvalidInput("column '", target_.column, "', row ", first_row_ + row, ": ", fault,
                        "; in an import, insert or upsert, set on_bad_vectors to 'drop' or 'null' "
                        "to go on past such rows");
  }

  // Where the values start, if they already lie one vector after another.
  std::optional<int64_t> ContiguousStart() const {
    std::optional<int64_t> first;
    int64_t distance = 0;
    for (const int64_t start : starts_) {
      if (start != kNoVector) {
        if (first && *first != start - distance) return std::nullopt;
        first = start - distance;
      }
      distance += dimension_;
    }
    if (!first || *first < 0 || *first + distance > values_.length) return std::nullopt;
    return first;
  }

  Result<BufferPtr> GatherValues() const {
    const auto width = static_cast<int64_t>(SizeOf(target_.type.value_type));
    const int64_t size = static_cast<int64_t>(starts_.size()) * dimension_ * width;
    if (ValueTypeOf(*values_.type) == target_.type.value_type) {
      if (const auto start = ContiguousStart()) {
        return arrow::SliceBufferSafe(values_.buffers[1], (values_.offset + *start) * width, size);
      }
    }
    ARROW_ASSIGN_OR_RAISE(BufferPtr bytes, arrow::AllocateBuffer(size));
    int64_t begin = values_.length;
    int64_t end = 0;
    for (const int64_t start : starts_) {
      if (start == kNoVector) continue;
      begin = std::min(begin, start);
      end = std::max(end, start + dimension_);
    }
    if (begin >= end) {
      std::fill_n(bytes->mutable_data(), size, 0);
      return bytes;
    }
    if (end > values_.length) return InvalidInput("column '", target_.column, "' is malformed");
    ArrayPtr used = arrow::MakeArray(values_.Slice(begin, end - begin));
    if (!ValueTypeOf(*used->type())) {
      ARROW_ASSIGN_OR_RAISE(used, arrow::compute::Cast(*used, arrow::float64(),
                                                       arrow::compute::CastOptions::Unsafe()));
    }
    ARROW_RETURN_NOT_OK(CopyValues(*used->data(), begin, bytes->mutable_data()));
    return bytes;
  }

  // `used` holds the values from position `begin` on.
  Status CopyValues(const arrow::ArrayData& used, int64_t begin, uint8_t* out) const {
    const ValueType from = ValueTypeOf(*used.type).value_or(ValueType::kFloat64);
    const size_t vector_bytes = target_.type.vector_bytes();
    const bool exact = target_.inferred && arrow::is_integer(values_.type->id());
    std::vector<double> wide(static_cast<size_t>(dimension_));
    for (size_t i = 0; i < starts_.size(); ++i, out += vector_bytes) {
      if (starts_[i] == kNoVector) {
        std::memset(out, 0, vector_bytes);
        continue;
      }
      const uint8_t* in = used.buffers[1]->data() +
                          static_cast<size_t>(used.offset + starts_[i] - begin) * SizeOf(from);
      if (from == target_.type.value_type) {
        std::memcpy(out, in, vector_bytes);
        continue;
      }
      LoadValues(in, from, wide);
      if (const auto misfit = StoreValues(wide, target_.type.value_type, out)) {
        return RefuseValue(i, *misfit, "");
      }
      if (!exact) continue;
      for (const double value : wide) {
        if (static_cast<float>(value) != value) {
          return RefuseValue(i, value, "; give a schema to choose the column's type");
        }
      }
    }
    return Status::OK();
  }

  Status RefuseValue(size_t vector, double value, std::string_view advice) const {
    const auto after =
        std::upper_bound(offsets_.begin(), offsets_.end(), static_cast<int32_t>(vector));
    return InvalidInput("column '", target_.column, "', row ",
                        first_row_ + (after - offsets_.begin()) - 1, ": ", std::setprecision(15),
                        value, " cannot be stored as ", *ArrowValueType(target_.type.value_type),
                        advice);
  }

  const ListRows rows_;
  const VectorTarget& target_;
  const int64_t dimension_;
  const int64_t first_row_;
  const bool nested_;
  const arrow::ArrayData& values_;
  std::vector<int64_t> starts_;      // for each vector of the result, its place in values_
  std::vector<int32_t> offsets_{0};  // for each row, its first place in starts_
  std::vector<int64_t> bad_rows_;
};

}  // namespace

Result<ConvertedVectors> ConvertVectors(const ArrayPtr& lists, const VectorTarget& target,
                                        int64_t first_row) {
  ARROW_ASSIGN_OR_RAISE(ArrayPtr bare, Unwrap(lists));
  if (IsSparkVectorType(*bare->type())) {
    ARROW_ASSIGN_OR_RAISE(bare, DenseSparkVectors(*bare));
  }
  if (bare->null_count() == bare->length()) {
    ARROW_ASSIGN_OR_RAISE(auto nulls,
                          arrow::MakeArrayOfNull(ArrowVectorType(target.type), bare->length()));
    return ConvertedVectors{std::move(nulls), {}};
  }
  if (!HasVectorShape(*bare->type(), target.type.multi ? 2 : 1)) {
    return InvalidInput("column '", target.column, "' holds ",
                        target.type.multi ? "a list of vectors" : "one vector", " of dimension ",
                        target.type.dimension, " in each row, but the data has type ",
                        *bare->type());
  }
  return VectorConverter(*bare->data(), target, first_row).Run();
}

}  // namespace pilum
