// Looks at the keys of JSON records before Arrow does, which would make a column or a field of
// each.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <string_view>

#include "ingest/json_records.h"
#include "ingest/stored_types.h"

namespace pilum {

// How many more columns all rows may have together than the longest of them, or the dataset, has.
inline constexpr int64_t kMaxOptionalColumns = 1024;

Status CheckKeysAreColumns(int64_t num_columns, int64_t most_in_a_row,
                           const ImportOptions& options);

class JsonKeys {
 public:
  explicit JsonKeys(const ImportOptions& options) : options_(options) {}

  Status Add(const JsonBlock& block);

  // Whether a record has had an object within it.
  bool has_objects() const { return has_objects_; }

  // The columns that no struct is to hold, by the rule in widen.h.
  std::set<std::string> JsonColumns() const;

 private:
  // What has been found at one path.
  struct Shape {
    char kind = 'n';  // as JsonKind gives it
    bool has_fraction = false;
    bool has_huge_integer = false;  // one that float64 may round
    int64_t num_objects = 0;
    std::map<std::string, std::unique_ptr<Shape>> members;
    std::unique_ptr<Shape> items;
  };

  struct Column {
    TypePtr stored;
    Shape shape;
    int64_t num_fields = 0;
    int64_t num_new_fields = 0;  // that the dataset lacks
    int64_t num_members = 0;     // of all its objects
    bool has_vectors = false;
    bool needs_json = false;
  };

  struct Place {
    const arrow::DataType* stored;  // or null
    int depth = 0;
    bool under_key = false;
  };

  Status AddRecord(std::string_view record);
  static Status AddValue(std::string_view value, const Place& place, Shape& shape, Column& column);
  static Status AddObject(std::string_view object, const Place& place, Shape& shape,
                          Column& column);
  static double CountSlots(const Shape& shape);

  const ImportOptions& options_;
  std::map<std::string, Column> columns_;
  int64_t most_in_a_row_ = 0;
  bool has_objects_ = false;
};

}  // namespace pilum
