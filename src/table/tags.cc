#include "table/tags.h"

#include <arrow/util/utf8.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "base/hash.h"
#include "base/interrupt.h"
#include "base/parallel.h"
#include "base/text.h"
#include "store/durable.h"
#include "store/record_file.h"
#include "table/pins.h"
#include "table/version_files.h"
#include "table/versions.h"

namespace pilum {
namespace {

constexpr char kTagKind[] = "tag";
constexpr size_t kMaxTagBytes = 255;
constexpr size_t kMaxTagStem = 32;  // characters of the name that its file's name shows
constexpr std::string_view kTagExtension = ".arrow";

bool IsStemCharacter(char c) { return (c >= 'a' && c <= 'z') || (c >= '0' && c <= '9'); }

bool IsTagName(std::string_view name) {
  if (name.empty() || name.size() > kMaxTagBytes) return false;
  if (name.starts_with('.') || name.ends_with('.') || name.find("..") != name.npos) return false;
  arrow::util::InitializeUTF8();
  return arrow::util::ValidateUTF8(name) && std::ranges::all_of(ToLower(name), [](char c) {
           const bool is_ascii = static_cast<uint8_t>(c) < 0x80;
           return !is_ascii || IsStemCharacter(c) || c == '.' || c == '-' || c == '_';
         });
}

// Whether TagPath could have given it, as against a temporary file or a stranger's.
bool IsTagPath(std::string_view path) {
  if (!path.ends_with(kTagExtension)) return false;
  path.remove_suffix(kTagExtension.size());
  path.remove_prefix(path.find('/') + 1);
  const size_t dash = path.find('-');
  return dash <= kMaxTagStem && std::ranges::all_of(path.substr(0, dash), IsStemCharacter) &&
         path.size() - (dash + 1) == HexDigest(0).size() &&
         path.find_first_not_of("0123456789abcdef", dash + 1) == path.npos;
}

Result<TagRecord> ReadTagFile(Store& store, const std::string& path) {
  ARROW_ASSIGN_OR_RAISE(const std::string bytes, store.ReadAll(path));
  Result<TagRecord> record = ParseTag(bytes, store.Describe(path));
  if (record.ok() && TagPath(record->tag.name).ValueOr("") != path) {
    record = Corrupt("'", store.Describe(path), "' is the file of tag '", record->tag.name, "'");
  }
  if (KindOf(record.status()) != ErrorKind::kCorrupt) return record;
  return Corrupt(record.status().message(), ": update or delete the tag that it is named after");
}

Result<TagRecord> ReadTag(Store& store, const std::string& name) {
  ARROW_ASSIGN_OR_RAISE(const std::string path, TagPath(name));
  Result<TagRecord> record = ReadTagFile(store, path);
  if (record.ok() ? record->tag.name == name : KindOf(record.status()) != ErrorKind::kNotFound) {
    return record;
  }
  return NotFound("'", store.uri(), "' has no tag '", name, "'");
}

// A damaged tag exists too, so that it can be mended.
Status CheckTagExists(Store& store, const std::string& name) {
  const Status read = ReadTag(store, name).status();
  return KindOf(read) == ErrorKind::kCorrupt ? Status::OK() : read;
}

struct StoredTags {
  std::vector<TagInfo> sound;
  Status damage;  // of one of the others
};

Result<StoredTags> ReadAllTags(Store& store) {
  ARROW_ASSIGN_OR_RAISE(std::vector<ListedFile> files, store.List(kTagFolder));
  std::erase_if(files, [](const ListedFile& file) { return !IsTagPath(file.path); });
  std::vector<Result<TagRecord>> records(files.size());
  ARROW_RETURN_NOT_OK(ParallelRequests(store.requests_at_once(), std::ssize(files), [&](int64_t i) {
    records[i] = ReadTagFile(store, files[i].path);
    return IsLost(records[i].status()) ? Status::OK() : records[i].status();
  }));
  StoredTags tags;
  for (Result<TagRecord>& record : records) {
    if (record.ok()) tags.sound.push_back(std::move(record->tag));
    if (KindOf(record.status()) == ErrorKind::kCorrupt) tags.damage = record.status();
  }
  return tags;
}

Status TagChangeUnknown(const Store& store, const std::string& name, const Status& cause) {
  return CommitUnknown("tag '", name, "' of '", store.uri(),
                       "' may or may not have been changed: ", cause.message());
}

Status TagExists(const Store& store, const std::string& name) {
  return InvalidInput("'", store.uri(), "' already has a tag '", name, "': update it to move it");
}

enum class TagWrite { kCreate, kReplace };

Status PublishTag(Store& store, const TagInfo& tag, TagWrite how) {
  ARROW_ASSIGN_OR_RAISE(const std::string path, TagPath(tag.name));
  const TagRecord record{tag, RandomName()};
  ARROW_ASSIGN_OR_RAISE(const std::string bytes, SerializeTag(record));
  Status written;
  bool is_taken = false;
  if (how == TagWrite::kCreate) {
    const Result<bool> created = store.CreateIfAbsent(path, bytes);
    written = created.status();
    is_taken = created.ok() && !*created;
  } else {
    written = store.Replace(path, bytes, Durability::kSynced);
  }
  if (written.ok() && !is_taken) return Status::OK();

  // Even "taken" may be the work of a request of ours whose reply was lost.
  const Result<TagRecord> stored = ReadTagFile(store, path);
  if (stored.ok() && stored->write_id == record.write_id) return Status::OK();
  if (!stored.ok() && !IsLost(stored.status())) {
    return TagChangeUnknown(store, tag.name, stored.status());
  }
  if (is_taken) return TagExists(store, tag.name);
  const bool may_yet_land =
      how == TagWrite::kCreate ? KindOf(written) == ErrorKind::kCommitUnknown : !store.can_map();
  return may_yet_land ? TagChangeUnknown(store, tag.name, written) : written;
}

Status WriteTag(const std::shared_ptr<Store>& store, const TagInfo& tag, TagWrite how) {
  ARROW_ASSIGN_OR_RAISE(SnapshotPtr version, OpenVersion(store, tag.version, nullptr));
  Pin pin(std::move(version));
  ARROW_RETURN_NOT_OK(pin.Take());
  ARROW_RETURN_NOT_OK(CheckInterruptNow());
  ARROW_RETURN_NOT_OK(pin.CheckHeld());
  Status published = PublishTag(*store, tag, how);
  pin.KeepIfUnknown(published);
  return published;
}

}  // namespace

Result<std::string> TagPath(std::string_view name) {
  if (!IsTagName(name)) {
    const std::string shown = name.size() > kMaxTagBytes ? "longer" : Concat("'", name, "'");
    return InvalidInput("a tag's name must be 1 to ", kMaxTagBytes, " bytes of letters, digits, ",
                        "'-', '_' and single dots between them, not ", shown);
  }
  std::string stem = ToLower(name);
  std::erase_if(stem, [](char c) { return !IsStemCharacter(c); });
  return Concat(kTagFolder, "/", stem.substr(0, kMaxTagStem), "-",
                HexDigest(HashBytes(0, AsBytes(name))), kTagExtension);
}

Result<std::string> SerializeTag(const TagRecord& record) {
  RecordWriter writer = VersionRecord(kTagKind, record.tag.version);
  writer.PutString("name", record.tag.name);
  writer.PutString("write_id", record.write_id);
  return writer.Serialize();
}

Result<TagRecord> ParseTag(std::string_view bytes, const std::string& source) {
  ARROW_ASSIGN_OR_RAISE(const Record stored, Record::Parse(bytes, kTagKind, source));
  TagRecord record;
  ARROW_ASSIGN_OR_RAISE(record.tag.name, stored.GetString("name"));
  ARROW_ASSIGN_OR_RAISE(record.tag.version, stored.GetInt("version"));
  ARROW_ASSIGN_OR_RAISE(record.write_id, stored.GetString("write_id"));
  if (!IsTagName(record.tag.name) || record.tag.version < 1) {
    return Corrupt("'", source, "' is a malformed tag");
  }
  return record;
}

Status CreateTag(const std::shared_ptr<Store>& store, const std::string& name, int64_t version) {
  const Status exists = CheckTagExists(*store, name);
  if (exists.ok()) return TagExists(*store, name);
  if (KindOf(exists) != ErrorKind::kNotFound) return exists;
  return WriteTag(store, {name, version}, TagWrite::kCreate);
}

Status MoveTag(const std::shared_ptr<Store>& store, const std::string& name, int64_t version) {
  ARROW_RETURN_NOT_OK(CheckTagExists(*store, name));
  return WriteTag(store, {name, version}, TagWrite::kReplace);
}

Status DeleteTag(Store& store, const std::string& name) {
  ARROW_RETURN_NOT_OK(CheckTagExists(store, name));
  ARROW_ASSIGN_OR_RAISE(const std::string path, TagPath(name));
  Status deleted = DeleteDurably(store, path);
  if (deleted.ok()) return deleted;
  const Result<bool> found = store.Exists(path);
  if (!found.ok()) return TagChangeUnknown(store, name, deleted);
  return *found ? deleted : Status::OK();
}

Result<std::vector<TagInfo>> ListTags(Store& store) {
  ARROW_ASSIGN_OR_RAISE(StoredTags tags, ReadAllTags(store));
  ARROW_RETURN_NOT_OK(tags.damage);
  std::ranges::sort(tags.sound, {}, &TagInfo::name);
  return std::move(tags.sound);
}

Result<SnapshotPtr> OpenTag(const std::shared_ptr<Store>& store, const std::string& name,
                            const SnapshotPtr& relative) {
  Result<SnapshotPtr> opened;
  // The tag may move, and its former version be removed, between the two reads.
  for (std::optional<std::string> tried;;) {
    const Result<TagRecord> record = ReadTag(*store, name);
    if (KindOf(record.status()) == ErrorKind::kNotFound) {
      ARROW_ASSIGN_OR_RAISE(const int64_t latest, FindLatestVersion(*store, 0));
      if (latest == 0) return NoDataset(*store);
    }
    ARROW_RETURN_NOT_OK(record);
    if (std::exchange(tried, record->write_id) == record->write_id) return opened;
    opened = OpenVersion(store, record->tag.version, relative);
    if (KindOf(opened.status()) != ErrorKind::kNotFound) return opened;
  }
}

Result<TaggedVersions> ReadTaggedVersions(Store& store) {
  ARROW_ASSIGN_OR_RAISE(const StoredTags tags, ReadAllTags(store));
  TaggedVersions versions;
  for (const TagInfo& tag : tags.sound) versions.certain.insert(tag.version);
  versions.all = versions.certain;
  if (tags.damage.ok()) return versions;
  ARROW_ASSIGN_OR_RAISE(const auto exemptions, ListExemptions(store));
  for (const auto& [path, version] : exemptions) versions.all.insert(version);
  return versions;
}

}  // namespace pilum
