// The end of every file: a CRC for each page of its content, then a trailer of fixed size. Both lie
// inside the Arrow footer, where Arrow's readers ignore them.
#pragma once

#include <bit>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "store/store.h"

namespace pilum {

static_assert(std::endian::native == std::endian::little, "the format is little-endian");

// A file has the lowest version that can hold it, so that as many releases as possible read it.
inline constexpr uint32_t kFormatWithoutFeatures = 1;
inline constexpr uint32_t kFormatVersion = 2;

inline constexpr int64_t kPageBytes = 4096;
inline constexpr int64_t kTrailerBytes = 64;

constexpr int64_t CountPages(int64_t bytes) { return (bytes + kPageBytes - 1) / kPageBytes; }

// The size of the content in a file of this size; Corrupt if no file can have it.
Result<int64_t> ContentSize(int64_t file_size, const std::string& name);

struct Trailer {
  int64_t content_size = 0;
  uint32_t checksum = 0;    // of the page CRCs
  int32_t footer_size = 0;  // from the start of Arrow's footer up to the last 10 bytes
  uint32_t format_version = kFormatWithoutFeatures;
};

std::string SerializeTrailer(const Trailer& trailer);

// Takes the last kTrailerBytes of a file. A newer format is InvalidInput.
Result<Trailer> ParseTrailer(std::span<const uint8_t> bytes, const std::string& name);

// Corrupt unless those bytes end the file that `ref` names.
Status CheckTrailer(std::span<const uint8_t> bytes, const FileRef& ref, const std::string& name);

// Corrupt unless `pages`, which start at page `first_page` of a file, have the CRCs at `crcs`.
Status CheckPages(std::span<const uint8_t> pages, int64_t first_page, const uint8_t* crcs,
                  const std::string& name);

// Checks every byte of a whole file.
Result<Trailer> CheckWholeFile(std::span<const uint8_t> bytes, const std::string& name);

// Whether the file ends as a finished Arrow file does, but without Pilum's trailer.
Result<bool> IsForeignArrowFile(Store& store, const ListedFile& file);

}  // namespace pilum
