// Turns words into terms. Rows and queries go through the same steps: see docs/keywords.md.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "pilum/text.h"
#include "text/snowball.h"

namespace pilum {

class Record;
class RecordWriter;

inline constexpr size_t kMaxTermBytes = 96;

// TextOptions, resolved. Each segment of an index stores them.
struct TextSettings {
  std::string language;  // in lower case
  bool stem = false;
  bool fold_accents = false;
  std::vector<std::string> stop_words;  // folded and sorted
  int64_t stemmer_release = 0;          // SnowballRelease(), or 0 without stems

  static Result<TextSettings> Resolve(const TextOptions& options);
  Result<TextOptions> AsOptions() const;  // that resolve to these
  // The same settings under the stemmer that this process has.
  Result<TextSettings> Current() const;

  void Put(RecordWriter& record) const;
  static Result<TextSettings> Get(const Record& record);

  bool operator==(const TextSettings&) const = default;
};

// For one thread. The settings must outlive it.
class Analyzer {
 public:
  static Result<Analyzer> Make(const TextSettings& settings);

  // For a word from ForEachWord. Empty for a stop word; valid until the next call.
  const std::string& TermOf(std::string_view word);

 private:
  explicit Analyzer(const TextSettings& settings) : settings_(&settings) {}

  const TextSettings* settings_;
  std::optional<Stemmer> stemmer_;
  std::string term_;
};

}  // namespace pilum
