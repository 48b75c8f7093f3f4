// Parses blocks of JSON records through Arrow, and finds the types of all of them together.
#pragma once

#include <arrow/type.h>

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "ingest/batch_stream.h"
#include "ingest/date_text.h"
#include "ingest/json_records.h"
#include "ingest/stored_types.h"

namespace pilum {

// Errors name the first record that does not fit.
Result<BatchPtr> ParseJsonBlock(const JsonBlock& block,
                                const std::shared_ptr<arrow::Schema>& schema);

// The type with others in place of those that are neither lists nor structs.
TypePtr ReplaceLeaves(const TypePtr& type, const std::function<TypePtr(const TypePtr&)>& replace);

class JsonTypes {
 public:
  Status Add(const JsonBlock& block);

  int64_t num_rows() const { return num_rows_; }
  std::shared_ptr<arrow::Schema> schema() const;
  bool HasNulls(const std::string& name) const { return columns_.at(name).num_values < num_rows_; }
  const DateCells* DatesOf(const std::string& name) const;  // null unless every value is a date

 private:
  struct Column {
    int64_t num_values = 0;
    TypePtr integer_type;  // set if it has an integer that a double would round
    DateCells dates;
  };

  static Status NoteHugeIntegers(const arrow::Array& values, const std::string& name,
                                 const JsonBlock& block, Column& column);

  std::shared_ptr<arrow::Schema> schema_ = arrow::schema(arrow::FieldVector{});
  int64_t num_rows_ = 0;
  std::map<std::string, Column> columns_;
};

}  // namespace pilum
