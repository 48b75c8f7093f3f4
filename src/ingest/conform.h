// Turns any Arrow stream into one with the schema that a dataset stores.
#pragma once

#include <arrow/type_fwd.h>

#include <memory>
#include <string_view>

#include "base/status.h"
#include "ingest/upsert_batch.h"
#include "ingest/widening_schema.h"
#include "pilum/table_options.h"

namespace pilum {

// The data of an upsert may have a boolean column named by this and another column's name. It is
// true in the rows that lack that column, which keep their stored value.
inline constexpr std::string_view kAbsentPrefix = "_absent:";

// In the result a vector column is fixed_size_list<float16|float32|float64|int8|uint8> with no null
// element in a valid row, a multi-vector column is a list of those, and no column has a dictionary
// or view type. Data that is already right is not copied, so arrays may have an offset. No batch
// is empty.
//
// A null `target` means that the schema is inferred from the leading rows, which this call reads.
// Otherwise columns match the target's by name, and the result has the target's schema, except
// that types which cannot be stored are replaced by those that can. Each batch is matched by
// its own schema, which need not be that of `data`.
//
// A batch may have wider types than the result's schema and the batches before it, by the rule in
// widen.h. The names and order of the columns stay, and no type ever narrows.
Result<std::shared_ptr<arrow::RecordBatchReader>> Conform(
    std::shared_ptr<arrow::RecordBatchReader> data, std::shared_ptr<arrow::Schema> target,
    BadVectors on_bad_vectors, WidenOptions widening = {});

// The same for an upsert into a dataset with the schema `stored`. What the data lacks is marked as
// absent instead of being made null, and so is a bad vector under BadVectors::kNull.
Result<UpsertStream> ConformUpsert(std::shared_ptr<arrow::RecordBatchReader> data,
                                   std::shared_ptr<arrow::Schema> stored, BadVectors on_bad_vectors,
                                   WidenOptions widening = {});

}  // namespace pilum
