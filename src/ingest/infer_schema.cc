#include "ingest/infer_schema.h"

#include <arrow/array/array_base.h>
#include <arrow/record_batch.h>
#include <arrow/util/byte_size.h>

#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "ingest/list_rows.h"
#include "ingest/spark_vectors.h"
#include "ingest/stored_types.h"
#include "ingest/text.h"
#include "ingest/widen.h"

namespace pilum {
namespace {

constexpr size_t kSampledVectors = 1000;
constexpr int64_t kMaxLookAheadBytes = int64_t{64} << 20;
constexpr int64_t kBatchOverheadBytes = 1024;

// A column of lists of numbers, or of lists of those.
struct Candidate {
  int column = 0;
  bool multi = false;
  bool named = false;                   // its name says that it holds vectors
  std::optional<ValueType> value_type;  // nothing for wider integers, decimals and booleans
  bool booleans = false;
  std::optional<int64_t> fixed_size;
  std::vector<int64_t> lengths;  // of the leading vectors that are not empty

  bool wants_rows() const { return !fixed_size && lengths.size() < kSampledVectors; }
};

std::optional<Candidate> CandidateOf(const arrow::Field& field, int column) {
  const TypePtr type = Unwrap(field.type());
  if (IsSparkVectorType(*type))
    return Candidate{.column = column, .value_type = ValueType::kFloat64};
  if (!IsAnyList(*type)) return std::nullopt;
  Candidate candidate{column, IsAnyList(ItemType(*type)), IsVectorName(field.name())};
  const arrow::DataType& vector = candidate.multi ? ItemType(*type) : *type;
  const arrow::DataType& value = ItemType(vector);
  candidate.booleans = value.id() == arrow::Type::BOOL;
  if (!arrow::is_numeric(value.id()) && !arrow::is_decimal(value.id()) && !candidate.booleans)
    return std::nullopt;
  candidate.value_type = ValueTypeOf(value);
  if (vector.id() == arrow::Type::FIXED_SIZE_LIST) {
    candidate.fixed_size = static_cast<const arrow::FixedSizeListType&>(vector).list_size();
  }
  // Lists of wider integers are usually tags or token ids.
  if (!candidate.value_type && !candidate.fixed_size && !candidate.named) return std::nullopt;
  return candidate;
}

void SampleLengths(const ListRows& rows, ListRows::Range range, bool nested, Candidate& candidate) {
  for (int64_t i = range.begin; i < range.begin + range.size && candidate.wants_rows(); ++i) {
    if (rows.IsNull(i) || rows[i].size == 0) continue;
    if (nested) {
      SampleLengths(ListRows(rows.items()), rows[i], false, candidate);
    } else {
      candidate.lengths.push_back(rows[i].size);
    }
  }
}

// Sparse vectors that are too long to store as dense ones stay structs.
void SampleSparkLengths(const arrow::Array& vectors, Candidate& candidate) {
  for (int64_t row = 0; row < vectors.length() && candidate.wants_rows(); ++row) {
    const int64_t length = SparkVectorLength(vectors, row);
    if (length > 0 && length <= kMaxDimension) candidate.lengths.push_back(length);
  }
}

Status SampleColumn(const ArrayPtr& column, Candidate& candidate) {
  if (!candidate.wants_rows()) return Status::OK();
  ARROW_ASSIGN_OR_RAISE(const ArrayPtr lists, Unwrap(column));
  if (IsAnyList(*lists->type())) {
    SampleLengths(ListRows(*lists->data()), {0, lists->length()}, candidate.multi, candidate);
  } else {
    SampleSparkLengths(*lists, candidate);
  }
  return Status::OK();
}

Status LookAhead(arrow::RecordBatchReader& data, std::vector<Candidate>& candidates,
                 std::deque<BatchPtr>& leading) {
  const auto wants_rows = [](const Candidate& candidate) { return candidate.wants_rows(); };
  int64_t bytes = 0;
  while (bytes < kMaxLookAheadBytes &&
         std::any_of(candidates.begin(), candidates.end(), wants_rows)) {
    ARROW_ASSIGN_OR_RAISE(const BatchPtr batch, data.Next());
    if (batch == nullptr) break;
    leading.push_back(batch);
    // Slices of one table share its buffers, which should not count again for each of them.
    const auto referenced = arrow::util::ReferencedBufferSize(*batch);
    bytes += kBatchOverheadBytes + referenced.ValueOr(arrow::util::TotalBufferSize(*batch));
    for (Candidate& candidate : candidates) {
      ARROW_RETURN_NOT_OK(SampleColumn(batch->column(candidate.column), candidate));
    }
  }
  return Status::OK();
}

// The commonest length, or of several the first. Nothing if the lists are not vectors.
std::optional<int64_t> DimensionOf(const Candidate& candidate) {
  if (candidate.fixed_size) return candidate.fixed_size;
  if (candidate.lengths.empty()) return std::nullopt;
  std::map<int64_t, size_t> counts;
  for (const int64_t length : candidate.lengths) ++counts[length];
  const int64_t commonest =
      *std::max_element(candidate.lengths.begin(), candidate.lengths.end(),
                        [&](int64_t a, int64_t b) { return counts[a] < counts[b]; });
  const bool ragged = counts[commonest] * 2 < candidate.lengths.size();
  if (ragged && !candidate.named) return std::nullopt;
  return commonest;
}

// Null if the lists are not vectors.
Result<TypePtr> VectorTypeFor(const Candidate& candidate, const arrow::Field& field,
                              bool has_vectors) {
  if (!candidate.value_type && !candidate.named && has_vectors) return nullptr;
  const auto dimension = DimensionOf(candidate);
  if (!dimension && candidate.named) {
    return InvalidInput("column '", field.name(), "' has no vector in its leading rows, so its ",
                        "dimension is unknown; give a schema with a fixed-size list for it");
  }
  if (!dimension) return nullptr;
  if (*dimension > kMaxDimension) {
    return InvalidInput("column '", field.name(), "' has dimension ", *dimension,
                        ", and the limit is ", kMaxDimension);
  }
  return ArrowVectorType(
      {candidate.value_type.value_or(candidate.booleans ? ValueType::kUInt8 : ValueType::kFloat32),
       static_cast<int>(*dimension), candidate.multi});
}

}  // namespace

bool IsVectorName(std::string_view name) {
  const std::string lower = ToLower(name);
  const std::string_view last_word = std::string_view(lower).substr(lower.find_last_of("_- .") + 1);
  for (const std::string_view word : {"vec", "vector", "emb", "embedding"}) {
    if (last_word == word || last_word == std::string(word) + "s") return true;
  }
  return false;
}

bool AwaitsVectors(const arrow::Field& field) {
  return IsUntyped(*field.type()) && IsVectorName(field.name());
}

bool MayHoldVectors(const arrow::Field& field) {
  const std::optional<Candidate> candidate = CandidateOf(field, 0);
  if (candidate) return candidate->value_type || candidate->named;
  return field.type()->id() == arrow::Type::NA && IsVectorName(field.name());
}

Result<std::shared_ptr<arrow::Schema>> InferSchema(arrow::RecordBatchReader& data,
                                                   std::deque<BatchPtr>& leading) {
  arrow::FieldVector fields = data.schema()->fields();
  std::vector<Candidate> candidates;
  for (size_t i = 0; i < fields.size(); ++i) {
    if (auto candidate = CandidateOf(*fields[i], static_cast<int>(i))) {
      candidates.push_back(std::move(*candidate));
    }
  }
  ARROW_RETURN_NOT_OK(LookAhead(data, candidates, leading));
  const bool has_vectors = std::any_of(candidates.begin(), candidates.end(), [](const auto& c) {
    return (c.value_type || c.named) && DimensionOf(c);
  });
  for (const Candidate& candidate : candidates) {
    auto& field = fields[static_cast<size_t>(candidate.column)];
    const auto is_all_null = [&](const BatchPtr& batch) {
      return batch->column(candidate.column)->ComputeLogicalNullCount() == batch->num_rows();
    };
    if (candidate.named && !leading.empty() && !DimensionOf(candidate) &&
        std::ranges::all_of(leading, is_all_null)) {
      field = field->WithType(arrow::null())->WithNullable(true);
      continue;
    }
    ARROW_ASSIGN_OR_RAISE(const TypePtr type, VectorTypeFor(candidate, *field, has_vectors));
    if (type != nullptr) field = field->WithType(type);
  }
  return arrow::schema(std::move(fields), data.schema()->metadata());
}

Result<TypePtr> InferVectorType(const std::string& name, const ArrayPtr& values, bool has_vectors) {
  const arrow::Field field(name, values->type());
  std::optional<Candidate> candidate = CandidateOf(field, 0);
  if (!candidate || values->ComputeLogicalNullCount() == values->length()) return nullptr;
  ARROW_RETURN_NOT_OK(SampleColumn(values, *candidate));
  return VectorTypeFor(*candidate, field, has_vectors);
}

}  // namespace pilum
