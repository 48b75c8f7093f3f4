// Removes old versions and the files that no version needs.
#pragma once

#include <chrono>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "pilum/table_options.h"
#include "store/store.h"

namespace pilum {

// A file that no version has ever named may belong to a write at work, and is kept this long.
inline constexpr std::chrono::days kUncommittedGrace{7};

// Whether the file lies in one of Pilum's folders, and has a random name of Pilum's kind, as has
// every folder between the two. That leaves out manifests, cut-offs, pins and tags.
bool IsOwnFile(std::string_view path);

// Those files, committed or not.
Result<std::vector<ListedFile>> ListOwnFiles(Store& store);

// See Dataset::CleanupOldVersions. It makes no version, and is safe beside other writers and other
// clean-ups unless `delete_unverified` is set. Corrupt, with nothing removed, if a tag is damaged.
//
// `abandoned` is an earlier result of ListOwnFiles. Those of its files that no kept version names
// are deleted whatever their age. The caller must see to it that no write which made
// one of them can still commit.
Result<CleanupReport> CleanUp(const std::shared_ptr<Store>& store,
                              std::chrono::microseconds older_than, bool delete_unverified,
                              std::span<const ListedFile> abandoned = {});

}  // namespace pilum
