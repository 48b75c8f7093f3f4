#pragma once

#include <memory>
#include <string>
#include <vector>

#include "store/store.h"

namespace pilum {

// The files that a write has made but not yet committed. They are removed when it goes out of
// scope, unless Settle has kept them. For one thread.
class NewFiles {
 public:
  explicit NewFiles(std::shared_ptr<Store> store) : store_(std::move(store)) {}
  NewFiles(const NewFiles&) = delete;
  NewFiles& operator=(const NewFiles&) = delete;
  ~NewFiles() {
    // What cannot be removed now is left to clean-up.
    for (const std::string& path : paths_) static_cast<void>(store_->Delete(path));
  }

  void Add(const FileRef& file) { paths_.push_back(file.path); }
  void TakeOver(NewFiles& other) {
    paths_.insert(paths_.end(), other.paths_.begin(), other.paths_.end());
    other.paths_.clear();
  }
  // Removes one of them now.
  void Discard(const FileRef& file) {
    if (std::erase(paths_, file.path) > 0) static_cast<void>(store_->Delete(file.path));
  }
  const std::vector<std::string>& paths() const { return paths_; }

  // Keeps the files if the commit landed, or may have.
  void Settle(const Status& commit) {
    if (commit.ok() || KindOf(commit) == ErrorKind::kCommitUnknown) paths_.clear();
  }

 private:
  std::shared_ptr<Store> store_;
  std::vector<std::string> paths_;
};

}  // namespace pilum
