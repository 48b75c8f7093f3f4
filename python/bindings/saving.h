// Saving, loading and pickling, which models and segments do alike.
#pragma once

#include <string>
#include <string_view>

#include "arguments.h"
#include "pilum/table_options.h"

namespace pilum::python {

struct Location {
  std::string uri;
  StorageOptions storage_options;
};

inline Location ReadLocation(const nb::kwargs& given) {
  Arguments arguments(given);
  Location location{arguments.RequirePath("uri"), {}};
  arguments.Read("storage_options", location.storage_options);
  arguments.Finish();
  return location;
}

template <typename T>
T Load(const nb::kwargs& given) {
  const Location from = ReadLocation(given);
  return Run([&] { return T::Load(from.uri, from.storage_options); });
}

template <typename T>
void Save(const T& value, const nb::kwargs& given) {
  const Location to = ReadLocation(given);
  Run([&] { return value.Save(to.uri, to.storage_options); });
}

template <typename T>
nb::bytes Serialize(const T& value) {
  const std::string bytes = Run([&] { return value.Serialize(); });
  return nb::bytes(bytes.data(), bytes.size());
}

template <typename T>
T Deserialize(const nb::bytes& bytes) {
  const std::string_view view(bytes.c_str(), bytes.size());
  return Run([&] { return T::Deserialize(view); });
}

}  // namespace pilum::python
