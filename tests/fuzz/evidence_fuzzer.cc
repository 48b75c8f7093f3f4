// The stored evidence of a sample of queries, as floats.
#include <cstring>
#include <vector>

#include "fuzz.h"
#include "ivf/evidence.h"

namespace pilum::fuzz {

void FuzzEvidence(std::string_view bytes) {
  std::vector<float> floats(bytes.size() / sizeof(float));
  if (!floats.empty()) std::memcpy(floats.data(), bytes.data(), floats.size() * sizeof(float));
  std::span<const float> values = floats;
  Evidence evidence;
  if (!evidence.ReadFrom(values)) return;
  const size_t step = evidence.reach.FirstStepMissing(1);
  Require(evidence.reach.Missed(step) <= 1, "the step that is found misses no more than was asked");
  std::vector<float> written;
  evidence.AppendTo(written);
  Require(written.size() == floats.size() - values.size(), "it writes as much as it has read");
}

}  // namespace pilum::fuzz
