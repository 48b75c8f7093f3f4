#include "api/preload.h"

#include "base/interrupt.h"
#include "base/parallel.h"
#include "ivf/vector_index.h"
#include "table/fragment_set.h"

namespace pilum {
namespace {

// Checksums are a thousandth of the data. Beyond this much data they are read along with the pages.
constexpr int64_t kMaxPreloadedContent = int64_t{16} << 30;

Status PreloadFragments(const Snapshot& snapshot) {
  ARROW_ASSIGN_OR_RAISE(const auto fragments, snapshot.Fragments());
  std::vector<const CheckedFile*> files;
  int64_t content = 0;
  for (const FragmentSet* set : fragments->WithGroups()) {
    ARROW_RETURN_NOT_OK(set->OpenAll());
    for (size_t i = 0; i < set->size(); ++i) {
      ARROW_ASSIGN_OR_RAISE(const FragmentFile* fragment, set->File(i));
      files.push_back(fragment->file().get());
      content += files.back()->content_size();
    }
  }
  return content > kMaxPreloadedContent ? Status::OK() : LoadChecksums(files);
}

Status PreloadIndex(const Snapshot& snapshot, const IndexRecord& record) {
  if (record.kind != IndexKind::kVector) return Status::OK();
  ARROW_ASSIGN_OR_RAISE(const VectorIndexPtr index, VectorIndex::Open(snapshot, record));
  std::vector<const CheckedFile*> files;
  int64_t content = 0;
  for (const auto& file : index->files()) {
    files.push_back(file.get());
    content += file->content_size();
  }
  return content > kMaxPreloadedContent ? Status::OK() : LoadChecksums(files);
}

}  // namespace

Status Preload(const Snapshot& snapshot) {
  if (snapshot.store()->cache() == nullptr) return Status::OK();
  constexpr int kMaxLoaders = 8;
  const std::vector<IndexRecord>& indexes = snapshot.indexes();
  return ParallelFor(kMaxLoaders, 2 + std::ssize(indexes), [&](int64_t i) {
    static_cast<void>(i == 0   ? PreloadFragments(snapshot)
                      : i == 1 ? snapshot.LiveRows().status()
                               : PreloadIndex(snapshot, indexes[i - 2]));
    return CheckInterrupt();
  });
}

}  // namespace pilum
