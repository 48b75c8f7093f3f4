// The half of ReadRanges that serves files which are not mapped.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <vector>

#include "store/checked_file.h"

namespace pilum {

// Asks for the pages, their CRCs and any unchecked trailer together. It serves one call.
class RemoteRead {
 public:
  explicit RemoteRead(Access access) : access_(access) {}

  // Sets out[i] for each i in `wanted`, whose ranges must lie within their files.
  Status Run(std::span<const FileRange> ranges, std::vector<size_t> wanted,
             std::span<const uint8_t*> out, Pins& pins);
  Status LoadChecksums(std::span<const CheckedFile* const> files);

 private:
  using Bytes = std::shared_ptr<uint8_t>;

  // Whole pages of one file.
  struct Extent {
    const CheckedFile* file;
    int64_t begin;
    int64_t end;
    Bytes bytes;
  };

  Bytes Request(const CheckedFile& file, int64_t offset, int64_t size);
  void RequestChecksums(const CheckedFile& file, int64_t begin, int64_t end);
  RangeCache* CacheOf(const CheckedFile& file) const;
  bool FindCached(const FileRange& wanted, const uint8_t*& out, Pins& pins) const;
  Status Verify(const Extent& extent) const;
  Status Fetch(std::vector<Extent>& extents);

  Access access_;
  std::map<Store*, std::vector<ReadRequest>> requests_;
  std::map<std::pair<const CheckedFile*, int64_t>, Bytes> crc_blocks_;
  std::map<const CheckedFile*, Bytes> trailers_;
};

}  // namespace pilum
