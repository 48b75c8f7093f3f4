// Arrow data to and from Python, by the PyCapsule protocol.
#pragma once

#include <arrow/type_fwd.h>

#include <memory>

#include "call.h"

namespace pilum::python {

// Batches that the engine produces. Python can iterate over them, pass them on as an Arrow stream,
// or hand them back as the data of a write, in which case errors keep their kind.
struct Stream {
  std::shared_ptr<arrow::RecordBatchReader> reader;
};

// Each gives the pyarrow object of the same kind.
nb::object ToPython(const arrow::Schema& schema);
nb::object ToPython(std::shared_ptr<arrow::Table> table);

// Null for an invalid handle.
std::shared_ptr<arrow::Schema> ToSchema(nb::handle schema);

// The first value of an object that has __arrow_c_array__.
std::shared_ptr<arrow::Scalar> ToFirstScalar(nb::handle array);

// `source` is a Stream, or a tuple of a schema and an iterator over batches of any schemas.
std::shared_ptr<arrow::RecordBatchReader> ToReader(nb::handle source, Call& call);

// The same for a function that gives the source. It is called when the engine first asks for
// anything, so an overwrite knows which rows it replaces before any of the data is read.
std::shared_ptr<arrow::RecordBatchReader> ToLateReader(nb::handle open, Call& call);

// The next batch of a Python iterator, by its own schema; null at the end. It needs the GIL.
std::shared_ptr<arrow::RecordBatch> NextBatchOf(nb::handle iterator);

}  // namespace pilum::python
