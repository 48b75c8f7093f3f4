// The patterns that text is matched against.
#pragma once

#include <arrow/compute/expression.h>

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "base/status.h"

namespace pilum {

// Compiling a pattern takes about a hundred times its size, and is done for each batch of rows.
inline constexpr size_t kMaxPatternBytes = size_t{16} << 10;
inline constexpr size_t kMaxFilterPatternBytes = size_t{1} << 20;  // of all in one filter

// Holds the patterns of one filter to the limits above.
class PatternBudget {
 public:
  Status Add(std::string_view pattern);
  // Counts the pattern as if its repetitions, such as {100}, were written out.
  Status AddRegex(std::string_view pattern);
  Status Add(const arrow::compute::FunctionOptions& options);  // which may have no pattern

 private:
  size_t bytes_ = 0;
};

// `text LIKE pattern`, in which `escape` is empty or one character.
Result<arrow::compute::Expression> MatchLike(arrow::compute::Expression text,
                                             std::string_view pattern, std::string_view escape,
                                             bool ignore_case);

// What the texts that match a LIKE pattern start with, and what may follow.
struct LikeStart {
  enum class Rest : uint8_t { kAnything, kNothing, kPattern };

  std::string prefix;
  Rest rest = Rest::kAnything;
};

Result<LikeStart> StartOfLike(std::string_view pattern, std::string_view escape);

}  // namespace pilum
