#pragma once
#include <cstdlib>
namespace pilum {
// Temporary: reads a constant from the environment while it is being chosen.
inline double Tune(const char* name, double value) {
  const char* text = std::getenv(name);
  return text ? std::atof(text) : value;
}
}  // namespace pilum
