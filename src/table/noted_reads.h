// Lets an overwrite learn which versions its data is read from, whatever wraps the scans.
#pragma once

#include <arrow/type_fwd.h>

#include <cstdint>
#include <memory>
#include <string>

#include "base/status.h"
#include "table/snapshot.h"

namespace pilum {

// `scan` reads that version of the dataset at `uri`. This call, and each read of the result, is
// noted if its thread is inside a stream from CheckReads.
std::shared_ptr<arrow::RecordBatchReader> NoteReads(std::shared_ptr<arrow::RecordBatchReader> scan,
                                                    std::string uri, int64_t version);

// `data`, but it is CommitConflict if a scan of the same dataset that it notes has other rows than
// `replaced`.
std::shared_ptr<arrow::RecordBatchReader> CheckReads(std::shared_ptr<arrow::RecordBatchReader> data,
                                                     SnapshotPtr replaced);

}  // namespace pilum
