// Makers of typed errors. A message names the cause, the column or file, and the row if there is
// one.
#pragma once

#include <arrow/result.h>

#include <sstream>
#include <string>

#include "pilum/error.h"

namespace pilum {

using arrow::Result;
using arrow::Status;

Status MakeError(ErrorKind kind, std::string message);

template <typename... Args>
std::string Concat(const Args&... args) {
  std::ostringstream text;
  (text << ... << args);
  return std::move(text).str();
}

template <typename... Args>
Status InvalidInput(const Args&... args) {
  return MakeError(ErrorKind::kInvalidInput, Concat(args...));
}

template <typename... Args>
Status NotFound(const Args&... args) {
  return MakeError(ErrorKind::kNotFound, Concat(args...));
}

template <typename... Args>
Status CommitConflict(const Args&... args) {
  return MakeError(ErrorKind::kCommitConflict, Concat(args...));
}

template <typename... Args>
Status CommitUnknown(const Args&... args) {
  return MakeError(ErrorKind::kCommitUnknown, Concat(args...));
}

template <typename... Args>
Status Corrupt(const Args&... args) {
  return MakeError(ErrorKind::kCorrupt, Concat(args...));
}

}  // namespace pilum
