#include "api/preload.h"

#include "base/interrupt.h"
#include "base/parallel.h"
#include "maintain/index_kinds.h"
#include "table/fragment_set.h"

namespace pilum {
namespace {

Status PreloadFragments(const Snapshot& snapshot) {
  ARROW_ASSIGN_OR_RAISE(const auto fragments, snapshot.Fragments());
  std::vector<const CheckedFile*> files;
  for (const FragmentSet* set : fragments->WithGroups()) {
    ARROW_RETURN_NOT_OK(set->OpenAll());
    for (size_t i = 0; i < set->size(); ++i) {
      ARROW_ASSIGN_OR_RAISE(const FragmentFile* fragment, set->File(i));
      files.push_back(fragment->file().get());
    }
  }
  return PreloadChecksums(files);
}

}  // namespace

Status Preload(const Snapshot& snapshot) {
  if (snapshot.store()->cache() == nullptr) return Status::OK();
  constexpr int kMaxLoaders = 8;
  const std::vector<IndexRecord>& indexes = snapshot.indexes();
  return ParallelFor(kMaxLoaders, 2 + std::ssize(indexes), [&](int64_t i) {
    static_cast<void>(i == 0   ? PreloadFragments(snapshot)
                      : i == 1 ? snapshot.LiveRows().status()
                               : KindOf(indexes[i - 2]).Preload(snapshot, indexes[i - 2]));
    return CheckInterrupt();
  });
}

}  // namespace pilum
