#include "ingest/folder_kinds.h"

#include <arrow/buffer.h>
#include <arrow/filesystem/filesystem.h>

#include <algorithm>

#include "ingest/json_text.h"
#include "ingest/text.h"

namespace pilum {
namespace {

constexpr int64_t kMaxListingBytes = int64_t{16} << 20;

// A table is known by a folder, and if that name is an everyday word, by a file in it.
struct TableMark {
  std::string_view table;
  std::string_view folder;
  std::string_view file_holds;
};

constexpr TableMark kTableMarks[] = {{"Delta Lake table", "_delta_log"},
                                     {"Hudi table", ".hoodie"},
                                     {"Lance dataset", "_versions", ".manifest"},
                                     {"Spark stream's output", "_spark_metadata"},
                                     {"Iceberg table", "metadata", ".metadata.json"},
                                     {"Paimon table", "snapshot", "snapshot-"},
                                     {"Pilum dataset", "manifests", "0000000"}};

Result<bool> HoldsFile(FileTree& tree, const std::string& folder, std::string_view part) {
  ARROW_ASSIGN_OR_RAISE(const auto* entries, tree.List(folder));
  return std::any_of(entries->begin(), entries->end(), [&](const FolderEntry& entry) {
    return entry.name.find(part) != std::string::npos;
  });
}

// The strings of the list `key` in a JSON file, or of `inner_key` in each of its objects.
Result<std::optional<std::vector<std::string>>> ListedNames(FileTree& tree,
                                                            const std::string& folder,
                                                            const std::string& name,
                                                            std::string_view key,
                                                            std::string_view inner_key) {
  ARROW_ASSIGN_OR_RAISE(const auto type, tree.TypeOf(JoinPath(folder, name)));
  if (type != arrow::fs::FileType::File) return std::nullopt;
  const InputFile file = tree.File(JoinPath(folder, name));
  const auto read = [&]() -> Result<std::optional<std::vector<std::string>>> {
    ARROW_ASSIGN_OR_RAISE(const FilePtr opened, file.open());
    ARROW_ASSIGN_OR_RAISE(const auto bytes, opened->Read(kMaxListingBytes));
    const std::string_view text = Trim(std::string_view(*bytes));
    if (text.find(Concat('"', key, '"')) == std::string_view::npos) return std::nullopt;
    ARROW_ASSIGN_OR_RAISE(const auto members, JsonParts(text));
    if (FindJsonMember(members, "_indices_data_files").find('{') != std::string_view::npos) {
      return InvalidInput("the dataset selects its rows through a file of indices; save it again ",
                          "after flatten_indices()");
    }
    ARROW_ASSIGN_OR_RAISE(const auto items, JsonParts(FindJsonMember(members, key)));
    std::vector<std::string> names;
    for (JsonPart item : items) {
      if (!inner_key.empty()) {
        ARROW_ASSIGN_OR_RAISE(const auto inner, JsonParts(item.value));
        item.value = FindJsonMember(inner, inner_key);
      }
      ARROW_ASSIGN_OR_RAISE(names.emplace_back(), JsonString(item.value));
      if (names.back().find('/') != std::string::npos || names.back().starts_with('.')) {
        return InvalidInput(Quoted(names.back()), " is not a name in the folder");
      }
    }
    return names;
  };
  return file.Blame(read());
}

}  // namespace

Status CheckNotManagedTable(FileTree& tree, const std::string& folder) {
  const auto refuse = [&](std::string_view table) {
    return InvalidInput(tree.Describe(folder.empty() ? "." : folder), ": this is a ", table,
                        ", whose files also hold rows that no longer count; open it with its own ",
                        "library, and pass the Arrow table or stream that it gives");
  };
  ARROW_ASSIGN_OR_RAISE(const auto* entries, tree.List(folder));
  for (const FolderEntry& entry : *entries) {
    if (entry.type != arrow::fs::FileType::Directory) continue;
    if (entry.name.starts_with("delta_00000") || entry.name.starts_with("delete_delta_")) {
      return refuse("transactional Hive table");
    }
    for (const TableMark& mark : kTableMarks) {
      if (entry.name != mark.folder) continue;
      if (mark.file_holds.empty()) return refuse(mark.table);
      ARROW_ASSIGN_OR_RAISE(const bool marked,
                            HoldsFile(tree, JoinPath(folder, entry.name), mark.file_holds));
      if (marked) return refuse(mark.table);
    }
  }
  return Status::OK();
}

Result<std::optional<std::vector<std::string>>> HuggingFaceFiles(FileTree& tree,
                                                                 const std::string& folder) {
  return ListedNames(tree, folder, "state.json", "_data_files", "filename");
}

Result<std::optional<std::vector<std::string>>> HuggingFaceSplits(FileTree& tree,
                                                                  const std::string& folder) {
  return ListedNames(tree, folder, "dataset_dict.json", "splits", "");
}

Result<bool> IsHuggingFaceCache(FileTree& tree, const std::string& folder,
                                const std::string& name) {
  if (!name.starts_with("cache-") || !name.ends_with(".arrow")) return false;
  ARROW_ASSIGN_OR_RAISE(const bool saved, HoldsFile(tree, folder, "state.json"));
  return saved ? true : HoldsFile(tree, folder, "dataset_info.json");
}

}  // namespace pilum
