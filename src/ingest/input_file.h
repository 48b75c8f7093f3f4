// One file to import, wherever it lies.
#pragma once

#include <arrow/io/type_fwd.h>
#include <arrow/type_fwd.h>

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/status.h"

namespace pilum {

using FilePtr = std::shared_ptr<arrow::io::RandomAccessFile>;

struct InputFile {
  std::string path;    // as messages show it
  std::string format;  // one of those in file_formats.h
  std::string part;    // the array, sheet or table that the user named inside it
  std::function<Result<FilePtr>()> open;
  // For a file on object storage: words the store's errors without secrets.
  std::function<Status(const Status&)> explain_remote;
  bool in_folder = false;  // it was found there, not named or matched
  // From the `key=value` folders above the file, outermost first; nothing stands for null.
  std::vector<std::pair<std::string, std::optional<std::string>>> keys;

  static InputFile InMemory(std::shared_ptr<arrow::Buffer> bytes, std::string format);

  bool is_remote() const { return explain_remote != nullptr; }

  // Puts the file's name before an error from reading it. Arrow reports a damaged file as an I/O
  // error, and this makes it InvalidInput.
  Status Blame(const Status& status) const;

  template <typename T>
  Result<T> Blame(Result<T> result) const {
    return result.ok() ? std::move(result) : Result<T>(Blame(result.status()));
  }
};

}  // namespace pilum
