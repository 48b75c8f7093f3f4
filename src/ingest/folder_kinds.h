// Folders in which another program says which files count.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ingest/file_tree.h"

namespace pilum {

// Refuses a folder that belongs to a table format such as Delta Lake. Its files also hold deleted
// and replaced rows, and only the format's own log tells them apart.
Status CheckNotManagedTable(FileTree& tree, const std::string& folder);

// The data files, in order, of a folder from Hugging Face's save_to_disk; nothing for any other.
Result<std::optional<std::vector<std::string>>> HuggingFaceFiles(FileTree& tree,
                                                                 const std::string& folder);

// The same for the folders of the splits of a DatasetDict.
Result<std::optional<std::vector<std::string>>> HuggingFaceSplits(FileTree& tree,
                                                                  const std::string& folder);

// Whether `name` is what Hugging Face keeps of a `map` or `filter` beside a dataset's own files.
Result<bool> IsHuggingFaceCache(FileTree& tree, const std::string& folder, const std::string& name);

}  // namespace pilum
