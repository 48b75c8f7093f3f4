// The rule by which a column's type widens to hold the values of a write.
#pragma once

#include <arrow/type_fwd.h>

#include <cstdint>
#include <set>
#include <string>

#include "ingest/stored_types.h"

namespace pilum {

// A struct takes room for every field in every row that is written. Fields
// are counted over the whole column, at any depth.
inline constexpr int64_t kMaxSparseFields = 32;
// Dense data wastes no room, so only the size of the schema is to be bounded.
inline constexpr int64_t kMaxDenseFields = 1024;
// Data is dense if its rows have at least this share of the keys.
inline constexpr double kDenseShare = 0.75;
// Dicts and objects that are nested deeper are JSON. Arrow's files stop at 64 levels.
inline constexpr int kMaxStructDepth = 48;

int64_t CountStructFields(const arrow::DataType& type);
bool HasStruct(const arrow::DataType& type);

// Whether nothing is known of the values yet: the null type, or lists of it.
bool IsUntyped(const arrow::DataType& type);

// Whether a column of `num_fields` is better kept as JSON, if its rows have `filled_share` of them.
bool IsTooWide(int64_t num_fields, double filled_share);

// What the values of a column with structs would lose in a wider type.
struct SeenValues {
  std::set<std::string> beyond_float64;  // the paths of integers that it may round
  bool beyond_json = false;              // there are bytes, NaN or the like

  Status Add(const ArrayPtr& values);
};

// The type that `column` takes in order to hold `values`:
// - the null type, at any depth, becomes that of the first value;
// - a struct gains a field for a new key, and a field of numbers becomes wider if none changes;
// - the whole column becomes JSON if its structs get too wide, or one key has unlike values.
// Only the first applies to a type that was `declared` for this write. `seen` covers the column's
// earlier values and these. What still does not fit is for ConvertValues to refuse.
Result<TypePtr> WidenedType(const arrow::Field& column, const ArrayPtr& values,
                            const SeenValues& seen, bool declared);

}  // namespace pilum
