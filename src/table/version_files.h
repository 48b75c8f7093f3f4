// Finds every file that a version needs.
#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>

#include "table/manifest.h"

namespace pilum {

// The files of one version or of several, without their manifests. It reads each list once.
class VersionFiles {
 public:
  // If a list is damaged or missing, it adds all other files and returns that Corrupt or NotFound.
  Status Add(const std::shared_ptr<Store>& store, const Manifest& manifest);

  const std::map<std::string, FileRef>& by_path() const { return files_; }

 private:
  std::map<std::string, FileRef> files_;
  std::set<std::string> lists_read_;
};

// A version or file that is damaged or gone, as against a store that is failing.
inline bool IsLost(const Status& status) {
  return KindOf(status) == ErrorKind::kCorrupt || KindOf(status) == ErrorKind::kNotFound;
}

}  // namespace pilum
