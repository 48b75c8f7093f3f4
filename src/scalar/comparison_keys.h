// The keys for which a comparison with constants holds. This follows filter/conditions.h, and
// leaves to a scan each value whose key alone does not settle it.
#pragma once

#include <arrow/type_fwd.h>

#include <optional>

#include "filter/syntax.h"
#include "scalar/key_test.h"
#include "scalar/tagged_keys.h"

namespace pilum {

// `value op constants` is true, or is false if `negated`. The tests are not inverted, and there is
// none for a comparison that is refused: a scan then reports it.
struct ConstantComparison {
  Op op;
  const Node& constants;
  bool negated = false;

  // For values of `type`. `loose` is as in Operand.
  std::optional<KeyTest> OfTyped(const arrow::DataType& type, bool loose) const;

  // For the keys of MakeJsonKey.
  std::optional<KeyTest> OfJson() const;
};

// A test of what json_get_int or its like gives, whose values are of `kind`, as a test of the keys
// of MakeJsonKey.
KeyTest BeforeConversion(const KeyTest& test, KeyTag kind);

}  // namespace pilum
