#include "table/deletions.h"

#include "base/row_set_format.h"
#include "store/record_file.h"
#include "table/versions.h"

namespace pilum {
namespace {

constexpr char kDeletionsKind[] = "deletions";
constexpr size_t kMaxRecentDeletionBytes = 4096;

Result<RowSet> ParseDeletions(std::string_view bytes, RowId end, const std::string& source) {
  Result<RowSet> rows = ParseRowSetBelow(bytes, end);
  if (!rows.ok()) return Corrupt("'", source, "' has malformed deletions");
  return rows;
}

Result<RowSet> RecentDeletions(const Snapshot& snapshot, const Manifest& manifest) {
  const std::string path = VersionedPath(kManifestFolder, snapshot.version());
  return ParseDeletions(manifest.recent_deletions, manifest.next_row_id,
                        snapshot.store()->Describe(path));
}

Result<std::shared_ptr<const RowSet>> ReadDeletions(const Snapshot& snapshot, const FileRef& file) {
  return snapshot.Cached<RowSet>(
      file, kDeletionsKind, [&]() -> Result<std::shared_ptr<const RowSet>> {
        ARROW_ASSIGN_OR_RAISE(const Record record,
                              Record::Read(snapshot.store(), file, kDeletionsKind));
        ARROW_ASSIGN_OR_RAISE(const std::string bytes, record.GetString("row_ids"));
        ARROW_ASSIGN_OR_RAISE(const RowSet rows,
                              ParseDeletions(bytes, snapshot.next_row_id(), record.source()));
        return std::make_shared<RowSet>(rows);
      });
}

}  // namespace

Result<RowSet> ReadLiveRows(const Snapshot& snapshot) {
  ARROW_ASSIGN_OR_RAISE(const RowSet recent, RecentDeletions(snapshot, snapshot.manifest()));
  RowSet live = RowSet::Range(0, snapshot.next_row_id()).Subtract(recent);
  for (const FileRef& file : snapshot.manifest().deletion_files) {
    ARROW_ASSIGN_OR_RAISE(const auto deleted, ReadDeletions(snapshot, file));
    live = live.Subtract(*deleted);
  }
  return live;
}

Status AddDeletions(Attempt& attempt, const RowSet& rows) {
  if (rows.empty()) return Status::OK();
  attempt.rows.deleted = attempt.rows.deleted.Union(rows);
  Manifest& next = attempt.next;
  ARROW_ASSIGN_OR_RAISE(RowSet deleted, RecentDeletions(attempt.latest, next));
  deleted = deleted.Union(rows);
  next.recent_deletions = deleted.Serialize();
  if (next.recent_deletions.size() <= kMaxRecentDeletionBytes) return Status::OK();

  int64_t size = std::ssize(next.recent_deletions);
  for (auto& files = next.deletion_files; !files.empty() && files.back().size <= 2 * size;
       files.pop_back()) {
    ARROW_ASSIGN_OR_RAISE(const auto older, ReadDeletions(attempt.latest, files.back()));
    deleted = deleted.Union(*older);
    size += files.back().size;
  }
  RecordWriter record(kDeletionsKind);
  record.PutString("row_ids", deleted.Serialize());
  ARROW_ASSIGN_OR_RAISE(FileRef file,
                        record.Write(*attempt.latest.store(), NewFilePath(kDeletionFolder)));
  attempt.files.Add(file);
  next.deletion_files.push_back(std::move(file));
  next.recent_deletions.clear();
  return Status::OK();
}

}  // namespace pilum
