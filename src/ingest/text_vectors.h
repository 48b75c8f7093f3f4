// Builds a column of lists from vectors that are written as text.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "ingest/stored_types.h"
#include "ingest/vector_text.h"

namespace pilum {

// The lists to read text into for a stored column of vectors or floats; null for any other column.
TypePtr FloatListType(const arrow::DataType& stored);

// Text has no precision of its own, so without such a column this is what it is read into.
TypePtr Float32ListType(bool multi);

// Lengths and missing values are left for Conform to check. Errors name neither row nor column.
class TextVectorBuilder {
 public:
  explicit TextVectorBuilder(const TypePtr& list_type);  // one that the functions above give

  Status AddText(std::string_view text);  // blank, or a word such as NULL, is a null row
  Status AddNull();

  // For a vector that comes value by value: add them to values(), and end the row.
  VectorValues& values() { return parsed_; }
  Status EndRow();

  Result<ArrayPtr> Finish();

 private:
  bool multi_;
  TypePtr value_type_;
  VectorValues parsed_;
  std::vector<uint8_t> bytes_;  // the values of the rows that have ended, as they are stored
  std::vector<int32_t> row_offsets_{0};
  std::vector<int64_t> null_rows_;
};

}  // namespace pilum
