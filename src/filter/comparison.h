// Turns a comparison with constants into the keys that satisfy it. No constant is cast to the
// column's type, so one outside its range or between its values gets the right answer.
#pragma once

#include <arrow/type_fwd.h>

#include "base/status.h"
#include "filter/key_set.h"
#include "filter/syntax.h"

namespace pilum {

struct ComparisonKeys {
  KeySet keys;            // the comparison is true of these
  bool has_null = false;  // of every other key it is unknown, rather than false
};

// For `subject op constants`, where `subject` has `type`.
Result<ComparisonKeys> KeysSatisfying(const Syntax& syntax, const Node& subject,
                                      const arrow::DataType& type, Op op, const Node& constants);

}  // namespace pilum
