#include "ivf/copies.h"

#include <unordered_set>

namespace pilum {

size_t CountCopies(std::span<const float> distances) {
  // The more rows there are, the nearer they must be not to count as a cluster.
  const auto share_for = [](size_t count) {
    return count <= 32 ? 0.25F : count <= 256 ? 0.01F : 1e-5F;
  };
  size_t copies = 0;
  for (size_t next = 1; next < distances.size(); ++next) {
    if (distances[next - 1] < share_for(next) * distances[next]) copies = next;
  }
  return copies;
}

Result<Sample> DrawDistinctSample(const VectorSource& source, const RowSet& rows,
                                  SampleOptions options) {
  constexpr size_t kMostGrowth = 64;
  const size_t wanted = options.size;
  const size_t dimension = source.space().dimension();
  std::vector<float> values(dimension);
  for (;; options.size *= 8) {
    ARROW_ASSIGN_OR_RAISE(Sample drawn, DrawSample(source, rows, options));
    Sample sample = {.owners = std::move(drawn.owners)};
    std::unordered_set<uint64_t> seen;
    for (size_t i = 0; i < drawn.ids.size() && sample.ids.size() < wanted; ++i) {
      // Adding zero makes -0 and 0 one value.
      for (size_t j = 0; j < dimension; ++j) values[j] = drawn.vectors[i][j] + 0.0F;
      if (!seen.insert(HashBytes<float>(0, values)).second) continue;
      sample.ids.push_back(drawn.ids[i]);
      sample.vectors.push_back(drawn.vectors[i]);
    }
    // Rows past the first `wanted` were trained on, so they are drawn only to make up a large lack.
    if (2 * sample.ids.size() >= wanted || drawn.ids.size() < options.size ||
        options.size >= kMostGrowth * wanted) {
      return sample;
    }
  }
}

}  // namespace pilum
