#include "builder/assign.h"

#include <arrow/util/float16.h>

#include <algorithm>
#include <cmath>

#include "base/parallel.h"
#include "cluster/centroid_tree.h"

namespace pilum {
namespace {

// What a build would read, had the vector been stored in the model's column: null if it is skipped.
// The result is `vector` itself or `scratch`, which has the space's dimension.
Result<const float*> LoadAsIfStored(const VectorSpace& space, std::span<const float> vector,
                                    int64_t number, float* scratch) {
  if (space.metric() == Metric::kHamming) {
    Buffer<uint8_t> bytes(vector.size());
    for (size_t j = 0; j < vector.size(); ++j) {
      if (!(vector[j] >= 0 && vector[j] <= 255) || vector[j] != std::floor(vector[j])) {
        return InvalidInput("vector ", number, " holds ", vector[j],
                            ", but under hamming each value is a byte of packed bits");
      }
      bytes[j] = static_cast<uint8_t>(vector[j]);
    }
    return space.Load(bytes.data(), scratch);
  }
  if (space.type().value_type != ValueType::kFloat16) {
    return space.FromFloats(vector.data(), scratch);
  }
  std::ranges::transform(vector, scratch, [](float value) {
    return arrow::util::Float16::FromFloat(value).ToFloat();
  });
  return space.FromFloats(scratch, scratch);
}

}  // namespace

Result<std::vector<int32_t>> AssignVectors(const Model& model, const Partitioner& partitioner,
                                           std::span<const float> values, int64_t values_per_vector,
                                           int threads) {
  const VectorSpace& space = model.space();
  const int64_t width = space.type().dimension;
  if (values_per_vector != width) {
    return InvalidInput("the vectors have dimension ", values_per_vector, ", but the model takes ",
                        width,
                        space.metric() == Metric::kHamming ? " bytes of packed bits" : " values");
  }
  if (std::ssize(values) % width != 0) {
    return InvalidInput(values.size(), " values are not whole vectors of dimension ", width);
  }
  std::vector<int32_t> homes(values.size() / width, -1);
  const size_t dimension = space.dimension();
  const auto assign = [&](int64_t begin, int64_t end) -> Status {
    Buffer<float> converted((end - begin) * dimension);
    std::vector<const float*> vectors;
    std::vector<int64_t> numbers;
    for (int64_t i = begin; i < end; ++i) {
      ARROW_ASSIGN_OR_RAISE(const float* vector,
                            LoadAsIfStored(space, values.subspan(i * width, width), i,
                                           &converted[(i - begin) * dimension]));
      if (vector == nullptr) continue;
      vectors.push_back(vector);
      numbers.push_back(i);
    }
    // With guests, as a build asks, since Partitioner::Assign may break a tie another way.
    const auto each = static_cast<size_t>(model.spec().partitions_per_row);
    std::vector<int32_t> chosen(vectors.size() * each);
    partitioner.AssignWithGuests(vectors, each, chosen);
    for (size_t i = 0; i < numbers.size(); ++i) homes[numbers[i]] = chosen[i * each];
    return Status::OK();
  };
  const int64_t grain =
      GrainFor(threads, std::ssize(homes), static_cast<int64_t>(AssignChunkRows(dimension)));
  ARROW_RETURN_NOT_OK(ParallelForRanges(threads, std::ssize(homes), grain, assign));
  return homes;
}

}  // namespace pilum
