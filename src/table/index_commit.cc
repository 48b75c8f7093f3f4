#include "table/index_commit.h"

#include <algorithm>
#include <set>

#include "table/commit.h"

namespace pilum {
namespace {

Status CheckIndexFiles(Store& store, const IndexRecord& record, const IndexRecord* current) {
  std::set<std::string_view> committed;
  if (current != nullptr) {
    for (const FileRef& file : current->files) committed.insert(file.path);
  }
  for (const FileRef& file : record.files) {
    if (!IsContainedPath(file.path))
      return InvalidInput("'", file.path, "' is outside the dataset");
    if (!committed.contains(file.path)) ARROW_RETURN_NOT_OK(CheckStillThere(store, file.path));
  }
  return Status::OK();
}

}  // namespace

Result<SnapshotPtr> CommitIndex(const SnapshotPtr& base, const std::string& name,
                                std::string_view operation, const IndexUpdate& update) {
  const auto change = [&](Attempt& attempt) -> Result<bool> {
    ARROW_RETURN_NOT_OK(CheckSameEpoch(*base, attempt.latest));
    const IndexRecord* current = attempt.latest.FindIndex(name);
    ARROW_ASSIGN_OR_RAISE(std::optional<IndexRecord> record, update(attempt.latest, current));
    std::vector<IndexRecord>& indexes = attempt.next.indexes;
    const auto named = [&](const IndexRecord& index) { return index.name == name; };
    if (!record) return std::erase_if(indexes, named) > 0;

    record->name = name;
    if (current != nullptr && *record == *current) return false;
    ARROW_RETURN_NOT_OK(CheckFilesStillFit(*base, attempt.latest));
    if (std::ranges::count(attempt.next.field_ids, record->field_id) == 0) {
      return CommitConflict("another writer has dropped or converted the column '",
                            base->ColumnName(record->field_id), "' of the index '", name, "'");
    }
    ARROW_RETURN_NOT_OK(CheckIndexFiles(*base->store(), *record, current));
    if (current == nullptr) {
      indexes.push_back(std::move(*record));
    } else {
      *std::find_if(indexes.begin(), indexes.end(), named) = std::move(*record);
    }
    return true;
  };
  return Commit(base, {.operation = std::string(operation),
                       .change = change,
                       .is_slow = Always,
                       .queueing = Queueing()});
}

Result<SnapshotPtr> ReplaceIndex(const SnapshotPtr& base, const IndexRecord& old,
                                 const IndexRecord& record, std::string_view operation) {
  return CommitIndex(
      base, old.name, operation,
      [&](const Snapshot&, const IndexRecord* current) -> Result<std::optional<IndexRecord>> {
        if (current != nullptr && *current == old) return record;
        return CommitConflict("another writer has changed or dropped the index '", old.name, "'");
      });
}

}  // namespace pilum
