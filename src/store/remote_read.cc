#include "store/remote_read.h"

#include <algorithm>
#include <functional>

#include "base/fork_safe_lock.h"
#include "store/merged_read.h"
#include "store/range_cache.h"
#include "store/trailer.h"

namespace pilum {
namespace {

// Gaps up to these sizes are read to save a request. A query's scattered rows must not add up to
// their whole column; a build's may.
constexpr int64_t kMaxMergedGap = 16 << 10;
constexpr int64_t kMaxSweptGap = 256 << 10;

// Neighbouring ranges share a buffer, and so a place in the cache, up to this size.
constexpr int64_t kMaxExtentBytes = 256 << 10;

// Page CRCs are read and kept in blocks that cover this much content.
constexpr int64_t kCrcBlockPages = 1024;
constexpr int64_t kCrcBlockCovers = kCrcBlockPages * kPageBytes;

}  // namespace

RemoteRead::Bytes RemoteRead::Request(const CheckedFile& file, int64_t offset, int64_t size) {
  Bytes bytes = AllocateAligned(size);
  requests_[file.store_.get()].push_back({file.ref_.path, offset, std::span(bytes.get(), size)});
  return bytes;
}

void RemoteRead::RequestChecksums(const CheckedFile& file, int64_t begin, int64_t end) {
  if (!file.trailer_checked_ && !trailers_.contains(&file)) {
    trailers_[&file] = Request(file, file.ref_.size - kTrailerBytes, kTrailerBytes);
  }
  for (int64_t i = begin / kCrcBlockCovers; i * kCrcBlockCovers < end; ++i) {
    Bytes& block = crc_blocks_[{&file, i}];
    if (!block) {
      const auto lock = ForkSafeLock(&file);
      if (i < std::ssize(file.crc_blocks_)) block = file.crc_blocks_[i];
    }
    if (block) continue;
    const int64_t first = i * kCrcBlockPages;
    const int64_t pages = std::min(kCrcBlockPages, CountPages(file.content_size_) - first);
    block = Request(file, file.content_size_ + 4 * first, 4 * pages);
  }
}

Status RemoteRead::Verify(const Extent& extent) const {
  for (int64_t at = extent.begin; at < extent.end;) {
    const int64_t block = at / kCrcBlockCovers;
    const int64_t end = std::min(extent.end, (block + 1) * kCrcBlockCovers);
    const int64_t page = at / kPageBytes;
    const uint8_t* crcs = crc_blocks_.at({extent.file, block}).get() + 4 * (page % kCrcBlockPages);
    const std::span pages(extent.bytes.get() + (at - extent.begin), end - at);
    ARROW_RETURN_NOT_OK(CheckPages(pages, page, crcs, extent.file->name()));
    at = end;
  }
  return Status::OK();
}

Status RemoteRead::Fetch(std::vector<Extent>& extents) {
  for (Extent& extent : extents) {
    extent.bytes = Request(*extent.file, extent.begin, extent.end - extent.begin);
    RequestChecksums(*extent.file, extent.begin, extent.end);
  }
  const int64_t max_gap = access_ == Access::kSweep ? kMaxSweptGap : kMaxMergedGap;
  for (auto& [store, requests] : requests_) {
    ARROW_RETURN_NOT_OK(ReadMerged(*store, std::move(requests), max_gap));
  }
  for (const auto& [file, bytes] : trailers_) {
    ARROW_RETURN_NOT_OK(CheckTrailer({bytes.get(), kTrailerBytes}, file->ref_, file->name()));
    file->trailer_checked_ = true;
  }
  for (const Extent& extent : extents) {
    // The damage may be in the CRCs, and may have happened on the way.
    Status verified = Verify(extent);
    if (verified.ok()) continue;
    const auto lock = ForkSafeLock(extent.file);
    extent.file->crc_blocks_.clear();
    return verified;
  }
  for (const auto& [key, bytes] : crc_blocks_) {
    const auto& [file, block] = key;
    const auto lock = ForkSafeLock(file);
    if (block >= std::ssize(file->crc_blocks_)) file->crc_blocks_.resize(block + 1);
    file->crc_blocks_[block] = bytes;
  }
  return Status::OK();
}

Status RemoteRead::LoadChecksums(std::span<const CheckedFile* const> files) {
  for (const CheckedFile* file : files) {
    if (!file->mapped()) RequestChecksums(*file, 0, file->content_size_);
  }
  std::vector<Extent> none;
  return Fetch(none);
}

RangeCache* RemoteRead::CacheOf(const CheckedFile& file) const {
  return access_ == Access::kRows || access_ == Access::kIndex ? file.store_->cache() : nullptr;
}

bool RemoteRead::FindCached(const FileRange& wanted, const uint8_t*& out, Pins& pins) const {
  RangeCache* cache = CacheOf(*wanted.file);
  auto bytes = cache != nullptr ? cache->Find(wanted.file->ref_.path, wanted.range) : nullptr;
  if (bytes == nullptr) return false;
  out = bytes.get();
  pins.push_back(std::move(bytes));
  return true;
}

Status RemoteRead::Run(std::span<const FileRange> ranges, std::vector<size_t> wanted,
                       std::span<const uint8_t*> out, Pins& pins) {
  alignas(64) static constexpr uint8_t kNothing[128] = {};
  std::erase_if(wanted, [&](size_t i) {
    out[i] = kNothing + ranges[i].range.offset % 64;
    return ranges[i].range.size == 0 || FindCached(ranges[i], out[i], pins);
  });
  std::sort(wanted.begin(), wanted.end(), [&](size_t a, size_t b) {
    if (ranges[a].file != ranges[b].file) return std::less<>()(ranges[a].file, ranges[b].file);
    return ranges[a].range.offset < ranges[b].range.offset;
  });

  std::vector<Extent> extents;
  std::vector<size_t> extent_of;
  for (const size_t i : wanted) {
    const auto& [file, range] = ranges[i];
    const int64_t begin = range.offset / kPageBytes * kPageBytes;
    const int64_t end =
        std::min(CountPages(range.offset + range.size) * kPageBytes, file->content_size());
    const Extent* last = extents.empty() ? nullptr : &extents.back();
    if (last == nullptr || last->file != file || begin > last->end ||
        (end > last->end && end - last->begin > kMaxExtentBytes)) {
      extents.push_back({file, begin, end, nullptr});
    }
    extents.back().end = std::max(extents.back().end, end);
    extent_of.push_back(extents.size() - 1);
  }

  ARROW_RETURN_NOT_OK(Fetch(extents));
  for (size_t i = 0; i < wanted.size(); ++i) {
    const Extent& extent = extents[extent_of[i]];
    out[wanted[i]] = extent.bytes.get() + (ranges[wanted[i]].range.offset - extent.begin);
  }
  const auto tier = access_ == Access::kIndex ? RangeCache::kIndex : RangeCache::kRows;
  for (auto& [file, begin, end, bytes] : extents) {
    if (RangeCache* cache = CacheOf(*file))
      cache->Insert(file->ref_.path, {begin, end - begin}, bytes, tier);
    pins.push_back(std::move(bytes));
  }
  return Status::OK();
}

}  // namespace pilum
