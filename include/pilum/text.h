// How text becomes the terms of keyword search. See docs/keywords.md.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace pilum {

struct TextOptions {
  std::string language = "English";  // chooses the stemmer and the stop words
  bool stem = true;
  bool remove_stop_words = true;
  std::optional<std::vector<std::string>> custom_stop_words;  // in place of the language's
  bool ascii_folding = true;                                  // accents do not count
};

// Stems come from Snowball's C library, which is loaded when it is first needed. This names its
// file, by default "libstemmer.so". It has no effect once the library is loaded.
void SetSnowballLibrary(const std::string& path);

}  // namespace pilum
