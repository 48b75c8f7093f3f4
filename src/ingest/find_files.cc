#include "ingest/find_files.h"

#include <arrow/buffer.h>
#include <arrow/dataset/partition.h>
#include <arrow/filesystem/filesystem.h>
#include <fnmatch.h>

#include <algorithm>
#include <filesystem>
#include <set>
#include <span>
#include <string_view>

#include "ingest/file_formats.h"
#include "ingest/file_tree.h"
#include "ingest/folder_kinds.h"
#include "ingest/text.h"

namespace pilum {
namespace {

using arrow::fs::FileType;

constexpr int kMaxFolderDepth = 32;  // links can form a loop

bool IsPattern(const std::string& text) { return text.find_first_of("*?[") != std::string::npos; }

// Hidden files, and what writers keep for themselves, such as _SUCCESS and Excel's ~$ locks.
bool IsHidden(const std::string& name) {
  return name.starts_with('.') || name.starts_with("~$") ||
         (name.starts_with('_') && name.find('=') == std::string::npos);
}

std::string ParentOf(const std::string& path) { return std::filesystem::path(path).parent_path(); }
std::string NameOf(const std::string& path) { return std::filesystem::path(path).filename(); }

// Collects the files of the paths that lie in one tree.
class FileFinder {
 public:
  FileFinder(FileTree tree, std::string wanted, std::vector<InputFile>& files,
             std::vector<std::string>& skipped)
      : tree_(std::move(tree)), wanted_(std::move(wanted)), files_(files), skipped_(skipped) {}

  // One file that is named `alone` is read wherever it lies.
  Status Add(std::string path, bool alone) {
    while (path.size() > 1 && path.ends_with('/')) path.pop_back();
    if (path.empty()) return NotFound("a path is empty");
    const size_t first = files_.size();
    seen_.clear();
    root_ = path;
    ARROW_ASSIGN_OR_RAISE(const FileType type, tree_.TypeOf(path));
    if (type == FileType::Directory) {
      ARROW_RETURN_NOT_OK(AddFolder(path, 0));
    } else if (type != FileType::NotFound) {
      if (!alone) ARROW_RETURN_NOT_OK(CheckFolderAndAbove(ParentOf(path)));
      ARROW_RETURN_NOT_OK(AddFile(path, type, Found::kNamed));
    } else if (IsPattern(path)) {
      ARROW_RETURN_NOT_OK(AddPattern(path));
    } else {
      return AddPartOfFile(path);
    }
    if (files_.size() > first) return Status::OK();
    return NotFound(tree_.Describe(path), ": no file there has a format to import");
  }

 private:
  enum class Found { kNamed, kMatched, kInFolder };

  void Skip(const std::string& path, std::string_view reason) {
    if (seen_.insert(path).second) skipped_.push_back(Concat(tree_.Describe(path), ": ", reason));
  }

  // A table's files may lie below its top, in partitions or in a folder named data.
  Status CheckFolderAndAbove(const std::string& folder) {
    // Files can be read from a folder that may not be listed.
    if (!checked_.insert(folder).second || !tree_.List(folder).ok()) return Status::OK();
    ARROW_RETURN_NOT_OK(CheckNotManagedTable(tree_, folder));
    const std::string name = NameOf(folder);
    const bool inner = name == "data" || name.find('=') != std::string::npos;
    const bool below_root = folder.size() > root_.size();
    return inner || below_root ? CheckFolderAndAbove(ParentOf(folder)) : Status::OK();
  }

  // Such as book.xlsx/Sheet2.
  Status AddPartOfFile(const std::string& path) {
    for (std::string file = ParentOf(path); file != ParentOf(file); file = ParentOf(file)) {
      ARROW_ASSIGN_OR_RAISE(const FileType type, tree_.TypeOf(file));
      if (type == FileType::Directory) break;
      if (type == FileType::NotFound) continue;
      root_ = file;
      ARROW_RETURN_NOT_OK(AddFile(file, type, Found::kNamed));
      if (!IsReadByLibrary(files_.back().format) && files_.back().format != "postgres") break;
      files_.back().part = path.substr(file.size() + 1);
      return Status::OK();
    }
    return NotFound(tree_.Describe(path), ": no such file or folder");
  }

  Status AddPattern(const std::string& path) {
    root_.clear();
    std::vector<std::string> pattern;
    for (const std::string part : std::filesystem::path(path)) {
      if (pattern.empty() && !IsPattern(part)) {
        root_ = JoinPath(root_, part);
      } else {
        pattern.push_back(part);
      }
    }
    ARROW_ASSIGN_OR_RAISE(const FileType type, tree_.TypeOf(root_));
    return AddMatches(root_, type, pattern, 0);
  }

