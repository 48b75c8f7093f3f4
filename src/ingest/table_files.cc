// Parquet and Arrow IPC. Both are read on the calling thread, since Arrow's pool is not ours.
#include <arrow/buffer.h>
#include <arrow/io/file.h>
#include <arrow/ipc/reader.h>
#include <arrow/record_batch.h>
#include <parquet/arrow/reader.h>
#include <parquet/exception.h>
#include <parquet/metadata.h>

#include <algorithm>
#include <utility>

#include "ingest/formats.h"

namespace pilum {
namespace {

constexpr int64_t kParquetReadBytes = int64_t{256} << 10;  // buffered for each column
constexpr double kMaxParquetBatchRows = 65536;

// Encoded sizes say little about decoded ones, so every value counts as at least 8 bytes.
Result<int64_t> ParquetBatchRows(const parquet::FileMetaData& metadata) {
  BEGIN_PARQUET_CATCH_EXCEPTIONS
  double row_bytes = 1;
  for (int i = 0; i < metadata.num_row_groups(); ++i) {
    const auto group = metadata.RowGroup(i);
    double bytes = 0;
    for (int column = 0; column < group->num_columns(); ++column) {
      const auto chunk = group->ColumnChunk(column);
      bytes += std::max(8 * static_cast<double>(chunk->num_values()),
                        static_cast<double>(chunk->total_uncompressed_size()));
    }
    if (group->num_rows() > 0) {
      row_bytes = std::max(row_bytes, bytes / static_cast<double>(group->num_rows()));
    }
  }
  return static_cast<int64_t>(std::clamp(kBatchBytes / row_bytes, 1.0, kMaxParquetBatchRows));
  END_PARQUET_CATCH_EXCEPTIONS
}

// A file's offsets and text are not to be trusted.
Result<BatchPtr> Validated(Result<BatchPtr> batch) {
  if (batch.ok() && *batch != nullptr) ARROW_RETURN_NOT_OK((*batch)->ValidateFull());
  return batch;
}

}  // namespace

Result<ReaderPtr> ReadParquet(const std::string& path) {
  parquet::ReaderProperties properties;
  properties.enable_buffered_stream();
  properties.set_buffer_size(kParquetReadBytes);
  properties.set_page_checksum_verification(true);
  parquet::ArrowReaderProperties arrow_properties(/*use_threads=*/false);
  arrow_properties.set_pre_buffer(false);
  parquet::arrow::FileReaderBuilder builder;
  ARROW_RETURN_NOT_OK(builder.OpenFile(path, /*memory_map=*/false, properties));
  ARROW_ASSIGN_OR_RAISE(const int64_t rows, ParquetBatchRows(*builder.raw_reader()->metadata()));
  arrow_properties.set_batch_size(rows);
  ARROW_ASSIGN_OR_RAISE(const std::shared_ptr<parquet::arrow::FileReader> file,
                        builder.properties(arrow_properties)->Build());
  ARROW_ASSIGN_OR_RAISE(const ReaderPtr batches, file->GetRecordBatchReader());
  // The batches borrow from the file reader.
  return MakeBatchStream(batches->schema(), [owned = std::pair(file, batches)] {
    return Validated(owned.second->Next());
  });
}

Result<ReaderPtr> ReadArrowIpc(const std::string& path) {
  // Mapped, because one batch may be larger than memory.
  ARROW_ASSIGN_OR_RAISE(const auto file,
                        arrow::io::MemoryMappedFile::Open(path, arrow::io::FileMode::READ));
  auto options = arrow::ipc::IpcReadOptions::Defaults();
  options.use_threads = false;
  options.ensure_alignment = arrow::ipc::Alignment::kDataTypeSpecificAlignment;
  ARROW_ASSIGN_OR_RAISE(const auto magic, file->ReadAt(0, 6));
  if (magic->ToString() != "ARROW1") {
    ARROW_RETURN_NOT_OK(file->Seek(0));
    ARROW_ASSIGN_OR_RAISE(const ReaderPtr stream,
                          arrow::ipc::RecordBatchStreamReader::Open(file, options));
    return MakeBatchStream(stream->schema(), [stream] { return Validated(stream->Next()); });
  }
  const auto opened = arrow::ipc::RecordBatchFileReader::Open(file, options);
  if (!opened.ok()) {
    return InvalidInput("the file is truncated or damaged (", opened.status().message(), ")");
  }
  return MakeBatchStream((*opened)->schema(), [reader = *opened, next = 0]() mutable {
    if (next == reader->num_record_batches()) return Result<BatchPtr>(nullptr);
    return Validated(reader->ReadRecordBatch(next++));
  });
}

}  // namespace pilum
