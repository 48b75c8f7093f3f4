// Finds the files that paths, patterns and folders stand for.
#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/status.h"

namespace pilum {

struct InputFile {
  std::string path;
  std::string format;  // one of the names that ImportOptions::format lists
  // From the `key=value` folders above the file, outermost first; nothing stands for null.
  std::vector<std::pair<std::string, std::optional<std::string>>> keys;
};

// At least one file. Those of one folder or pattern are in name order, with numbers by value.
Result<std::vector<InputFile>> FindInputFiles(const std::vector<std::string>& paths,
                                              const std::optional<std::string>& format);

}  // namespace pilum
