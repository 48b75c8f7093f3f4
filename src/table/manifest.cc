#include "table/manifest.h"

#include <arrow/buffer.h>
#include <arrow/io/memory.h>
#include <arrow/ipc/dictionary.h>
#include <arrow/ipc/reader.h>
#include <arrow/ipc/writer.h>
#include <arrow/type.h>

#include <algorithm>

#include "store/record_file.h"

namespace pilum {
namespace {

constexpr char kManifestKind[] = "manifest";
constexpr char kFragmentListKind[] = "fragment_list";
constexpr char kColumnGroupsFeature[] = "column_groups";
constexpr char kGrownTypesFeature[] = "grown_types";

// Values for each entry of the arrays `fragments`, `indexes` and `index_texts`.
constexpr size_t kFragmentNumbers = 5;
constexpr size_t kIndexNumbers = 3;
constexpr size_t kIndexTexts = 3;

// Timestamps and counters stay below this, so that sums and changes of unit cannot overflow.
constexpr int64_t kCounterLimit = int64_t{1} << 53;

Status Malformed(const Record& record, std::string_view what) {
  return Corrupt("'", record.source(), "' has malformed ", what);
}

Result<int64_t> GetCounter(const Record& record, std::string_view name,
                           int64_t limit = kCounterLimit) {
  ARROW_ASSIGN_OR_RAISE(const int64_t value, record.GetInt(name));
  if (value < 0 || value > limit) return Malformed(record, name);
  return value;
}

// Counters that are mostly at their default are stored only when they are not.
void PutUnless(int64_t usual, RecordWriter& record, std::string name, int64_t value) {
  if (value != usual) record.PutInt(std::move(name), value);
}

Status GetIfPresent(const Record& record, std::string_view name, int64_t& value) {
  return record.Has(name) ? GetCounter(record, name).Value(&value) : Status::OK();
}

void PutLists(RecordWriter& record, const std::string& name, std::span<const FragmentList> lists) {
  std::vector<int64_t> counts;
  std::vector<FileRef> files;
  for (const FragmentList& list : lists) {
    counts.push_back(list.count);
    files.push_back(list.file);
  }
  record.Put<int64_t>(name + "_counts", counts);
  PutFileRefs(record, name, files);
}

Result<std::vector<FragmentList>> GetLists(const Record& record, const std::string& name) {
  ARROW_ASSIGN_OR_RAISE(const auto counts, record.Get<int64_t>(name + "_counts"));
  ARROW_ASSIGN_OR_RAISE(std::vector<FileRef> files, GetFileRefs(record, name));
  if (counts.size() != files.size()) return Malformed(record, "fragment lists");
  std::vector<FragmentList> lists;
  for (size_t i = 0; i < files.size(); ++i) lists.push_back({std::move(files[i]), counts[i]});
  return lists;
}

void PutGroups(RecordWriter& record, std::span<const ColumnGroup> groups) {
  if (groups.empty()) return;
  std::vector<int64_t> sizes;
  std::vector<int32_t> field_ids;
  std::vector<FragmentList> lists;
  for (const ColumnGroup& group : groups) {
    sizes.insert(sizes.end(), {std::ssize(group.field_ids), std::ssize(group.lists)});
    field_ids.insert(field_ids.end(), group.field_ids.begin(), group.field_ids.end());
    lists.insert(lists.end(), group.lists.begin(), group.lists.end());
  }
  record.Put<int64_t>("groups", sizes);
  record.Put<int32_t>("group_field_ids", field_ids);
  PutLists(record, "group_list", lists);
}

Result<std::vector<ColumnGroup>> GetGroups(const Record& record) {
  std::vector<ColumnGroup> groups;
  if (!record.Requires(kColumnGroupsFeature)) return groups;
  ARROW_ASSIGN_OR_RAISE(const auto sizes, record.Get<int64_t>("groups"));
  ARROW_ASSIGN_OR_RAISE(const auto field_ids, record.Get<int32_t>("group_field_ids"));
  ARROW_ASSIGN_OR_RAISE(const std::vector<FragmentList> lists, GetLists(record, "group_list"));
  auto id = field_ids.begin();
  auto list = lists.begin();
  for (size_t i = 0; i + 1 < sizes.size(); i += 2) {
    if (sizes[i] <= 0 || sizes[i] > field_ids.end() - id || sizes[i + 1] <= 0 ||
        sizes[i + 1] > lists.end() - list) {
      return Malformed(record, "column groups");
    }
    groups.push_back({{id, id + sizes[i]}, {list, list + sizes[i + 1]}});
    id += sizes[i];
    list += sizes[i + 1];
  }
  return groups;
}

void PutIndexes(RecordWriter& record, std::span<const IndexRecord> indexes) {
  std::vector<int64_t> numbers;
  std::vector<std::string> texts;
  std::vector<FileRef> files;
  for (const IndexRecord& index : indexes) {
    numbers.insert(numbers.end(),
                   {static_cast<int64_t>(index.family), index.field_id, std::ssize(index.files)});
    texts.insert(texts.end(), {index.name, index.index_type, index.details});
    files.insert(files.end(), index.files.begin(), index.files.end());
  }
  record.Put<int64_t>("indexes", numbers);
  record.PutStrings("index_texts", texts);
  PutFileRefs(record, "index", files);
}

Result<std::vector<IndexRecord>> GetIndexes(const Record& record,
                                            const std::vector<int32_t>& field_ids) {
  ARROW_ASSIGN_OR_RAISE(auto numbers, record.Get<int64_t>("indexes"));
  ARROW_ASSIGN_OR_RAISE(const auto texts, record.GetStrings("index_texts"));
  ARROW_ASSIGN_OR_RAISE(const std::vector<FileRef> files, GetFileRefs(record, "index"));
  const size_t count = texts.size() / kIndexTexts;
  if (numbers.size() != count * kIndexNumbers) return Malformed(record, "indexes");
  std::vector<IndexRecord> indexes;
  auto file = files.begin();
  for (size_t i = 0; i < count; ++i, numbers = numbers.subspan(kIndexNumbers)) {
    const int64_t family = numbers[0];
    const auto field = std::find(field_ids.begin(), field_ids.end(), numbers[1]);
    const int64_t num_files = numbers[2];
    if (family < 0 || family > static_cast<int64_t>(IndexFamily::kLast) ||
        field == field_ids.end() || num_files < 0 || num_files > files.end() - file) {
      return Malformed(record, "indexes");
    }
    const std::string* text = &texts[i * kIndexTexts];
    indexes.push_back({text[0],
                       static_cast<IndexFamily>(family),
                       text[1],
                       *field,
                       std::vector(file, file + num_files),
                       text[2],
                       {}});
    file += num_files;
  }
  return indexes;
}

void PutIndexFeatures(RecordWriter& record, std::span<const IndexRecord> indexes) {
  std::vector<int64_t> owners;
  std::vector<std::string> features;
  for (int64_t i = 0; i < std::ssize(indexes); ++i) {
    features.insert(features.end(), indexes[i].features.begin(), indexes[i].features.end());
    owners.resize(features.size(), i);
  }
  if (features.empty()) return;
  record.PutStrings("index_features", features);
  record.Put<int64_t>("index_feature_owners", owners);
}

Status GetIndexFeatures(const Record& record, std::span<IndexRecord> indexes) {
  if (!record.Has("index_features")) return Status::OK();
  ARROW_ASSIGN_OR_RAISE(const auto features, record.GetStrings("index_features"));
  ARROW_ASSIGN_OR_RAISE(const auto owners, record.Get<int64_t>("index_feature_owners"));
  if (owners.size() != features.size()) return Malformed(record, "index features");
  for (size_t i = 0; i < features.size(); ++i) {
    if (owners[i] < 0 || owners[i] >= std::ssize(indexes) || !record.Requires(features[i])) {
      return Malformed(record, "index features");
    }
    indexes[owners[i]].features.insert(features[i]);
  }
  return Status::OK();
}

Status GetColumns(const Record& record, Manifest& manifest) {
  ARROW_ASSIGN_OR_RAISE(manifest.schema, GetSchema(record));
  ARROW_ASSIGN_OR_RAISE(const auto field_ids, record.Get<int32_t>("field_ids"));
  if (manifest.schema->num_fields() != std::ssize(field_ids)) return Malformed(record, "columns");
  manifest.field_ids.assign(field_ids.begin(), field_ids.end());
  if (record.Requires(kGrownTypesFeature)) {
    ARROW_ASSIGN_OR_RAISE(const auto grown, record.Get<int32_t>("grown_field_ids"));
    manifest.grown_field_ids.assign(grown.begin(), grown.end());
  }
  return GetCounter(record, "next_field_id", INT32_MAX).Value(&manifest.next_field_id);
}

RecordWriter StubRecord(const Manifest& manifest) {
  RecordWriter record(kManifestKind);
  record.PutInt("version", manifest.version);
  record.PutString("commit_id", manifest.commit_id);
  return record;
}

}  // namespace

Status PutSchema(RecordWriter& record, const arrow::Schema& schema) {
  ARROW_ASSIGN_OR_RAISE(const auto bytes, arrow::ipc::SerializeSchema(schema));
  record.PutString("schema", std::string_view(*bytes));
  return Status::OK();
}

Result<std::shared_ptr<arrow::Schema>> GetSchema(const Record& record) {
  ARROW_ASSIGN_OR_RAISE(std::string bytes, record.GetString("schema"));
  arrow::io::BufferReader in(arrow::Buffer::FromString(std::move(bytes)));
  arrow::ipc::DictionaryMemo dictionaries;
  Result<std::shared_ptr<arrow::Schema>> schema = arrow::ipc::ReadSchema(&in, &dictionaries);
  if (!schema.ok()) return Malformed(record, "columns");
  return schema;
}

void PutFragments(RecordWriter& record, std::span<const FragmentRecord> fragments) {
  std::vector<int64_t> numbers;
  std::vector<FileRef> files;
  for (const FragmentRecord& f : fragments) {
    numbers.insert(numbers.end(), {f.id, f.first_row_id, f.end_row_id, f.num_rows, f.layout_size});
    files.push_back(f.file);
  }
  record.Put<int64_t>("fragments", numbers);
  PutFileRefs(record, "fragment", files);
}

Result<std::vector<FragmentRecord>> GetFragments(const Record& record) {
  ARROW_ASSIGN_OR_RAISE(auto numbers, record.Get<int64_t>("fragments"));
  ARROW_ASSIGN_OR_RAISE(std::vector<FileRef> files, GetFileRefs(record, "fragment"));
  if (numbers.size() != files.size() * kFragmentNumbers) return Malformed(record, "fragments");
  std::vector<FragmentRecord> fragments;
  for (FileRef& file : files) {
    FragmentRecord f{numbers[0], numbers[1], numbers[2], numbers[3], numbers[4], std::move(file)};
    if (f.first_row_id < 0 || f.end_row_id <= f.first_row_id || f.end_row_id > kRowIdLimit ||
        f.num_rows <= 0 || f.num_rows > f.end_row_id - f.first_row_id || f.layout_size <= 0) {
      return Malformed(record, "fragments");
    }
    fragments.push_back(std::move(f));
    numbers = numbers.subspan(kFragmentNumbers);
  }
  return fragments;
}

std::vector<FileRef> Manifest::DirectFiles() const {
  std::vector<FileRef> files = deletion_files;
  for (const FragmentList& list : AllLists()) files.push_back(list.file);
  for (const FragmentRecord& fragment : recent_fragments) files.push_back(fragment.file);
  for (const IndexRecord& index : indexes) {
    files.insert(files.end(), index.files.begin(), index.files.end());
  }
  return files;
}

std::vector<FragmentList> Manifest::AllLists() const {
  std::vector<FragmentList> lists = fragment_lists;
  for (const ColumnGroup& group : column_groups) {
    lists.insert(lists.end(), group.lists.begin(), group.lists.end());
  }
  return lists;
}

FeatureSet Manifest::Features() const {
  FeatureSet features;
  if (!grown_field_ids.empty()) features.insert(kGrownTypesFeature);
  if (!column_groups.empty()) features.insert(kColumnGroupsFeature);
  for (const IndexRecord& index : indexes) {
    features.insert(index.features.begin(), index.features.end());
  }
  return features;
}

Result<std::string> SerializeStub(const Manifest& manifest) {
  return StubRecord(manifest).Serialize();
}

Result<std::string> SerializeManifest(const Manifest& manifest) {
  RecordWriter record = StubRecord(manifest);
  record.PutString("epoch", manifest.epoch);
  record.PutInt("timestamp_us", manifest.timestamp_us);
  record.PutString("operation", manifest.operation);
  ARROW_RETURN_NOT_OK(PutSchema(record, *manifest.schema));
  record.Put<int32_t>("field_ids", manifest.field_ids);
  record.PutInt("next_field_id", manifest.next_field_id);
  record.PutInt("next_row_id", manifest.next_row_id);
  record.PutInt("next_fragment_id", manifest.next_fragment_id);
  PutLists(record, "list", manifest.fragment_lists);
  PutFragments(record, manifest.recent_fragments);
  PutFileRefs(record, "deletion", manifest.deletion_files);
  record.PutString("deletions", manifest.recent_deletions);
  PutIndexes(record, manifest.indexes);
  PutIndexFeatures(record, manifest.indexes);
  if (!manifest.grown_field_ids.empty())
    record.Put<int32_t>("grown_field_ids", manifest.grown_field_ids);
  PutGroups(record, manifest.column_groups);
  PutUnless(-1, record, "searched_field_id", manifest.searched_field_id);
  PutUnless(0, record, "erasures", manifest.erasures);
  PutUnless(0, record, "erased_rows", manifest.erased_rows);
  PutUnless(0, record, "turn_us", manifest.turn_us);
  record.Require(manifest.Features());
  return record.Serialize();
}

Result<Manifest> ParseManifest(std::string_view bytes, const std::string& source) {
  ARROW_ASSIGN_OR_RAISE(const Record record, Record::Parse(bytes, kManifestKind, source));
  Manifest m;
  ARROW_ASSIGN_OR_RAISE(m.version, GetCounter(record, "version"));
  ARROW_ASSIGN_OR_RAISE(m.commit_id, record.GetString("commit_id"));
  if (!record.Has("schema")) return m;
  ARROW_ASSIGN_OR_RAISE(m.epoch, record.GetString("epoch"));
  ARROW_ASSIGN_OR_RAISE(m.timestamp_us, GetCounter(record, "timestamp_us"));
  ARROW_ASSIGN_OR_RAISE(m.operation, record.GetString("operation"));
  ARROW_RETURN_NOT_OK(GetColumns(record, m));
  ARROW_ASSIGN_OR_RAISE(m.next_row_id, GetCounter(record, "next_row_id", kRowIdLimit));
  ARROW_ASSIGN_OR_RAISE(m.next_fragment_id, GetCounter(record, "next_fragment_id"));
  ARROW_ASSIGN_OR_RAISE(m.fragment_lists, GetLists(record, "list"));
  ARROW_ASSIGN_OR_RAISE(m.recent_fragments, GetFragments(record));
  ARROW_ASSIGN_OR_RAISE(m.deletion_files, GetFileRefs(record, "deletion"));
  ARROW_ASSIGN_OR_RAISE(m.recent_deletions, record.GetString("deletions"));
  ARROW_ASSIGN_OR_RAISE(m.indexes, GetIndexes(record, m.field_ids));
  ARROW_RETURN_NOT_OK(GetIndexFeatures(record, m.indexes));
  ARROW_ASSIGN_OR_RAISE(m.column_groups, GetGroups(record));
  ARROW_RETURN_NOT_OK(GetIfPresent(record, "searched_field_id", m.searched_field_id));
  ARROW_RETURN_NOT_OK(GetIfPresent(record, "erasures", m.erasures));
  ARROW_RETURN_NOT_OK(GetIfPresent(record, "erased_rows", m.erased_rows));
  ARROW_RETURN_NOT_OK(GetIfPresent(record, "turn_us", m.turn_us));
  return m;
}

Result<FragmentList> WriteFragmentList(Store& store, std::span<const FragmentRecord> fragments) {
  RecordWriter record(kFragmentListKind);
  PutFragments(record, fragments);
  ARROW_ASSIGN_OR_RAISE(FileRef file, record.Write(store, NewFilePath(kListFolder)));
  return FragmentList{std::move(file), std::ssize(fragments)};
}

Result<std::vector<FragmentRecord>> ReadFragmentList(const std::shared_ptr<Store>& store,
                                                     const FragmentList& list) {
  ARROW_ASSIGN_OR_RAISE(const Record record, Record::Read(store, list.file, kFragmentListKind));
  ARROW_ASSIGN_OR_RAISE(std::vector<FragmentRecord> fragments, GetFragments(record));
  if (std::ssize(fragments) != list.count) return Malformed(record, "fragments");
  return fragments;
}

}  // namespace pilum
