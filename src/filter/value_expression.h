// SQL that computes a value for each row.
#pragma once

#include <arrow/compute/type_fwd.h>
#include <arrow/type_fwd.h>

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/status.h"
#include "pilum/filter.h"

namespace pilum {

// Thread-safe and cheap to copy.
class ValueExpression {
 public:
  // `text` has the SQL and its parameters. A column or field on its own keeps its type, whatever
  // that is, and a list or struct parameter is one value. Unknown names and mismatched types are
  // InvalidInput.
  static Result<ValueExpression> Make(const Filter& text, const arrow::Schema& schema);

  const std::vector<std::string>& columns() const { return columns_; }  // in the schema's order
  const std::shared_ptr<arrow::DataType>& type() const { return type_; }

  // One value for each row. The batch has columns() among its own. A failure that the values
  // cause, such as an overflow, is InvalidInput.
  Result<std::shared_ptr<arrow::Array>> Evaluate(const arrow::RecordBatch& batch) const;

 private:
  std::shared_ptr<const arrow::compute::Expression> expression_;
  std::vector<std::string> columns_;
  std::shared_ptr<arrow::DataType> type_;
};

// For each text, a Filter with that SQL and the parameters that it uses, out of those of `shared`.
// The `?` take them in the order of the texts. InvalidInput if one is missing or left over.
Result<std::vector<Filter>> ShareParameters(std::span<const std::string> texts,
                                            const Filter& shared);

}  // namespace pilum
