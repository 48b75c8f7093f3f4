// Keys of several kinds in one index: a byte for the kind, and then the key of the value, if any.
// Indexes store them, so they must never change.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "filter/key_set.h"

namespace pilum {

enum class KeyTag : uint8_t {
  // The index cannot answer for this row. It comes first, so that it costs no read to find none.
  kUnsure = 1,
  // In a LABEL_LIST:
  kNoList = 2,    // the value is null
  kNotList = 3,   // it is JSON, but no array
  kNullItem = 4,  // the list holds a null
  kItem = 5,      // with the key of an item that has a type
  // JSON values, also as items:
  kNested = 6,  // an array or an object
  kBool = 7,
  kInteger = 8,
  kBigInteger = 9,
  kReal = 10,
  kText = 11,
};

KeySet Tagged(KeyTag tag, const KeySet& keys);
KeySet AllTagged(KeyTag tag);

// Sets `key` to that of a JSON value, which has no white space around it. Null is kNullItem.
void MakeJsonKey(std::string_view value, std::string& key);

}  // namespace pilum
