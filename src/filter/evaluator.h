// Evaluates a predicate on batches of rows.
#pragma once

#include <arrow/compute/type_fwd.h>
#include <arrow/type_fwd.h>

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"
#include "filter/predicate.h"

namespace pilum {

// A failure that the values cause is InvalidInput, which calls the expression by `noun`.
Result<arrow::Datum> Execute(const arrow::compute::Expression& bound,
                             const arrow::compute::ExecBatch& batch, std::string_view noun);

// Thread-safe.
class Evaluator {
 public:
  // For the AND of `terms`. Unknown names and mismatched types are InvalidInput.
  static Result<Evaluator> Make(std::span<const Predicate* const> terms, const Syntax& syntax,
                                const arrow::Schema& schema);

  const std::vector<std::string>& columns() const { return columns_; }  // in the schema's order

  // Appends ids[i] to `out` for each row i that matches. The batch starts with columns(). A
  // failure that the values cause, such as an overflow, is InvalidInput.
  Status Select(const arrow::RecordBatch& batch, const int64_t* ids,
                std::vector<int64_t>& out) const;

 private:
  std::shared_ptr<const arrow::compute::Expression> expression_;
  std::vector<std::string> columns_;
};

}  // namespace pilum
