// What one version holds, and its stored form.
#pragma once

#include <arrow/type_fwd.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/row_set.h"
#include "table/index_record.h"

namespace pilum {

class Record;
class RecordWriter;

inline constexpr char kDataFolder[] = "data";
inline constexpr char kListFolder[] = "lists";
inline constexpr char kDeletionFolder[] = "deletions";

// The id ranges of a version's fragments ascend and do not overlap. A range is wider than
// `num_rows` if compaction has dropped rows; the file then says which ids it holds.
struct FragmentRecord {
  int64_t id = 0;
  RowId first_row_id = 0;
  RowId end_row_id = 0;
  int64_t num_rows = 0;     // stored, whether live or deleted
  int64_t layout_size = 0;  // bytes at the end of the file's content
  FileRef file;

  bool operator==(const FragmentRecord&) const = default;
};

inline RowSet RangeOf(const FragmentRecord& fragment) {
  return RowSet::Range(fragment.first_row_id, fragment.end_row_id);
}

// How many of `rows` are in the fragment's range.
inline int64_t CountIn(const FragmentRecord& fragment, const RowSet& rows) {
  return rows.Rank(fragment.end_row_id) - rows.Rank(fragment.first_row_id);
}

// A file of fragment records, which many versions share.
struct FragmentList {
  FileRef file;
  int64_t count = 0;

  bool operator==(const FragmentList&) const = default;
};

// Columns that were added to stored rows, in files of their own. Those are laid out like fragments,
// and call the columns 0, 1, ... Each holds every live row of its range; for other rows the columns
// are in the fragments. The ranges have nothing to do with those of fragments, so that a column can
// be filled for days while compaction goes on.
struct ColumnGroup {
  std::vector<int32_t> field_ids;  // some may have been dropped
  std::vector<FragmentList> lists;

  bool operator==(const ColumnGroup&) const = default;
};

struct Manifest {
  int64_t version = 0;  // 0 stands for a dataset that does not exist yet
  std::string commit_id;
  std::string epoch;  // the commit id of the last create, overwrite or restore
  int64_t timestamp_us = 0;
  std::string operation;

  std::shared_ptr<arrow::Schema> schema;
  std::vector<int32_t> field_ids;  // of each column
  int64_t next_field_id = 0;
  std::vector<int32_t> grown_field_ids;  // files may have these with a narrower type
  int64_t searched_field_id = -1;        // if set, the vector column of searches that name none
  RowId next_row_id = 0;
  int64_t next_fragment_id = 0;

  // The fragments, in order: those of the lists, then the recent ones.
  std::vector<FragmentList> fragment_lists;
  std::vector<FragmentRecord> recent_fragments;
  std::vector<ColumnGroup> column_groups;

  // The ids below `next_row_id` that are in none of these sets are the live rows.
  std::vector<FileRef> deletion_files;
  std::string recent_deletions;  // a serialized RowSet

  std::vector<IndexRecord> indexes;

  int64_t erasures = 0;  // how many have begun; files from before one may not be committed after it
  int64_t erased_rows = 0;  // if just this many ids are not live, no index has a trace of them
  int64_t turn_us = 0;      // how long other writers should wait for the next commit of this one's

  // Every file it names itself, which leaves out the fragments of its lists.
  std::vector<FileRef> DirectFiles() const;
  std::vector<FragmentList> AllLists() const;  // whose records name the rest of its files

  // What its readers and writers must know. This follows from what the version holds, so a feature
  // goes when its last user does.
  FeatureSet Features() const;
};

Result<std::string> SerializeManifest(const Manifest& manifest);

// Where clean-up must keep a manifest's name taken, it leaves a stub, which has only the version
// and the commit id, and so requires no feature. Parsing a stub gives a manifest with no schema.
Result<std::string> SerializeStub(const Manifest& manifest);
inline bool IsStub(const Manifest& manifest) { return manifest.schema == nullptr; }

Result<Manifest> ParseManifest(std::string_view bytes, const std::string& source);

// A schema and fragment records, as parts of any record.
Status PutSchema(RecordWriter& record, const arrow::Schema& schema);
Result<std::shared_ptr<arrow::Schema>> GetSchema(const Record& record);
void PutFragments(RecordWriter& record, std::span<const FragmentRecord> fragments);
Result<std::vector<FragmentRecord>> GetFragments(const Record& record);

Result<FragmentList> WriteFragmentList(Store& store, std::span<const FragmentRecord> fragments);
Result<std::vector<FragmentRecord>> ReadFragmentList(const std::shared_ptr<Store>& store,
                                                     const FragmentList& list);

}  // namespace pilum
