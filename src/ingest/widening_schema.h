// The schema of a write, whose types widen as its batches arrive.
#pragma once

#include <arrow/type_fwd.h>

#include <memory>
#include <string>
#include <vector>

#include "ingest/widen.h"
#include "table/snapshot.h"

namespace pilum {

struct WidenOptions {
  // The schema was given for this write, so only its null types widen.
  bool declared = false;
  // The rows that the dataset has, if any, whose values a wider type must hold too.
  SnapshotPtr stored;
};

class WideningSchema {
 public:
  // `inferred` says that nobody chose its types.
  WideningSchema(std::shared_ptr<arrow::Schema> schema, bool inferred, WidenOptions options);

  const std::shared_ptr<arrow::Schema>& current() const { return schema_; }
  bool IsInferred(int column) const { return columns_[column].inferred; }

  // Widens the columns that `batch` has by that name, so that they hold its values.
  Status Fit(const arrow::RecordBatch& batch);

 private:
  struct Column {
    bool inferred = false;
    bool declared = false;
    SeenValues seen;
    bool has_seen_stored = false;
  };

  Result<TypePtr> TypeFor(const arrow::Field& field, const ArrayPtr& values, Column& column) const;
  Status SeeStored(const std::string& name, Column& column) const;

  std::shared_ptr<arrow::Schema> schema_;
  WidenOptions options_;
  std::vector<Column> columns_;
};

}  // namespace pilum
