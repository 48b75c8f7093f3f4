#include "store/merged_read.h"

#include <algorithm>
#include <cstring>
#include <tuple>

namespace pilum {
namespace {

constexpr int64_t kMaxMergedBytes = 8 << 20;
constexpr int64_t kMaxRoundTripBytes = 64 << 20;

struct MergedRequest {
  std::span<const ReadRequest> reads;
  int64_t size = 0;
  std::shared_ptr<uint8_t> buffer;  // null if the only read is filled directly
};

// Merges the first of the sorted reads with as many of the next as is worthwhile.
MergedRequest MergeFirst(std::span<const ReadRequest> reads, int64_t max_gap) {
  const int64_t begin = reads[0].offset;
  int64_t end = begin + std::ssize(reads[0].out);
  size_t count = 1;
  for (const ReadRequest& read : reads.subspan(1)) {
    const int64_t with_read = std::max(end, read.offset + std::ssize(read.out));
    if (read.path != reads[0].path || read.offset > end + max_gap ||
        with_read - begin > kMaxMergedBytes) {
      break;
    }
    end = with_read;
    ++count;
  }
  return {reads.first(count), end - begin, count > 1 ? AllocateAligned(end - begin) : nullptr};
}

Status SendMerged(Store& store, std::span<const MergedRequest> merged) {
  std::vector<ReadRequest> requests;
  for (const auto& [reads, size, buffer] : merged) {
    requests.push_back(reads[0]);
    if (buffer != nullptr) requests.back().out = std::span(buffer.get(), size);
  }
  ARROW_RETURN_NOT_OK(store.Read(requests));
  for (const auto& [reads, size, buffer] : merged) {
    if (buffer == nullptr) continue;
    for (const ReadRequest& read : reads) {
      std::memcpy(read.out.data(), buffer.get() + (read.offset - reads[0].offset), read.out.size());
    }
  }
  return Status::OK();
}

}  // namespace

Status ReadMerged(Store& store, std::vector<ReadRequest> reads, int64_t max_gap) {
  std::sort(reads.begin(), reads.end(), [](const ReadRequest& a, const ReadRequest& b) {
    return std::tie(a.path, a.offset) < std::tie(b.path, b.offset);
  });
  for (std::span<const ReadRequest> rest = reads; !rest.empty();) {
    std::vector<MergedRequest> merged;
    for (int64_t bytes = 0; !rest.empty() && bytes < kMaxRoundTripBytes;) {
      merged.push_back(MergeFirst(rest, max_gap));
      bytes += merged.back().size;
      rest = rest.subspan(merged.back().reads.size());
    }
    ARROW_RETURN_NOT_OK(SendMerged(store, merged));
  }
  return Status::OK();
}

}  // namespace pilum
