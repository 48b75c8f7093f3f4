// Two things that object storage does by itself, and a disk needs help with.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "store/store.h"

namespace pilum {

// Deletes a file so that no crash brings it back.
Status DeleteDurably(Store& store, const std::string& path);

// Writes files whose names others may be writing too, with the same bytes. No file is ever seen in
// part under its name, and none is removed from there. On a disk they have temporary names until
// Publish, and are removed if that is not reached; on object storage each appears once finished.
class StagedFiles {
 public:
  StagedFiles(std::shared_ptr<Store> store, std::vector<std::string> paths);
  StagedFiles(const StagedFiles&) = delete;
  StagedFiles& operator=(const StagedFiles&) = delete;
  ~StagedFiles();

  Result<std::unique_ptr<FileWriter>> Create(size_t i);  // of paths[i], from any thread
  Status Publish();

 private:
  std::shared_ptr<Store> store_;
  std::vector<std::string> paths_;
  std::vector<std::string> temporaries_;  // on a disk, of the paths that are not yet published
};

}  // namespace pilum
