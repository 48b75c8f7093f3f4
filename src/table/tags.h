// Names for versions. Each tag is one file, and changing it makes no version.
#pragma once

#include <cstdint>
#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "pilum/table_options.h"
#include "table/snapshot.h"

namespace pilum {

inline constexpr char kTagFolder[] = "tags";

// All three are atomic and durable.
Status CreateTag(const std::shared_ptr<Store>& store, const std::string& name, int64_t version);
Status MoveTag(const std::shared_ptr<Store>& store, const std::string& name, int64_t version);
Status DeleteTag(Store& store, const std::string& name);

// Sorted by name. Corrupt if one is damaged.
Result<std::vector<TagInfo>> ListTags(Store& store);

// The result shares the caches of `relative`, which may be null.
Result<SnapshotPtr> OpenTag(const std::shared_ptr<Store>& store, const std::string& name,
                            const SnapshotPtr& relative);

struct TaggedVersions {
  std::set<int64_t> certain;
  std::set<int64_t> all;  // while a tag is damaged, also those below the cut-off that it may name
};
Result<TaggedVersions> ReadTaggedVersions(Store& store);

// The stored form.
struct TagRecord {
  TagInfo tag;
  std::string write_id;  // random, so that a writer can tell its own record from an equal one
};
Result<std::string> SerializeTag(const TagRecord& record);
Result<TagRecord> ParseTag(std::string_view bytes, const std::string& source);

// InvalidInput if `name` is no name for a tag. The path has only lower-case letters, digits and a
// dash in its name, so every store takes it, and case and Unicode forms cannot be confused.
Result<std::string> TagPath(std::string_view name);

}  // namespace pilum
