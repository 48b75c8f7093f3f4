#include "scalar/key_test.h"

#include <array>
#include <utility>
#include <vector>

namespace pilum {

KeyTest KeyTest::All(std::span<const KeyTest> tests) {
  std::vector<KeySet> sure, possible;
  for (const KeyTest& test : tests) {
    sure.push_back(Without(test.keys, test.unsure));
    possible.push_back(Either(test.keys, test.unsure));
  }
  KeyTest all{.keys = KeySet::Intersection(sure)};
  all.unsure = Without(KeySet::Intersection(possible), all.keys);
  return all;
}

KeyTest KeyTest::Any(std::span<const KeyTest> tests) {
  std::vector<KeySet> keys, unsure;
  for (const KeyTest& test : tests) {
    keys.push_back(test.keys);
    unsure.push_back(test.unsure);
  }
  return {KeySet::Union(keys), KeySet::Union(unsure)};
}

KeySet Either(KeySet a, KeySet b) {
  if (a.cuts().empty()) return b;
  if (b.cuts().empty()) return a;
  return KeySet::Union(std::array{std::move(a), std::move(b)});
}

KeySet Without(KeySet keys, KeySet removed) {
  if (removed.cuts().empty()) return keys;
  return KeySet::Intersection(std::array{std::move(keys), std::move(removed).Complement()});
}

}  // namespace pilum
