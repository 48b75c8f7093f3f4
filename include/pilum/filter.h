// A predicate on rows.
#pragma once

#include <arrow/type_fwd.h>

#include <map>
#include <memory>
#include <string>
#include <vector>

namespace pilum {

// Either SQL text or an Arrow expression. With neither, it keeps every row.
struct Filter {
  std::string sql;
  // Values for the `?` placeholders of `sql`, in order, and for its `:name` placeholders. A list
  // scalar stands for the values of an IN list.
  std::vector<std::shared_ptr<arrow::Scalar>> params;
  std::map<std::string, std::shared_ptr<arrow::Scalar>> named_params;
  // As made by arrow::compute::Serialize.
  std::shared_ptr<arrow::Buffer> expression;

  bool empty() const { return sql.empty() && expression == nullptr; }
};

}  // namespace pilum
