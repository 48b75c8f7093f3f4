// Stemming, by Snowball's library (snowballstem.org).
//
// It is loaded at run time, so that Pilum compiles without it. The Python package names the copy
// that PyStemmer brings.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "base/status.h"

namespace pilum {

// In lower case.
Result<std::vector<std::string>> SnowballLanguages();

// Tells releases apart, whose stems differ. The library states no version, but each release that
// has changed stems has also added languages, so this is a digest of their names.
Result<int64_t> SnowballRelease();

// For one thread.
class Stemmer {
 public:
  static Result<Stemmer> Make(const std::string& language);

  void Stem(std::string& word);  // in lower case

 private:
  struct Library;
  friend Result<std::vector<std::string>> SnowballLanguages();
  static Result<const Library*> Load();

  const Library* library_ = nullptr;
  std::shared_ptr<void> stemmer_;
};

}  // namespace pilum
