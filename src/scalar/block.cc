#include "scalar/block.h"

#include <algorithm>
#include <array>
#include <cstring>

namespace pilum {
namespace {

constexpr size_t kScalarBlockKeyBytes = size_t{32} << 10;

using ScalarBlockHeader = std::array<uint32_t, 2>;

template <typename Values>
void AppendValueBytes(const Values& values, std::string& out) {
  out.append(reinterpret_cast<const char*>(values.data()), values.size() * sizeof(values[0]));
}

bool RisesTo(std::span<const uint32_t> ends, size_t last) {
  uint32_t falls = 0;
  for (size_t i = 1; i < ends.size(); ++i) falls |= ends[i] < ends[i - 1] ? 1 : 0;
  return falls == 0 && ends.back() == last;
}

}  // namespace

bool ScalarBlockBuilder::full() const {
  return ids_.size() >= kScalarBlockRows || keys_.size() >= kScalarBlockKeyBytes;
}

void ScalarBlockBuilder::Add(std::string_view key, RowId id) {
  if (ids_.empty() || key != std::string_view(keys_).substr(last_key_)) {
    last_key_ = keys_.size();
    keys_ += key;
    if (key_width_ == 0) key_ends_.push_back(static_cast<uint32_t>(keys_.size()));
    row_ends_.emplace_back();
  } else if (ids_.back() == id) {
    return;
  }
  ids_.push_back(id);
  row_ends_.back() = static_cast<uint32_t>(ids_.size());
}

std::string ScalarBlockBuilder::Finish() {
  std::string bytes;
  AppendValueBytes(ScalarBlockHeader{static_cast<uint32_t>(row_ends_.size()),
                                     static_cast<uint32_t>(ids_.size())},
                   bytes);
  AppendValueBytes(ids_, bytes);
  AppendValueBytes(row_ends_, bytes);
  AppendValueBytes(key_ends_, bytes);
  bytes += keys_;
  *this = ScalarBlockBuilder(key_width_);
  return bytes;
}

std::optional<ScalarBlock> ScalarBlock::Parse(std::span<const uint8_t> bytes, size_t key_width) {
  ScalarBlockHeader header{};
  if (bytes.size() < sizeof(header)) return std::nullopt;
  std::memcpy(header.data(), bytes.data(), sizeof(header));
  const size_t num_keys = header[0];
  const size_t num_rows = header[1];
  const size_t num_key_ends = key_width == 0 ? num_keys : 0;
  const size_t ends_offset = sizeof(header) + num_rows * sizeof(RowId);
  const size_t keys_offset = ends_offset + (num_keys + num_key_ends) * sizeof(uint32_t);
  if (num_keys == 0 || keys_offset > bytes.size()) return std::nullopt;

  ScalarBlock block;
  const auto* ends = reinterpret_cast<const uint32_t*>(bytes.data() + ends_offset);
  block.key_width_ = key_width;
  block.ids_ = reinterpret_cast<const RowId*>(bytes.data() + sizeof(header));
  block.row_ends_ = {ends, num_keys};
  block.key_ends_ = {ends + num_keys, num_key_ends};
  block.keys_ = reinterpret_cast<const char*>(bytes.data() + keys_offset);
  const size_t key_bytes = bytes.size() - keys_offset;
  const bool keys_fit =
      key_width == 0 ? RisesTo(block.key_ends_, key_bytes) : key_bytes == num_keys * key_width;
  if (!keys_fit || !RisesTo(block.row_ends_, num_rows)) return std::nullopt;
  return block;
}

std::string_view ScalarBlock::key(size_t i) const {
  if (key_width_ != 0) return {keys_ + i * key_width_, key_width_};
  const size_t begin = i == 0 ? 0 : key_ends_[i - 1];
  return {keys_ + begin, key_ends_[i] - begin};
}

size_t ScalarBlock::LowerBound(std::string_view cut) const {
  const auto below = [&](const uint32_t& end) { return key(&end - row_ends_.data()) < cut; };
  return std::partition_point(row_ends_.begin(), row_ends_.end(), below) - row_ends_.begin();
}

std::span<const RowId> ScalarBlock::RowsOfKeys(size_t begin, size_t end) const {
  if (begin >= end) return {};
  return {ids_ + (begin == 0 ? 0 : row_ends_[begin - 1]), ids_ + row_ends_[end - 1]};
}

}  // namespace pilum
