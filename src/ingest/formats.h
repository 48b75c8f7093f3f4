// The readers of single files. Their errors leave out the file's name, which ReadFiles adds.
#pragma once

#include <arrow/io/type_fwd.h>

#include <memory>
#include <string>

#include "ingest/batch_stream.h"
#include "ingest/stored_types.h"
#include "pilum/import.h"

namespace pilum {

using FilePtr = std::shared_ptr<arrow::io::RandomAccessFile>;

Result<ReaderPtr> ReadParquet(const std::string& path);
Result<ReaderPtr> ReadArrowIpc(const std::string& path);  // the file or the stream format
Result<ReaderPtr> ReadCsv(const std::string& path, const ImportOptions& options);
Result<ReaderPtr> ReadJsonLines(const std::string& path, const ImportOptions& options);

// These give one column of fixed-size lists, with the file's own value type.
Result<ReaderPtr> ReadNpy(const FilePtr& file, const std::string& column);
// .fvecs and its kin: each vector follows its own int32 dimension.
Result<ReaderPtr> ReadVecs(const FilePtr& file, const TypePtr& value_type,
                           const std::string& column);
// .fbin and its kin: a uint32 row count and dimension, then the values.
Result<ReaderPtr> ReadBin(const FilePtr& file, const TypePtr& value_type,
                          const std::string& column);

// The name for vectors that have none in their file.
std::string DefaultVectorName(const ImportOptions& options);

}  // namespace pilum
