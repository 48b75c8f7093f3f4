// Index options, validated and with their defaults filled in.
#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "index/space.h"
#include "pilum/index_options.h"
#include "quantize/quantizer.h"
#include "subindex/sub_index.h"

namespace pilum {

inline constexpr int64_t kMaxPartitions = int64_t{1} << 22;

struct IndexSpec {
  VectorSpace space;
  const QuantizerKind* quantizer_kind = nullptr;
  QuantizerSpec quantizer;
  const SubIndexKind* sub_index_kind = nullptr;
  SubIndexSpec sub_index;
  std::optional<int64_t> num_partitions;  // these two stay as the user gave them
  std::optional<int64_t> target_partition_size;
  uint64_t seed = 0;

  static Result<IndexSpec> Resolve(const IndexOptions& options, VectorType type,
                                   std::string_view column);

  std::string index_type() const;

  // The numeric options that are set, by their public names.
  std::vector<std::pair<std::string, int64_t>> Parameters() const;

  // How many partitions to train for this many entries.
  int64_t PartitionsFor(int64_t entries) const;
};

}  // namespace pilum
