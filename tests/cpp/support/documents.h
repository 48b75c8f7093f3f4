// A column with paths and lists in it.
#pragma once

#include <arrow/type.h>

#include <string>

#include "base/status.h"
#include "support/test_table.h"

namespace pilum::testing {

// Adds the struct `doc`, whose `n` and `a b` count the rows, and whose `tags` are "a" and one more.
inline Status AddDocuments(Dataset& dataset) {
  ARROW_ASSIGN_OR_RAISE(const int64_t count, dataset.CountRows());
  std::string rows;
  for (int64_t n = 0; n < count; ++n) {
    rows += Concat(n == 0 ? "[" : ",", "[[", n, ",", n, R"(,["a","t)", n % 3, R"("]]])");
  }
  const auto doc = arrow::struct_(
      {{"n", arrow::int64()}, {"a b", arrow::int64()}, {"tags", arrow::list(arrow::utf8())}});
  return dataset.AddColumns(JsonRows({arrow::field("doc", doc)}, rows + "]"));
}

}  // namespace pilum::testing
