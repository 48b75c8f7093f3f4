// The one rule by which values of different types meet, in filters and in writes: a value is placed
// among the keys of the other type. It is never cast, so one outside that type's range or between
// its values gets the right answer.
#pragma once

#include <arrow/type_fwd.h>

#include <compare>
#include <optional>
#include <string>
#include <string_view>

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

bool AreComparable(const Constant& constant, const KeyType& type);

// Whether values of type `from` can be placed among those of `to`.
bool CanBeReadAs(const KeyType& from, const KeyType& to);

// The key that `constant` equals, or nothing if it falls between keys. Keys have 64 bits, so it may
// be outside the range of a narrow type. InvalidInput for text that spells no such value.
Result<std::optional<std::string>> KeyEqualTo(const Constant& constant, const KeyType& type);

// Compares the keys of two types by the values that they stand for.
class ValueOrder {
 public:
  // Nothing if the types cannot be compared. It refers to them.
  static std::optional<ValueOrder> Make(const arrow::DataType& left, const arrow::DataType& right);

  Result<std::partial_ordering> Compare(std::string_view left, std::string_view right) const;

 private:
  ValueOrder(KeyType placed, KeyType among, bool left_is_placed)
      : placed_(placed), among_(among), left_is_placed_(left_is_placed) {}

  KeyType placed_;  // its values are placed among the keys of the other
  KeyType among_;
  bool left_is_placed_;
};

}  // namespace pilum
