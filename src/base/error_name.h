#pragma once

#include "pilum/error.h"

namespace pilum {

// What a kind is called in the text of a Status, and as a class of the Python package.
constexpr const char* ErrorName(ErrorKind kind) {
  switch (kind) {
    case ErrorKind::kInvalidInput:
      return "InvalidInput";
    case ErrorKind::kNotFound:
      return "NotFound";
    case ErrorKind::kCommitConflict:
      return "CommitConflict";
    case ErrorKind::kCommitUnknown:
      return "CommitUnknown";
    case ErrorKind::kCorrupt:
      return "Corrupt";
    default:
      return "PilumError";
  }
}

}  // namespace pilum
