#include "ingest/file_formats.h"

#include <algorithm>
#include <filesystem>

#include "ingest/text.h"

namespace pilum {
namespace {

struct FileFormat {
  std::string_view name;
  std::string_view other_names;  // between spaces
};

constexpr FileFormat kFileFormats[] = {{"parquet", "pq parq"},
                                       {"arrow", "arrows ipc feather"},
                                       {"npy"},
                                       {"fvecs"},
                                       {"bvecs"},
                                       {"ivecs"},
                                       {"fbin"},
                                       {"u8bin"},
                                       {"i8bin"},
                                       {"json"},
                                       {"jsonl", "ndjson"},
                                       {"csv", "txt"},
                                       {"tsv", "tab"},
                                       {"words", "vec glove fasttext"},
                                       {"word2vec", "bin"},
                                       {"postgres", "sql copy dump"},
                                       {"hdf5", "h5"},
                                       {"npz"},
                                       {"safetensors"},
                                       {"xlsx", "xlsm"}};

}  // namespace

arrow::Compression::type CompressionOf(std::string_view path) {
  const std::string lower = ToLower(path);
  if (lower.ends_with(".gz")) return arrow::Compression::GZIP;
  if (lower.ends_with(".bz2")) return arrow::Compression::BZ2;
  if (lower.ends_with(".zst")) return arrow::Compression::ZSTD;
  return lower.ends_with(".lz4") ? arrow::Compression::LZ4_FRAME : arrow::Compression::UNCOMPRESSED;
}

std::string ExtensionOf(std::string_view path) {
  const std::filesystem::path whole(path);
  const bool compressed = CompressionOf(path) != arrow::Compression::UNCOMPRESSED;
  const std::string extension = (compressed ? whole.stem() : whole).extension().string();
  return ToLower(std::string_view(extension).substr(extension.empty() ? 0 : 1));
}

std::string FormatNamed(std::string_view name) {
  const std::string lower = ToLower(name);
  for (const FileFormat& format : kFileFormats) {
    if (lower == format.name || IsAmong(lower, format.other_names)) return std::string(format.name);
  }
  return "";
}

std::string FormatOfFirstBytes(std::string_view bytes) {
  if (bytes.starts_with("PAR1")) return "parquet";
  if (bytes.starts_with("ARROW1")) return "arrow";
  return bytes.starts_with("\x93NUMPY") ? "npy" : "";
}

std::string FormatNames() {
  std::string names;
  for (const FileFormat& format : kFileFormats) {
    names.append(names.empty() ? "" : ", ").append(format.name);
  }
  return names;
}

std::string_view FamilyOf(std::string_view format) {
  if (format == "tsv") return "csv";
  return format == "jsonl" ? "json" : format;
}

bool IsReadByLibrary(std::string_view format) {
  return IsAmong(format, "hdf5 npz safetensors xlsx");
}

bool IsSidecar(std::string_view name) {
  const std::string lower = ToLower(name);
  const std::string extension = ExtensionOf(lower);
  if (extension.empty() || extension == "txt") {
    return IsAmong(lower.substr(0, lower.find('.')),
                   "readme license licence copying notice changelog citation authors makefile "
                   "requirements md5sums sha256sums");
  }
  return IsAmong(lower, "dataset_info.json dataset_infos.json thumbs.db desktop.ini") ||
         IsAmong(extension,
                 "md rst cff html pdf png jpg jpeg gif svg py ipynb sh yaml yml toml pbtxt log "
                 "lock crc md5 sha1 sha256");
}

}  // namespace pilum
