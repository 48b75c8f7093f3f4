// Arrow IPC, read on the calling thread, since Arrow's pool is not ours.
#include <arrow/buffer.h>
#include <arrow/io/file.h>
#include <arrow/ipc/reader.h>
#include <arrow/record_batch.h>

#include "ingest/formats.h"

namespace pilum {

Result<OpenedRows> ReadArrowIpc(const InputFile& input) {
  // Mapped, because one batch may be larger than memory.
  ARROW_ASSIGN_OR_RAISE(const FilePtr file, input.is_remote()
                                                ? input.open()
                                                : Result<FilePtr>(arrow::io::MemoryMappedFile::Open(
                                                      input.path, arrow::io::FileMode::READ)));
  auto options = arrow::ipc::IpcReadOptions::Defaults();
  options.use_threads = false;
  options.ensure_alignment = arrow::ipc::Alignment::kDataTypeSpecificAlignment;
  ARROW_ASSIGN_OR_RAISE(const auto magic, file->ReadAt(0, 6));
  if (magic->ToString() != "ARROW1") {
    ARROW_RETURN_NOT_OK(file->Seek(0));
    ARROW_ASSIGN_OR_RAISE(const ReaderPtr stream,
                          arrow::ipc::RecordBatchStreamReader::Open(file, options));
    return OpenedRows{
        MakeBatchStream(stream->schema(), [stream] { return Validated(stream->Next()); })};
  }
  const auto opened = arrow::ipc::RecordBatchFileReader::Open(file, options);
  if (!opened.ok()) {
    return InvalidInput("the file is truncated or damaged (", opened.status().message(), ")");
  }
  return OpenedRows{MakeBatchStream((*opened)->schema(), [reader = *opened, next = 0]() mutable {
    if (next == reader->num_record_batches()) return Result<BatchPtr>(nullptr);
    return Validated(reader->ReadRecordBatch(next++));
  })};
}

}  // namespace pilum
