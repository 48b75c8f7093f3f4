// A type grows when a struct in it gains fields at its end, or a null type in it becomes another.
// No stored value changes, so the files stay as they are, and the new parts read as null.
#pragma once

#include <arrow/type_fwd.h>

#include "store/ipc_writer.h"

namespace pilum {

// Also true of equal types. Files need no `same_names`, since fields may have been renamed.
bool GrowsInto(const arrow::DataType& narrow, const arrow::DataType& wide, bool same_names);

// The node of an array that a file does not have. Only its length counts.
inline bool IsAbsent(const ArrayNode& node) { return node.null_count < 0; }

// Appends to `out` the nodes and buffers of one array of `wide`, given those of a `narrow` one.
void AppendGrownLayout(const arrow::DataType& narrow, const arrow::DataType& wide,
                       const ArrayNode* nodes, const ByteRange* buffers, BatchLayout& out);

}  // namespace pilum
