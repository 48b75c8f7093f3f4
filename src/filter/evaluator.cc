#include "filter/evaluator.h"

#include <arrow/compute/exec.h>
#include <arrow/record_batch.h>
#include <arrow/util/bitmap_ops.h>

#include <bit>

#include "filter/binder.h"

namespace pilum {
namespace {

void AppendTrueRows(const arrow::ArrayData& mask, const int64_t* ids, std::vector<int64_t>& out) {
  std::vector<uint64_t> words((mask.length + 63) / 64);
  const uint8_t* values = mask.buffers[1]->data();
  arrow::internal::BitmapAnd(values, mask.offset,
                             mask.buffers[0] ? mask.buffers[0]->data() : values, mask.offset,
                             mask.length, 0, reinterpret_cast<uint8_t*>(words.data()));
  if (mask.length % 64 != 0) words.back() &= (uint64_t{1} << (mask.length % 64)) - 1;
  size_t count = 0;
  for (const uint64_t word : words) count += std::popcount(word);
  out.resize(out.size() + count);
  int64_t* next = out.data() + out.size() - count;
  for (size_t i = 0; i < words.size(); ++i) {
    for (uint64_t word = words[i]; word != 0; word &= word - 1) {
      *next++ = ids[i * 64 + std::countr_zero(word)];
    }
  }
}

}  // namespace

Result<arrow::Datum> Execute(const arrow::compute::Expression& bound,
                             const arrow::compute::ExecBatch& batch, std::string_view noun) {
  Result<arrow::Datum> values = arrow::compute::ExecuteScalarExpression(bound, batch);
  if (values.ok() || IsNotCausedByValues(values.status())) return values;
  return InvalidInput("the ", noun, " cannot be evaluated: ", Printable(values.status().message()));
}

Result<Evaluator> Evaluator::Make(std::span<const Predicate* const> terms, const Syntax& syntax,
                                  const arrow::Schema& schema) {
  ARROW_ASSIGN_OR_RAISE(const Condition condition, MakeCondition(terms, syntax, schema));
  Evaluator evaluator;
  ARROW_ASSIGN_OR_RAISE(auto bound,
                        syntax.At(0, BindToColumns(condition.expression, condition.columns, schema,
                                                   evaluator.columns_)));
  evaluator.expression_ = std::make_shared<arrow::compute::Expression>(std::move(bound));
  return evaluator;
}

Status Evaluator::Select(const arrow::RecordBatch& batch, const int64_t* ids,
                         std::vector<int64_t>& out) const {
  if (batch.num_rows() == 0) return Status::OK();
  ARROW_ASSIGN_OR_RAISE(const arrow::Datum mask,
                        Execute(*expression_, arrow::compute::ExecBatch(batch), "filter"));
  if (mask.is_array()) {
    AppendTrueRows(*mask.array(), ids, out);
  } else if (const auto& all = mask.scalar_as<arrow::BooleanScalar>(); all.is_valid && all.value) {
    out.insert(out.end(), ids, ids + batch.num_rows());
  }
  return Status::OK();
}

}  // namespace pilum
