// A small metadata file of named arrays. It is a one-row IPC file with a large_list column for each
// name, and its kind in the schema's metadata.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/matrix.h"
#include "store/features.h"
#include "store/store.h"

namespace pilum {

enum class RecordType : uint8_t { kUInt8, kInt32, kInt64, kFloat, kDouble, kString };

// T is one of uint8_t, int32_t, int64_t, float and double, here and in Record.
class RecordWriter {
 public:
  explicit RecordWriter(std::string kind) : kind_(std::move(kind)) {}

  template <typename T>
  void Put(std::string name, std::span<const T> values);        // copies
  void PutRows(std::string name, Rows rows, size_t dimension);  // as one array of floats
  void PutInt(std::string name, int64_t value);
  void PutDouble(std::string name, double value);
  void PutString(std::string name, std::string_view value);  // any bytes
  void PutStrings(std::string name, std::span<const std::string> values);

  // Makes readers refuse the record unless they know these features. A record that requires none is
  // of format 1. Writing refuses a feature that this release does not know.
  void Require(const FeatureSet& features);

  Result<std::string> Serialize() const;  // the bytes of the checked file; deterministic
  Result<FileRef> Write(Store& store, const std::string& path) const;

 private:
  struct Entry {
    std::string name;
    RecordType type;
    std::string bytes;
    std::vector<int64_t> offsets;  // of strings
    int64_t count;
  };

  Result<FileRef> WriteTo(std::unique_ptr<FileWriter> out, const std::string& path) const;

  std::string kind_;
  std::vector<Entry> entries_;
  FeatureSet features_;
};

// Cheap to copy. A missing name or a wrong type is Corrupt, naming the file. A record that requires
// an unknown feature is InvalidInput, and is not opened.
class Record {
 public:
  static Result<Record> Read(std::shared_ptr<Store> store, const FileRef& ref,
                             std::string_view kind);
  static Result<Record> Parse(std::string_view bytes, std::string_view kind, std::string source);

  const std::string& source() const;  // the file's name, for messages
  bool Has(std::string_view name) const;
  bool Requires(std::string_view feature) const;

  template <typename T>
  Result<std::span<const T>> Get(std::string_view name) const;  // lives as long as the Record
  Result<int64_t> GetInt(std::string_view name) const;
  Result<double> GetDouble(std::string_view name) const;
  Result<std::string> GetString(std::string_view name) const;
  Result<std::vector<std::string>> GetStrings(std::string_view name) const;

  struct Contents;

 private:
  explicit Record(std::shared_ptr<const Contents> contents) : contents_(std::move(contents)) {}
  static Result<Record> FromMapping(const Mapping& file, std::string_view kind, std::string source);

  std::shared_ptr<const Contents> contents_;
};

// Stores file references as the arrays <name>_paths, <name>_sizes and <name>_checksums.
void PutFileRefs(RecordWriter& record, const std::string& name, std::span<const FileRef> files);
// Corrupt if a path could lead out of the dataset.
Result<std::vector<FileRef>> GetFileRefs(const Record& record, const std::string& name);

// Whole files outside any dataset, such as a saved model. Saving replaces atomically.
Status SaveFile(const std::string& uri, const StorageOptions& options, std::string_view bytes);
Result<std::string> LoadFile(const std::string& uri, const StorageOptions& options);

}  // namespace pilum
