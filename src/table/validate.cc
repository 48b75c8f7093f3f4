#include "table/validate.h"

#include <arrow/record_batch.h>

#include <set>

#include "base/interrupt.h"
#include "table/fragment_set.h"
#include "table/scan.h"
#include "table/versions.h"

namespace pilum {
namespace {

// Returns how many live rows the file holds.
Result<int64_t> ValidateFragment(const Snapshot& snapshot, const FragmentSet& fragments, size_t i,
                                 const RowSet& live) {
  ARROW_ASSIGN_OR_RAISE(const FragmentFile* fragment, fragments.File(i));
  const std::string& name = fragment->file()->name();
  ARROW_RETURN_NOT_OK(fragment->file()->VerifyAll());
  for (int number = 0; number < fragment->num_batches(); ++number) {
    ARROW_RETURN_NOT_OK(CheckInterrupt());
    ARROW_ASSIGN_OR_RAISE(const auto batch, ReadStoredBatch(snapshot, *fragment, number));
    if (const Status valid = batch->ValidateFull(); !valid.ok()) {
      return Corrupt("'", name, "' is malformed: ", valid.message());
    }
  }
  const int64_t count = fragment->StoredRows().Intersect(live).count();
  if (count == CountIn(fragments.record(i), live)) return count;
  return Corrupt("'", name, "' lacks live rows of its range");
}

}  // namespace

Status ValidateSnapshot(const Snapshot& snapshot) {
  const std::shared_ptr<Store>& store = snapshot.store();
  ARROW_ASSIGN_OR_RAISE(const SnapshotPtr fresh, OpenVersion(store, snapshot.version(), nullptr));
  const std::string manifest = store->Describe(VersionedPath(kManifestFolder, fresh->version()));
  ARROW_ASSIGN_OR_RAISE(const RowSet live, fresh->LiveRows());
  ARROW_ASSIGN_OR_RAISE(const auto fragments, fresh->Fragments());
  std::set<int64_t> ids;
  int64_t stored = 0;
  for (size_t i = 0; i < fragments->size(); ++i) {
    const FragmentRecord& record = fragments->record(i);
    if (!ids.insert(record.id).second || record.id >= fresh->manifest().next_fragment_id ||
        record.end_row_id > fresh->next_row_id()) {
      return Corrupt("'", manifest, "' gives fragment ", record.id, " ids that are not its own");
    }
    ARROW_ASSIGN_OR_RAISE(const int64_t count, ValidateFragment(*fresh, *fragments, i, live));
    stored += count;
  }
  for (const auto& group : fragments->groups()) {
    for (size_t i = 0; i < group->size(); ++i) {
      ARROW_RETURN_NOT_OK(ValidateFragment(*fresh, *group, i, live));
    }
  }
  if (stored != live.count()) {
    return Corrupt("'", manifest, "' has ", live.count(), " live rows, but its fragments hold ",
                   stored);
  }
  for (const IndexRecord& index : fresh->indexes()) {
    for (const FileRef& ref : index.files) {
      ARROW_ASSIGN_OR_RAISE(const auto file, fresh->OpenFile(ref));
      ARROW_RETURN_NOT_OK(file->VerifyAll());
    }
  }
  return Status::OK();
}

}  // namespace pilum
