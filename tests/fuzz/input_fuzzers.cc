#include <arrow/buffer.h>
#include <arrow/io/memory.h>
#include <arrow/record_batch.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>

#include "fuzz.h"
#include "ingest/conform.h"
#include "ingest/formats.h"
#include "ingest/vector_text.h"

namespace pilum::fuzz {
namespace {

FilePtr FileOf(std::string_view bytes) {
  return std::make_shared<arrow::io::BufferReader>(std::make_shared<arrow::Buffer>(bytes));
}

// Reads a stream to its end as a write would.
void ReadAsStored(const Result<ReaderPtr>& opened) {
  const auto read = [&]() -> Status {
    ARROW_RETURN_NOT_OK(opened);
    ARROW_ASSIGN_OR_RAISE(const ReaderPtr stored, Conform(*opened, nullptr, BadVectors::kDrop));
    while (true) {
      ARROW_ASSIGN_OR_RAISE(const BatchPtr batch, stored->Next());
      if (batch == nullptr) return Status::OK();
      const Status valid = batch->ValidateFull();
      Require(valid.ok(), valid.ToString());
    }
  };
  RequireOkOr(ErrorKind::kInvalidInput, read());
}

}  // namespace

void FuzzVectorText(std::string_view text) {
  Require(VectorTextDepth(text) <= 2, "the depth is at most 2");
  VectorValues parsed;
  const Status status = ParseVectorText(text, parsed);
  RequireOkOr(ErrorKind::kInvalidInput, status);
  if (!status.ok()) return;
  Require(parsed.offsets.size() > 1 && parsed.offsets.back() == std::ssize(parsed.values) &&
              std::is_sorted(parsed.offsets.begin(), parsed.offsets.end()),
          "the offsets cover the values");
}

void FuzzNpy(std::string_view bytes) { ReadAsStored(ReadNpy(FileOf(bytes), "vector")); }

void FuzzVecs(std::string_view bytes) {
  for (const TypePtr& type : {arrow::float32(), arrow::uint8(), arrow::int32()}) {
    ReadAsStored(ReadVecs(FileOf(bytes), type, "vector"));
    ReadAsStored(ReadBin(FileOf(bytes), type, "vector"));
  }
}

void FuzzCsv(std::string_view text) {
  static const int file = memfd_create("input", 0);
  Require(ftruncate(file, 0) == 0 && pwrite(file, text.data(), text.size(), 0) == std::ssize(text),
          "the input is written");
  ReadAsStored(ReadCsv(Concat("/proc/self/fd/", file), {}));
}

}  // namespace pilum::fuzz
