#include "text/text_kind.h"

#include "text/segment.h"

namespace pilum {
namespace {

class TextIndexKind final : public SegmentedKind {
 public:
  IndexFamily family() const override { return IndexFamily::kText; }
  std::vector<std::string> scalar_types() const override { return {"INVERTED", "FTS"}; }

  Result<IndexRecord> Build(const IndexJob& job, const IndexRequest& request) const override {
    ARROW_RETURN_NOT_OK(CheckTextColumn(*job.snapshot, request.column));
    ARROW_ASSIGN_OR_RAISE(const TextSettings settings,
                          TextSettings::Resolve(request.scalar.text.value_or(TextOptions())));
    IndexRecord record{
        .family = family(), .index_type = "INVERTED", .features = {"inverted_index"}};
    ARROW_ASSIGN_OR_RAISE(record.field_id, job.snapshot->FieldId(request.column));
    const IndexRecord* other = FindTextIndex(*job.snapshot, record.field_id);
    if (other != nullptr && other->name != request.name) {
      return InvalidInput("column '", request.column, "' already has the INVERTED index '",
                          other->name,
                          "', and a search uses only one; replace that, or drop it first");
    }
    ARROW_ASSIGN_OR_RAISE(record.files, WriteTextSegment(job, request.column, 0, settings));
    return record;
  }

  Result<IndexStats> Stats(const Snapshot& snapshot, const IndexRecord& record) const override {
    ARROW_ASSIGN_OR_RAISE(IndexStats stats, SegmentedKind::Stats(snapshot, record));
    ARROW_ASSIGN_OR_RAISE(const TextIndex index, TextIndex::Open(snapshot, record));
    ARROW_ASSIGN_OR_RAISE(stats.text, index.settings.AsOptions());
    return stats;
  }

  Status Prewarm(const Snapshot& snapshot, const IndexRecord& record) const override {
    ARROW_ASSIGN_OR_RAISE(const TextIndex index, TextIndex::Open(snapshot, record));
    for (const auto& segment : index.segments) {
      for (const TextPartPtr& part : segment->parts) ARROW_RETURN_NOT_OK(VerifyPart(*part));
    }
    return Status::OK();
  }

  Status Preload(const Snapshot& snapshot, const IndexRecord& record) const override {
    ARROW_ASSIGN_OR_RAISE(const TextIndex index, TextIndex::Open(snapshot, record));
    std::vector<const CheckedFile*> files;
    files.reserve(index.segments.size());
    for (const auto& segment : index.segments) files.push_back(segment->file.get());
    return PreloadChecksums(files);
  }

 private:
  Result<std::vector<Coverage>> Segments(const Snapshot& snapshot,
                                         const IndexRecord& record) const override {
    ARROW_ASSIGN_OR_RAISE(const TextIndex index, TextIndex::Open(snapshot, record));
    return index.coverages;
  }

  // A merge inverts the rows again, on all threads. That leaves nothing of deleted rows, and gives
  // the bytes of a fresh build.
  Result<std::vector<FileRef>> WriteSegment(const IndexJob& job, const IndexRecord& record,
                                            size_t keep) const override {
    ARROW_ASSIGN_OR_RAISE(const TextIndex index, TextIndex::Open(*job.snapshot, record));
    const RowId begin = keep == 0 ? 0 : index.coverages[keep - 1].end;
    return WriteTextSegment(job, job.snapshot->ColumnName(record.field_id), begin, index.settings);
  }
};

}  // namespace

const IndexKind& KindOfTextIndex() {
  static const TextIndexKind kind;
  return kind;
}

}  // namespace pilum
