// A term of a filter, as keys to look up in an index.
#pragma once

#include <span>

#include "filter/key_set.h"

namespace pilum {

// A row that has one of the `unsure` keys is evaluated as in a scan. Any other row matches if it
// has one of `keys` or, if the test is `inverted`, none of them.
struct KeyTest {
  KeySet keys;
  KeySet unsure;
  bool inverted = false;

  // The AND or OR of tests that are not inverted. For AND, a row has one key at most.
  static KeyTest All(std::span<const KeyTest> tests);
  static KeyTest Any(std::span<const KeyTest> tests);
};

KeySet Either(KeySet a, KeySet b);
KeySet Without(KeySet keys, KeySet removed);

}  // namespace pilum
