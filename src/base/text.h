#pragma once

#include <string>
#include <string_view>

namespace pilum {

// Changes ASCII letters only, whatever the locale.
inline std::string ToLower(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  return lower;
}

}  // namespace pilum
