// A block of a scalar index: up to about a thousand (key, row id) entries, sorted by both.
//
//   uint32 num_keys, num_rows
//   int64  row_ids[num_rows]
//   uint32 row_ends[num_keys]   where the ids of each distinct key end
//   uint32 key_ends[num_keys]   only if keys vary in width
//   the distinct keys, end to end
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/row_set.h"

namespace pilum {

inline constexpr size_t kScalarBlockRows = 1024;

class ScalarBlockBuilder {
 public:
  explicit ScalarBlockBuilder(size_t key_width) : key_width_(key_width) {}

  bool empty() const { return ids_.empty(); }
  bool full() const;

  void Add(std::string_view key, RowId id);  // in order; a repeat of the last is left out
  std::string Finish();                      // and start again

 private:
  size_t key_width_;
  std::vector<RowId> ids_;
  std::vector<uint32_t> row_ends_;
  std::vector<uint32_t> key_ends_;
  std::string keys_;
  size_t last_key_ = 0;  // where it starts in `keys_`
};

// A view of a block's bytes.
class ScalarBlock {
 public:
  // Nothing if the sizes in it do not add up. `bytes` is 8-byte aligned.
  static std::optional<ScalarBlock> Parse(std::span<const uint8_t> bytes, size_t key_width);

  size_t num_keys() const { return row_ends_.size(); }
  std::string_view key(size_t i) const;
  size_t LowerBound(std::string_view cut) const;  // how many keys are below `cut`
  std::span<const RowId> RowsOfKeys(size_t begin, size_t end) const;

 private:
  size_t key_width_ = 0;
  const RowId* ids_ = nullptr;
  std::span<const uint32_t> row_ends_;
  std::span<const uint32_t> key_ends_;
  const char* keys_ = nullptr;
};

}  // namespace pilum
