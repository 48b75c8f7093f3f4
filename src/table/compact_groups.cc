#include "table/compact_groups.h"

#include <arrow/record_batch.h>
#include <arrow/type.h>

#include <algorithm>

#include "table/fragment_lists.h"
#include "table/fragment_set.h"
#include "table/fragment_writer.h"
#include "table/scan.h"
#include "table/scratch_table.h"

namespace pilum {
namespace {

// A table through which files of the group are written, with the columns that it still has.
SnapshotPtr TableOfGroup(const Snapshot& base, const ColumnGroup& group) {
  arrow::FieldVector fields;
  std::vector<int32_t> ids;
  const std::vector<StoredColumn> columns = StoredColumns(base.manifest(), group);
  for (int i = 0; i < std::ssize(columns); ++i) {
    if (columns[i].field_id < 0) continue;
    fields.push_back(base.schema()->field(i));
    ids.push_back(columns[i].field_id);
  }
  return ScratchTable(base.store(), arrow::schema(std::move(fields)), {}, std::move(ids));
}

// The parts of the file's range that are in none of `absorbed`.
RowRanges RangesLeft(const FragmentRecord& file, const RowRanges& absorbed) {
  RowRanges left;
  RowId begin = file.first_row_id;
  for (auto range = std::ranges::upper_bound(absorbed, begin, {}, &std::pair<RowId, RowId>::second);
       range != absorbed.end() && range->first < file.end_row_id; ++range) {
    if (begin < range->first) left.emplace_back(begin, range->first);
    begin = range->second;
  }
  if (begin < file.end_row_id) left.emplace_back(begin, file.end_row_id);
  return left;
}

}  // namespace

Result<std::optional<TrimmedGroup>> TrimGroup(const Snapshot& base, size_t number,
                                              const RowRanges& absorbed,
                                              const std::vector<bool>& stale, NewFiles& files) {
  ARROW_ASSIGN_OR_RAISE(const RowSet live, base.LiveRows());
  ARROW_ASSIGN_OR_RAISE(const auto fragments, base.Fragments());
  const FragmentSet& stored = *fragments->groups()[number];
  TrimmedGroup group = {base.manifest().column_groups[number]};
  const SnapshotPtr table = TableOfGroup(base, group.old);
  bool changed = false;
  for (size_t i = 0; i < stored.size(); ++i) {
    const FragmentRecord& file = stored.record(i);
    const RowRanges left = RangesLeft(file, absorbed);
    if (!stale[i] && CountIn(file, live) > 0 &&
        left == RowRanges{{file.first_row_id, file.end_row_id}}) {
      group.files.push_back(file);
      continue;
    }
    changed = true;
    for (const auto& [begin, end] : left) {
      const RowSet rows = live.Intersect(RowSet::Range(begin, end));
      ARROW_ASSIGN_OR_RAISE(const auto reader,
                            ScanRows(base, rows, {.columns = table->schema()->field_names()}));
      ARROW_ASSIGN_OR_RAISE(const auto written,
                            WriteFragments(*table, *reader, {file.num_rows, rows}, files));
      for (const FragmentRecord& record : written) {
        group.files.push_back(record);
        group.bytes_written += record.file.size;
      }
    }
  }
  if (!changed) return std::nullopt;
  return group;
}

Status ReplaceGroup(Attempt& attempt, const TrimmedGroup& group) {
  if (std::erase(attempt.next.column_groups, group.old) == 0) {
    return CommitConflict("another writer has dropped or compacted columns of '",
                          attempt.latest.store()->uri(), "'");
  }
  return AddColumnGroup(attempt, group.old.field_ids, group.files);
}

}  // namespace pilum