  // Adds what `pattern`, a list of names, matches below `base`. "**" is any number of folders.
  Status AddMatches(const std::string& base, FileType type, std::span<const std::string> pattern,
                    int depth) {
    if (type != FileType::Directory) {
      if (!pattern.empty()) return Status::OK();
      ARROW_RETURN_NOT_OK(CheckFolderAndAbove(ParentOf(base)));
      return AddFile(base, type, Found::kMatched);
    }
    const bool any_depth = !pattern.empty() && pattern[0] == "**";
    if (pattern.empty() || (any_depth && pattern.size() == 1)) return AddFolder(base, depth);
    ARROW_ASSIGN_OR_RAISE(const auto* entries, Enter(base, depth));
    const auto rest = pattern.subspan(1);
    if (any_depth) ARROW_RETURN_NOT_OK(AddMatches(base, type, rest, depth));
    for (const FolderEntry& entry : *entries) {
      if (fnmatch(pattern[0].c_str(), entry.name.c_str(), 0) != 0) continue;
      const std::string path = JoinPath(base, entry.name);
      if (IsHidden(entry.name) && !IsHidden(pattern[0])) {
        Skip(path, "hidden by its name");
      } else {
        ARROW_RETURN_NOT_OK(AddMatches(path, entry.type, any_depth ? pattern : rest, depth + 1));
      }
    }
    return Status::OK();
  }

  Result<const std::vector<FolderEntry>*> Enter(const std::string& folder, int depth) {
    if (depth > kMaxFolderDepth) {
      return InvalidInput(tree_.Describe(folder), ": folders nest too deeply");
    }
    return tree_.List(folder);
  }

  Status AddFolder(const std::string& folder, int depth) {
    ARROW_ASSIGN_OR_RAISE(const auto* entries, Enter(folder, depth));
    ARROW_RETURN_NOT_OK(CheckFolderAndAbove(folder));
    const auto has = [&](std::string_view name) {
      return std::any_of(entries->begin(), entries->end(),
                         [&](const FolderEntry& entry) { return entry.name == name; });
    };
    bool listed = false;
    if (has("state.json") || has("dataset_dict.json")) {
      ARROW_ASSIGN_OR_RAISE(listed, AddHuggingFace(folder, depth));
    }
    for (const FolderEntry& entry : *entries) {
      const std::string path = JoinPath(folder, entry.name);
      if (listed || IsHidden(entry.name)) {
        Skip(path, listed ? "not among the saved dataset's data files" : "hidden by its name");
      } else if (entry.type == FileType::Directory) {
        ARROW_RETURN_NOT_OK(AddFolder(path, depth + 1));
      } else {
        ARROW_RETURN_NOT_OK(AddFile(path, entry.type, Found::kInFolder));
      }
    }
    return Status::OK();
  }

  // False if the folder is not one of Hugging Face's after all.
  Result<bool> AddHuggingFace(const std::string& folder, int depth) {
    ARROW_ASSIGN_OR_RAISE(const auto names, HuggingFaceFiles(tree_, folder));
    ARROW_ASSIGN_OR_RAISE(const auto splits, HuggingFaceSplits(tree_, folder));
    for (const std::string& name : names.value_or(std::vector<std::string>())) {
      ARROW_ASSIGN_OR_RAISE(const FileType type, tree_.TypeOf(JoinPath(folder, name)));
      ARROW_RETURN_NOT_OK(AddFile(JoinPath(folder, name), type, Found::kNamed));
    }
    const std::vector<std::string> split_names = splits.value_or(std::vector<std::string>());
    for (const std::string& split : split_names) {
      const size_t first = files_.size();
      ARROW_RETURN_NOT_OK(AddFolder(JoinPath(folder, split), depth + 1));
      seen_.insert(JoinPath(folder, split));
      for (size_t i = first; i < files_.size() && split_names.size() > 1; ++i) {
        files_[i].keys.emplace_back("split", split);
      }
    }
    return names || splits;
  }

  // By extension, else by the first bytes, since Hive and Trino write files with no extension.
  static Result<std::string> FormatOf(const InputFile& file) {
    std::string format = FormatNamed(ExtensionOf(file.path));
    if (!format.empty() && format != "word2vec") return format;
    ARROW_ASSIGN_OR_RAISE(const FilePtr opened, file.open());
    ARROW_ASSIGN_OR_RAISE(const auto bytes, opened->Read(6));
    const std::string marked = FormatOfFirstBytes(std::string_view(*bytes));
    return marked.empty() ? format : marked;
  }

