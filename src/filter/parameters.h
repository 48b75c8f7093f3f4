// Hands the values of a filter's parameters to its placeholders.
#pragma once

#include <set>
#include <string_view>
#include <vector>

#include "base/status.h"
#include "filter/syntax.h"
#include "pilum/filter.h"

namespace pilum {

class Parameters {
 public:
  explicit Parameters(const Filter& filter) : filter_(filter), used_(filter.params.size()) {}

  // The constant or list for the next placeholder of the text: ?, $1, :name or $name.
  Result<Node> Take(std::string_view placeholder);

  // Its value as it was given.
  Result<std::shared_ptr<arrow::Scalar>> Find(std::string_view placeholder);

  // A value that no placeholder took is a mistake, and may be the condition that was meant to
  // narrow a delete.
  Status CheckAllUsed(std::string_view noun) const;

 private:
  const Filter& filter_;
  std::vector<bool> used_;
  std::set<std::string_view> used_names_;
  size_t next_ = 0;
  bool numbered_ = false;
};

}  // namespace pilum
