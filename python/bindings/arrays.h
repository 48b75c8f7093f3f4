// NumPy arrays, through NumPy's own C API: for a single query the generic routes cost more than
// everything else in the binding.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "call.h"

namespace pilum::python {

// The contents of a C-contiguous array, which `owner` keeps alive.
template <typename T>
struct ArrayView {
  nb::object owner;
  std::span<T> values;
  std::span<const intptr_t> shape;
};

// Call once, before anything else here.
void LoadNumpy();

bool IsNumpyBool(nb::handle value);

// These copy only if `value` is not already an array of the right type and layout. `name` is for
// messages.
ArrayView<const float> ToFloats(std::string_view name, nb::handle value);
ArrayView<const int64_t> ToRowIds(nb::handle value);

// Not initialised.
ArrayView<float> NewFloats(int64_t rows, int64_t columns);
ArrayView<int64_t> NewRowIds(int64_t rows, int64_t columns);

}  // namespace pilum::python
