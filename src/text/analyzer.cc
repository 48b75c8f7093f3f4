#include "text/analyzer.h"

#include <algorithm>

#include "base/hash.h"
#include "base/text.h"
#include "store/record_file.h"
#include "table/snapshot.h"
#include "text/stop_words.h"
#include "text/words.h"

namespace pilum {
namespace {

constexpr std::string_view kLanguagesWithoutStems[] = {"chinese", "japanese", "korean", "thai"};

Status CheckLanguage(const std::string& language, const std::string& as_given) {
  ARROW_ASSIGN_OR_RAISE(std::vector<std::string> known, SnowballLanguages());
  if (std::ranges::count(known, language) > 0) return Status::OK();
  known.insert(known.end(), std::begin(kLanguagesWithoutStems), std::end(kLanguagesWithoutStems));
  std::ranges::sort(known);
  return InvalidInput("there is no language '", as_given, "'; the languages are ",
                      QuotedList(known));
}

// An entry such as "don't" stops each of its words.
Result<std::vector<std::string>> FoldStopWords(const std::vector<std::string>& given) {
  std::vector<std::string_view> texts(given.begin(), given.end());
  ARROW_ASSIGN_OR_RAISE(const auto normalized, NormalizeTexts(texts));
  std::vector<std::string> words;
  for (const std::string_view text : texts) {
    ForEachWord(text, WordsOf::kQuery,
                [&](std::string_view word, uint32_t) { AppendFolded(word, words.emplace_back()); });
  }
  std::ranges::sort(words);
  words.erase(std::unique(words.begin(), words.end()), words.end());
  return words;
}

// A word of any length, such as a hash, is still found, and by nothing but itself.
void Shorten(std::string& term) {
  const std::string digest = HexDigest(HashBytes<char>(0, term));
  term.resize(kMaxTermBytes - digest.size());
  term += digest;
}

}  // namespace

Result<TextSettings> TextSettings::Resolve(const TextOptions& options) {
  TextSettings settings = {.language = ToLower(options.language),
                           .fold_accents = options.ascii_folding};
  const std::vector<std::string> usual = StopWordsOf(settings.language);
  if (std::ranges::count(kLanguagesWithoutStems, settings.language) == 0) {
    settings.stem = options.stem;
    if (options.stem || usual.empty())
      ARROW_RETURN_NOT_OK(CheckLanguage(settings.language, options.language));
  }
  if (options.remove_stop_words) {
    ARROW_ASSIGN_OR_RAISE(settings.stop_words,
                          FoldStopWords(options.custom_stop_words.value_or(usual)));
  }
  return settings.Current();
}

Result<TextOptions> TextSettings::AsOptions() const {
  TextOptions options = {.language = language,
                         .stem = stem,
                         .remove_stop_words = !stop_words.empty(),
                         .ascii_folding = fold_accents};
  ARROW_ASSIGN_OR_RAISE(const auto usual, FoldStopWords(StopWordsOf(language)));
  if (options.remove_stop_words && stop_words != usual) options.custom_stop_words = stop_words;
  return options;
}

Result<TextSettings> TextSettings::Current() const {
  TextSettings current = *this;
  if (stem) {
    ARROW_ASSIGN_OR_RAISE(current.stemmer_release, SnowballRelease());
  }
  return current;
}

void TextSettings::Put(RecordWriter& record) const {
  record.PutString("language", language);
  record.PutInt("stem", stem ? 1 : 0);
  record.PutInt("fold_accents", fold_accents ? 1 : 0);
  record.PutStrings("stop_words", stop_words);
  record.PutInt("stemmer_release", stemmer_release);
}

Result<TextSettings> TextSettings::Get(const Record& record) {
  TextSettings settings;
  ARROW_ASSIGN_OR_RAISE(settings.language, record.GetString("language"));
  ARROW_ASSIGN_OR_RAISE(settings.stem, record.GetInt("stem"));
  ARROW_ASSIGN_OR_RAISE(settings.fold_accents, record.GetInt("fold_accents"));
  ARROW_ASSIGN_OR_RAISE(settings.stop_words, record.GetStrings("stop_words"));
  ARROW_ASSIGN_OR_RAISE(settings.stemmer_release, record.GetInt("stemmer_release"));
  if (std::ranges::is_sorted(settings.stop_words)) return settings;
  return Corrupt(record.source(), " has stop words that are out of order");
}

Result<Analyzer> Analyzer::Make(const TextSettings& settings) {
  Analyzer analyzer(settings);
  if (settings.stem) {
    ARROW_ASSIGN_OR_RAISE(analyzer.stemmer_, Stemmer::Make(settings.language));
  }
  return analyzer;
}

const std::string& Analyzer::TermOf(std::string_view word) {
  term_.clear();
  AppendFolded(word, term_);
  if (std::ranges::binary_search(settings_->stop_words, term_)) {
    term_.clear();
    return term_;
  }
  // English has accents only on loans. The rules of other languages depend on theirs.
  if (settings_->fold_accents && settings_->language == "english") term_ = WithoutAccents(term_);
  if (stemmer_ && term_.size() < kMaxTermBytes) stemmer_->Stem(term_);
  if (settings_->fold_accents) term_ = WithoutAccents(term_);
  if (term_.size() >= kMaxTermBytes) Shorten(term_);
  return term_;
}

}  // namespace pilum
