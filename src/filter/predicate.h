// A filter in the form that planning works on.
#pragma once

#include <arrow/type_fwd.h>

#include <cstdint>
#include <vector>

#include "base/status.h"
#include "filter/key_set.h"
#include "filter/syntax.h"
#include "pilum/filter.h"

namespace pilum {

// Negations are pushed down to the leaves, so a row either matches or does not: unknown counts as
// false. The comparisons of one column under one AND or OR are joined into one set of keys.
struct Predicate {
  enum class Kind : uint8_t {
    kAnd,    // terms
    kOr,     // terms
    kKeys,   // the column is not null and its key is in `keys`
    kOther,  // `node` is true, or is false if `negated`
  };

  Kind kind = Kind::kOther;
  std::vector<Predicate> terms;
  int column = 0;  // in the schema
  KeySet keys;
  const Node* node = nullptr;
  bool negated = false;
};

// The predicate refers to nodes of `syntax`, which must be new and made from filter.sql. Mistakes
// inside kOther leaves come to light only when they are bound.
Result<Predicate> MakePredicate(const Filter& filter, const arrow::Schema& schema, Syntax& syntax);

// The position among `fields` of the column or struct field that `name` names. A name without
// quotes may differ in letter case, if only one field can be meant.
Result<int> FindField(const Syntax& syntax, const Node& name, const arrow::FieldVector& fields);

}  // namespace pilum
