#include "ingest/input_file.h"

#include <arrow/io/memory.h>
#include <arrow/util/io_util.h>
#include <arrow/util/utf8.h>

#include <algorithm>

namespace pilum {

InputFile InputFile::InMemory(std::shared_ptr<arrow::Buffer> bytes, std::string format) {
  return {.format = std::move(format), .open = [bytes = std::move(bytes)]() -> Result<FilePtr> {
            return std::make_shared<arrow::io::BufferReader>(bytes);
          }};
}

Status InputFile::Blame(const Status& status) const {
  if (status.ok() || status.IsCancelled()) return status;
  if (is_remote() && status.message().find("AWS Error") != std::string::npos) {
    return explain_remote(status);
  }
  std::string message = path + ": " + status.message();
  arrow::util::InitializeUTF8();
  if (!arrow::util::ValidateUTF8(message)) {
    std::replace_if(
        message.begin(), message.end(), [](unsigned char c) { return c > 0x7f; }, '?');
  }
  const bool from_system = status.IsOutOfMemory() || arrow::internal::ErrnoFromStatus(status) != 0;
  if (from_system || KindOf(status) == ErrorKind::kNotFound) return status.WithMessage(message);
  return InvalidInput(message);
}

}  // namespace pilum