  // In a folder, the option `format` picks files; those whose names say nothing else count too.
  bool IsWanted(const InputFile& file, const std::string& format) const {
    const std::string name = ToLower(NameOf(file.path));
    const std::string extension = ExtensionOf(name);
    const bool is_text = IsAmong(wanted_, "csv tsv json jsonl words postgres");
    return FamilyOf(format) == FamilyOf(wanted_) || (extension == "txt" && is_text) ||
           (format.empty() && (extension.empty() || name.find('.' + wanted_) != std::string::npos));
  }

  Status AddFile(const std::string& path, FileType type, Found found) {
    InputFile file = tree_.File(path);
    ARROW_ASSIGN_OR_RAISE(
        const bool cache,
        found == Found::kNamed ? false : IsHuggingFaceCache(tree_, ParentOf(path), NameOf(path)));
    const bool forced = !wanted_.empty() && found != Found::kInFolder;
    if (cache || (found != Found::kNamed && !forced && IsSidecar(NameOf(path)))) {
      Skip(path, cache ? "a cache of the dataset's rows" : "not a data file");
      return Status::OK();
    }
    if (type == FileType::NotFound) return NotFound(file.path, ": no such file");
    if (type != FileType::File) {
      return InvalidInput(file.path, ": it is not a regular file that can be read");
    }
    ARROW_ASSIGN_OR_RAISE(file.format, forced ? wanted_ : file.Blame(FormatOf(file)));
    if (!wanted_.empty() && !IsWanted(file, file.format)) {
      Skip(path, "not in the format " + wanted_);
      return Status::OK();
    }
    if (ExtensionOf(path) == "xz" || ExtensionOf(path) == "zip") {
      return InvalidInput(file.path, ": unpack it first; text can be read from .gz, .bz2, .zst ",
                          "and .lz4");
    }
    if (!wanted_.empty()) file.format = wanted_;
    if (file.format.empty()) {
      return InvalidInput(file.path, ": the extension ", Quoted("." + ExtensionOf(path)),
                          " is unknown; set format to one of ", FormatNames(),
                          found == Found::kInFolder ? ", which also passes over the others" : "");
    }
    // Spark writes a file with nothing in it for a partition with no rows.
    if (found != Found::kNamed && IsAmong(FamilyOf(file.format), "csv json")) {
      ARROW_ASSIGN_OR_RAISE(const FilePtr opened, file.Blame(file.open()));
      if (opened->GetSize().ValueOr(1) == 0) {
        Skip(path, "empty");
        return Status::OK();
      }
    }
    // A pattern such as **/* matches a file, and also the folders above it.
    if (!seen_.insert(path).second) return Status::OK();
    file.in_folder = found == Found::kInFolder;
    ARROW_RETURN_NOT_OK(file.Blame(ReadKeys(path, file)));
    files_.push_back(std::move(file));
    return Status::OK();
  }

  Status ReadKeys(const std::string& path, InputFile& file) const {
    for (const std::string name : std::filesystem::path(ParentOf(path.substr(root_.size())))) {
      ARROW_ASSIGN_OR_RAISE(auto key, arrow::dataset::HivePartitioning::ParseKey(name, {}));
      if (key && !key->name.empty()) file.keys.emplace_back(key->name, key->value);
    }
    return Status::OK();
  }

  FileTree tree_;
  const std::string wanted_;
  std::vector<InputFile>& files_;
  std::vector<std::string>& skipped_;
  std::set<std::string> checked_;  // folders
  // Of the path being added
  std::string root_;  // the folders below it give keys
  std::set<std::string> seen_;
};

}  // namespace

Result<std::vector<InputFile>> FindInputFiles(const std::vector<std::string>& paths,
                                              const ImportOptions& options,
                                              std::vector<std::string>& skipped) {
  const std::string wanted = options.format ? FormatNamed(*options.format) : "";
  if (options.format && wanted.empty()) {
    return InvalidInput("the format ", Quoted(*options.format), " is unknown; there are ",
                        FormatNames());
  }
  if (paths.empty()) return InvalidInput("there are no files to read");
  std::vector<InputFile> files;
  std::map<std::string, FileFinder> finders;  // one for the disk, and one for each bucket
  for (std::string path : paths) {
    ARROW_ASSIGN_OR_RAISE(FileTree tree, FileTree::For(path, options.storage_options));
    const std::string place = tree.Describe("").empty() ? "" : path.substr(0, path.find('/'));
    auto& finder =
        finders.try_emplace(place, std::move(tree), wanted, files, skipped).first->second;
    ARROW_RETURN_NOT_OK(finder.Add(path, paths.size() == 1));
  }
  return files;
}

}  // namespace pilum
