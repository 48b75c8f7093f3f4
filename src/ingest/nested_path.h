// A way into a nested column, such as response.body.data[0].embedding.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ingest/stored_types.h"

namespace pilum {

class NestedPath {
 public:
  struct Step {
    std::string field;  // empty for an item of a list
    // Unless it is given, the list must have no more than one item.
    std::optional<int64_t> item;
  };

  static Result<NestedPath> Parse(std::string_view text);

  // To the nested list of numbers with a vector name on its way, if there is exactly one.
  static std::optional<NestedPath> ToOnlyVectors(const arrow::Schema& schema);

  const std::string& column() const { return steps_[0].field; }
  std::string last_name() const;
  std::string ToString() const;

  Result<TypePtr> TypeIn(const arrow::Schema& schema) const;

  // The value of each row, which becomes null in `column` so that it is not stored twice.
  Result<ArrayPtr> MoveOutOf(ArrayPtr& column) const;

 private:
  Result<ArrayPtr> Move(ArrayPtr& values, size_t step) const;
  Result<ArrayPtr> MoveItems(ArrayPtr& lists, size_t step) const;

  std::vector<Step> steps_;
};

}  // namespace pilum
