// The folders of a disk or a bucket, through Arrow's file systems.
#pragma once

#include <arrow/filesystem/type_fwd.h>

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "ingest/input_file.h"
#include "pilum/table_options.h"

namespace pilum {

class S3Client;

struct FolderEntry {
  std::string name;
  arrow::fs::FileType type;
};

// `folder` is empty for the working folder.
std::string JoinPath(const std::string& folder, const std::string& name);

// Paths are as users write them, but without a scheme.
class FileTree {
 public:
  // The tree that `uri` lies in. Takes the scheme off `uri`.
  static Result<FileTree> For(std::string& uri, const StorageOptions& options);

  std::string Describe(const std::string& path) const { return (s3_ ? "s3://" : "") + path; }
  Result<arrow::fs::FileType> TypeOf(const std::string& path) const;
  InputFile File(const std::string& path) const;

  // In name order, with numbers by value. The list lasts as long as the tree.
  Result<const std::vector<FolderEntry>*> List(const std::string& folder);

 private:
  Result<std::vector<FolderEntry>> ListAfresh(const std::string& folder) const;
  std::string ForArrow(const std::string& path) const;
  Status Explain(const Status& status, const std::string& path) const;

  std::shared_ptr<arrow::fs::FileSystem> files_;
  std::shared_ptr<const S3Client> s3_;
  std::map<std::string, std::vector<FolderEntry>> listed_;
};

}  // namespace pilum
