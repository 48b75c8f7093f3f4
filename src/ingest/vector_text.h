// Vectors as programs print them: [0.1, 0.2], [0.1 0.2], {0.1,0.2}, (0.1, 0.2), [0,1; 0,2],
// array([0.1, 0.2], dtype=float32), [np.float32(0.1)], bare 0.1 0.2, and lists of these.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "base/status.h"

namespace pilum {

// The values of any number of vectors, one after another.
struct VectorValues {
  std::vector<double> values;
  std::vector<int64_t> missing;     // positions in `values`, ascending
  std::vector<int32_t> offsets{0};  // where each vector starts and the last one ends

  void AddMissing() {
    missing.push_back(static_cast<int64_t>(values.size()));
    values.push_back(0);
  }
  void EndVector() { offsets.push_back(static_cast<int32_t>(values.size())); }
};

// A quick look at both ends of trimmed text: 1 if it seems to be a vector in brackets, 2 for a list
// of vectors, else 0.
int VectorTextDepth(std::string_view text);

// Stricter than that: a short text must parse, so that "(2nd edition)" is no vector.
bool IsVectorText(std::string_view text);

// Commas are decimal marks when semicolons or spaces do the separating, as in "0,5 1,25".
bool HasDecimalCommas(std::string_view body);

// Whether any number in the text is written as a float.
bool HasFloatText(std::string_view text);

// Appends the vectors in `text` to `out`: one, or any number if the text is a list of vectors.
Status ParseVectorText(std::string_view text, VectorValues& out);

}  // namespace pilum
