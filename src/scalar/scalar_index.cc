#include "scalar/scalar_index.h"

#include <arrow/type.h>

#include <algorithm>
#include <numeric>

#include "base/interrupt.h"
#include "scalar/build.h"
#include "scalar/reader.h"

namespace pilum {
namespace {

Result<std::vector<FileRef>> WriteScalarSegment(const IndexJob& job, ScalarBuild build) {
  build.scratch_dir = job.resources.scratch_dir;
  if (job.resources.memory_limit) {  // a growing vector holds up to three times its contents
    build.sort_bytes = std::min<size_t>(build.sort_bytes, *job.resources.memory_limit / 3);
  }
  ARROW_ASSIGN_OR_RAISE(const ScalarSegmentFiles files,
                        BuildScalarSegment(*job.snapshot, build, job.new_files));
  return std::vector{files.directory, files.blocks};
}

class ScalarIndexKind final : public SegmentedKind {
 public:
  IndexFamily family() const override { return IndexFamily::kScalar; }
  std::vector<std::string> scalar_types() const override { return {"BTREE"}; }

  Result<IndexRecord> Build(const IndexJob& job, const IndexRequest& request) const override {
    const Snapshot& snapshot = *job.snapshot;
    ARROW_ASSIGN_OR_RAISE(const int column, snapshot.FindColumn(request.column));
    const arrow::DataType& type = *snapshot.schema()->field(column)->type();
    if (!KeyTypeOf(type)) {
      return InvalidInput(
          "column '", request.column, "' has type ", type.ToString(),
          "; a scalar index takes numbers, booleans, dates, times, strings or bytes");
    }
    IndexRecord record{.family = family(), .index_type = request.scalar.index_type};
    ARROW_ASSIGN_OR_RAISE(record.field_id, snapshot.FieldId(request.column));
    ARROW_ASSIGN_OR_RAISE(record.files, WriteScalarSegment(job, {.column = column}));
    return record;
  }

  Status Prewarm(const Snapshot& snapshot, const IndexRecord& record) const override {
    constexpr size_t kBlocksPerRead = 1024;
    ARROW_ASSIGN_OR_RAISE(const auto index, ScalarIndex::Open(snapshot, record));
    for (const auto& segment : index->segments()) {
      for (size_t first = 0; first < segment->num_blocks(); first += kBlocksPerRead) {
        ARROW_RETURN_NOT_OK(CheckInterrupt());
        std::vector<size_t> numbers(std::min(kBlocksPerRead, segment->num_blocks() - first));
        std::iota(numbers.begin(), numbers.end(), first);
        Pins pins;
        ARROW_RETURN_NOT_OK(segment->ReadBlocks(numbers, pins));
      }
    }
    return Status::OK();
  }

 private:
  Result<std::vector<Coverage>> Segments(const Snapshot& snapshot,
                                         const IndexRecord& record) const override {
    ARROW_ASSIGN_OR_RAISE(const auto index, ScalarIndex::Open(snapshot, record));
    return index->Coverages();
  }

  Result<std::vector<FileRef>> WriteSegment(const IndexJob& job, const IndexRecord& record,
                                            size_t keep) const override {
    ARROW_ASSIGN_OR_RAISE(const auto index, ScalarIndex::Open(*job.snapshot, record));
    const auto& segments = index->segments();
    return WriteScalarSegment(
        job, {.column = index->column(),
              .merged = {segments.begin() + static_cast<ptrdiff_t>(keep), segments.end()},
              .first_new_row = index->end_row_id()});
  }
};

}  // namespace

const IndexKind& KindOfScalarIndex() {
  static const ScalarIndexKind kind;
  return kind;
}

}  // namespace pilum
