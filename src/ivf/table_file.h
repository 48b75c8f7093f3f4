// Storing a partition table, in bytes that follow the change rather than the index.
//
// A table is a short list of files. Each describes some runs and points, and the last also says
// which of them are in use. Saving adds a file with the new ones, and folds into it the trailing
// files that are not much larger or are mostly out of use, so the list stays logarithmic.
#pragma once

#include <string>

#include "ivf/partition_table.h"
#include "store/new_files.h"
#include "table/snapshot.h"

namespace pilum {

inline constexpr char kTableRecordKind[] = "partition table";

// A set that was stored with PutString and RowSet::Serialize.
Result<RowSet> GetRowSet(const Record& record, std::string_view name);

// The metric of a vector index, without reading a file.
Result<Metric> MetricOf(const IndexRecord& record);

// The file that changes whenever the index does.
Result<FileRef> HeadOf(const IndexRecord& record);

Result<PartitionTable> LoadTable(const Snapshot& snapshot, const IndexRecord& record);

// Writes what is new in `table`, notes that in it, and returns the record to commit. Clearing
// table.files first leaves no trace of the runs and points that are out of use.
Result<IndexRecord> SaveTable(PartitionTable& table, std::string name, int32_t field_id,
                              Store& store, NewFiles& new_files);

// A whole table but for its model, as arrays of a record that goes to another process. It may have
// only some of the partitions. It comes back as a table of which nothing is saved.
void PutTable(PartitionTable table, RecordWriter& record);
Result<PartitionTable> GetTable(ModelPtr model, const Record& record);

}  // namespace pilum
