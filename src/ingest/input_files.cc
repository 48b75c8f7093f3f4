#include "ingest/input_files.h"

#include <arrow/util/uri.h>
#include <fnmatch.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <span>
#include <string_view>
#include <unordered_set>

#include "base/interrupt.h"
#include "ingest/text.h"
#include "ingest/text_source.h"

namespace pilum {
namespace {

namespace fs = std::filesystem;

constexpr int kMaxFolderDepth = 32;  // links can form a loop
constexpr std::string_view kFormatNames =
    "parquet, arrow, npy, fvecs, bvecs, ivecs, fbin, u8bin, i8bin, jsonl, csv and tsv";

// Empty if unknown.
std::string FormatNamed(std::string_view name) {
  std::string lower = ToLower(name);
  if (lower == "pq" || lower == "parq") return "parquet";
  if (lower == "arrows" || lower == "ipc" || lower == "feather") return "arrow";
  if (lower == "ndjson" || lower == "json") return "jsonl";
  if (lower == "tab") return "tsv";
  for (const std::string_view known : {"parquet", "arrow", "npy", "fvecs", "bvecs", "ivecs", "fbin",
                                       "u8bin", "i8bin", "jsonl", "csv", "tsv"}) {
    if (lower == known) return lower;
  }
  return "";
}

std::string ExtensionOf(const fs::path& path) {
  const bool compressed = CompressionOf(path.native()) != arrow::Compression::UNCOMPRESSED;
  const std::string extension = (compressed ? path.stem() : path).extension().string();
  return ToLower(std::string_view(extension).substr(extension.empty() ? 0 : 1));
}

// By extension, else by the first bytes, since Hive and Trino write files with no extension.
std::string FormatOfFile(const fs::path& path) {
  if (std::string format = FormatNamed(ExtensionOf(path)); !format.empty()) return format;
  std::string magic(6, '\0');
  std::ifstream(path, std::ios::binary).read(magic.data(), 6);
  if (magic.starts_with("PAR1")) return "parquet";
  if (magic == "ARROW1") return "arrow";
  return magic == "\x93NUMPY" ? "npy" : "";
}

Result<std::string> RequireFormat(const fs::path& path) {
  if (std::string format = FormatOfFile(path); !format.empty()) return format;
  const std::string extension = ExtensionOf(path);
  if (extension == "txt") return "csv";
  if (extension == "h5" || extension == "hdf5") {
    return InvalidInput(
        path.string(), ": HDF5 is read by the Python package, from paths that all name HDF5 files");
  }
  return InvalidInput(path.string(), ": the extension ", Quoted("." + extension),
                      " is unknown; set format to one of ", kFormatNames);
}

// Pads numbers, so that part-2 sorts before part-10.
std::string NaturalKey(const std::string& name) {
  constexpr size_t kWidth = 20;
  std::string key;
  for (size_t i = 0; i < name.size(); ++i) {
    if (IsDecimalDigit(name[i]) && (i == 0 || !IsDecimalDigit(name[i - 1]))) {
      const size_t digits = std::min(name.find_first_not_of("0123456789", i), name.size()) - i;
      key.append(kWidth - std::min(digits, kWidth), '0');
    }
    key += name[i];
  }
  return key;
}

// Leaves out hidden files and the markers that writers add, such as _SUCCESS.
Result<std::vector<std::string>> ListFolder(const fs::path& folder) {
  ARROW_RETURN_NOT_OK(CheckInterrupt());
  std::vector<std::pair<std::string, std::string>> keyed;
  std::error_code error;
  for (fs::directory_iterator entry(folder.empty() ? "." : folder, error), end;
       !error && entry != end; entry.increment(error)) {
    const std::string name = entry->path().filename().string();
    if (name[0] == '.' || (name[0] == '_' && name.find('=') == std::string::npos)) continue;
    keyed.emplace_back(NaturalKey(name), name);
  }
  if (error) return Status::IOError(folder.string(), ": ", error.message());
  std::sort(keyed.begin(), keyed.end());
  std::vector<std::string> names;
  names.reserve(keyed.size());
  for (auto& entry : keyed) names.push_back(std::move(entry.second));
  return names;
}

fs::file_type TypeOfPath(const fs::path& path) {
  std::error_code error;
  return fs::status(path.empty() ? "." : path, error).type();
}

bool IsPattern(const std::string& text) { return text.find_first_of("*?[") != std::string::npos; }

// Adds what `pattern`, a list of names, matches below `base`. "**" is any number of folders.
Status MatchPattern(const fs::path& base, std::span<const std::string> pattern, int depth,
                    std::vector<fs::path>& matches) {
  if (pattern.empty()) {
    if (TypeOfPath(base) != fs::file_type::not_found) matches.push_back(base);
    return Status::OK();
  }
  if (TypeOfPath(base) != fs::file_type::directory) return Status::OK();
  if (depth > kMaxFolderDepth) return InvalidInput(base.string(), ": folders nest too deeply");
  const auto rest = pattern.subspan(1);
  if (!IsPattern(pattern[0])) return MatchPattern(base / pattern[0], rest, depth, matches);
  const bool any_depth = pattern[0] == "**";
  if (any_depth) ARROW_RETURN_NOT_OK(MatchPattern(base, rest, depth, matches));
  if (any_depth && rest.empty()) return Status::OK();  // a folder stands for all below it
  ARROW_ASSIGN_OR_RAISE(const auto names, ListFolder(base));
  for (const std::string& name : names) {
    if (fnmatch(pattern[0].c_str(), name.c_str(), 0) != 0) continue;
    ARROW_RETURN_NOT_OK(MatchPattern(base / name, any_depth ? pattern : rest, depth + 1, matches));
  }
  return Status::OK();
}

InputFile DescribeFile(const fs::path& path, const fs::path& root, std::string format) {
  InputFile file{path.string(), std::move(format)};
  for (const fs::path& part : path.parent_path().lexically_relative(root)) {
    const std::string& name = part.native();
    const size_t equals = name.find('=');
    if (equals == std::string::npos || equals == 0) continue;
    std::optional<std::string> value = arrow::util::UriUnescape(name.substr(equals + 1));
    if (value == "__HIVE_DEFAULT_PARTITION__") value.reset();
    file.keys.emplace_back(arrow::util::UriUnescape(name.substr(0, equals)), std::move(value));
  }
  return file;
}

// Files of no known format, such as a README, are passed over.
Status AddFolder(const fs::path& folder, const fs::path& root, const std::string& wanted,
                 std::vector<InputFile>& files) {
  const std::vector<std::string> everything = {"**", "*"};
  std::vector<fs::path> paths;
  ARROW_RETURN_NOT_OK(MatchPattern(folder, everything, 0, paths));
  const size_t first = files.size();
  for (const fs::path& path : paths) {
    if (TypeOfPath(path) != fs::file_type::regular) continue;
    std::string format = FormatOfFile(path);
    if (format.empty() && ExtensionOf(path).empty()) format = wanted;
    if (format.empty() || (!wanted.empty() && format != wanted)) continue;
    if (files.size() > first && files[first].format != format) {
      return InvalidInput(folder.string(), ": the folder has both ", files[first].format, " and ",
                          format, " files; set format to choose, or give a pattern");
    }
    files.push_back(DescribeFile(path, root, format));
  }
  return Status::OK();
}

Status AddPath(const std::string& given, const std::string& wanted, std::vector<InputFile>& files) {
  const fs::path path = given.starts_with("file://") ? given.substr(7) : given;
  const bool exists = !path.empty() && TypeOfPath(path) != fs::file_type::not_found;
  if (!exists && path.native().find("://") != std::string::npos) {
    return InvalidInput(given, ": only local files can be imported; open it with pyarrow.dataset");
  }
  if (!exists && !IsPattern(path.native())) return NotFound(given, ": no such file or folder");
  fs::path root;
  std::vector<std::string> pattern;
  for (const fs::path& part : path) {
    if (pattern.empty() && (exists || !IsPattern(part.native()))) {
      root /= part;
    } else {
      pattern.push_back(part.string());
    }
  }
  std::vector<fs::path> matches;
  ARROW_RETURN_NOT_OK(MatchPattern(root, pattern, 0, matches));
  const size_t first = files.size();
  for (const fs::path& match : matches) {
    if (TypeOfPath(match) == fs::file_type::directory) {
      ARROW_RETURN_NOT_OK(AddFolder(match, root, wanted, files));
    } else if (TypeOfPath(match) == fs::file_type::regular) {
      ARROW_ASSIGN_OR_RAISE(auto format, wanted.empty() ? RequireFormat(match) : wanted);
      files.push_back(DescribeFile(match, root, std::move(format)));
    } else {
      return InvalidInput(match.string(), ": it is not a regular file that can be read");
    }
  }
  if (files.size() == first) return NotFound(given, ": no file there has a format to import");
  // A pattern such as **/* matches a file, and also the folders above it.
  std::unordered_set<std::string> seen;
  const auto repeated = [&](const InputFile& file) { return !seen.insert(file.path).second; };
  files.erase(std::remove_if(files.begin() + static_cast<ptrdiff_t>(first), files.end(), repeated),
              files.end());
  return Status::OK();
}

}  // namespace

Result<std::vector<InputFile>> FindInputFiles(const std::vector<std::string>& paths,
                                              const std::optional<std::string>& format) {
  const std::string wanted = format ? FormatNamed(*format) : "";
  if (format && wanted.empty()) {
    return InvalidInput("the format ", Quoted(*format), " is unknown; there are ", kFormatNames);
  }
  if (paths.empty()) return InvalidInput("there are no files to read");
  std::vector<InputFile> files;
  for (const std::string& path : paths) ARROW_RETURN_NOT_OK(AddPath(path, wanted, files));
  return files;
}

}  // namespace pilum
