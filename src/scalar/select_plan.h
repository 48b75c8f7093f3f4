// Decides which parts of a predicate indexes can serve.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "filter/predicate.h"
#include "scalar/key_test.h"
#include "scalar/reader.h"

namespace pilum {

// It refers to the predicate.
struct SelectPlan {
  enum class Kind : uint8_t {
    kAll,     // parts
    kAny,     // parts
    kLookUp,  // index and test
    kRowIds,  // the predicate's keys
    kScan,
  };

  Kind kind = Kind::kScan;
  const Predicate* predicate = nullptr;
  std::shared_ptr<const Predicate> joined;  // owns the predicate, if the plan has made it
  std::vector<SelectPlan> parts;
  std::shared_ptr<const ScalarIndex> index;
  KeyTest test;
  int64_t entries = 0;  // about how many it reads, unless it is a scan

  const KeySet& keys() const {
    return predicate->kind == Predicate::Kind::kKeys ? predicate->keys : test.keys;
  }
};

// `schema` is the snapshot's FilterSchema.
Result<SelectPlan> PlanSelection(const Snapshot& snapshot, const arrow::Schema& schema,
                                 const Predicate& predicate);

// The calls that would make indexes to serve the terms, such as "create_scalar_index('a')".
Result<std::vector<std::string>> MissingIndexes(const Snapshot& snapshot,
                                                const arrow::Schema& schema,
                                                std::span<const Predicate* const> terms);

}  // namespace pilum
