// Every fallible call returns arrow::Status or arrow::Result. KindOf tells the failures apart.
#pragma once

#include <arrow/result.h>

namespace pilum {

enum class ErrorKind {
  kNone,            // success
  kInvalidInput,    // a bad argument, option, query or input file; nothing was changed
  kNotFound,        // no such dataset, version, index or file
  kCommitConflict,  // another writer's commit rules this one out; nothing was changed
  kCommitUnknown,   // the commit may or may not have landed; its files are kept
  kCorrupt,         // stored bytes fail their checksum or make no sense
  kInterrupted,     // stopped through an InterruptScope; nothing was changed
  kOther,           // I/O failure, lack of memory, and the like
};

ErrorKind KindOf(const arrow::Status& status);

}  // namespace pilum
