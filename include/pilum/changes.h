// Options of the calls that change rows and columns in place.
#pragma once

#include <arrow/result.h>
#include <arrow/type_fwd.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "pilum/filter.h"
#include "pilum/resources.h"

namespace pilum {

// Column names, each with the SQL for its values.
using Assignments = std::vector<std::pair<std::string, std::string>>;

enum class WhenMatched { kKeep, kUpdate, kDelete, kFail };

// What to do with given ("source") rows and stored ("target") rows, by whether their keys match.
struct MergeInsertOptions {
  std::vector<std::string> on;
  WhenMatched when_matched = WhenMatched::kKeep;
  Filter condition;  // for kUpdate, such as "source.time > target.time"
  bool insert_new = false;
  std::optional<Filter> delete_missing;  // among the stored rows that no given row matches
};

struct ColumnAlteration {
  std::string path;  // a column, or a field of a struct such as "meta.year"
  std::optional<std::string> name;
  std::shared_ptr<arrow::DataType> type;
  std::optional<bool> nullable;
};

// Gives the new columns for a batch of stored rows: as many rows, in the same order.
using ColumnFunction = std::function<arrow::Result<std::shared_ptr<arrow::RecordBatchReader>>(
    const std::shared_ptr<arrow::RecordBatch>& rows)>;

// A ColumnFunction that works on several batches at once. Its methods are called on one thread.
class ColumnWorkers {
 public:
  struct Finished {
    int64_t number = 0;
    std::shared_ptr<arrow::RecordBatchReader> columns;
  };

  virtual ~ColumnWorkers() = default;
  virtual int num_workers() const = 0;  // no more batches than this are under way
  virtual arrow::Status Start(int64_t number, std::shared_ptr<arrow::RecordBatch> rows) = 0;
  virtual arrow::Result<Finished> Wait() = 0;  // for any batch that is under way
};

struct FillOptions {
  std::optional<std::vector<std::string>> read_columns;  // default: all
  std::optional<int64_t> batch_size;      // default: 8,192 rows, or fewer if they are large
  std::shared_ptr<arrow::Schema> schema;  // of the new columns; default: inferred, as in a write
  ProgressCallback progress_callback;
};

}  // namespace pilum
