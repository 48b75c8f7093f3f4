// What the header of a NumPy .npy file says.
#pragma once

#include <cstdint>
#include <vector>

#include "ingest/formats.h"

namespace pilum {

// An array of numbers that fills a file from `offset` to its end.
struct ArrayLayout {
  TypePtr value_type;
  std::vector<int64_t> shape;  // not negative, and not yet checked against the file's size
  int64_t offset = 0;
  bool big_endian = false;
  bool fortran_order = false;
};

Result<ArrayLayout> ReadNpyHeader(arrow::io::RandomAccessFile& file);

}  // namespace pilum
