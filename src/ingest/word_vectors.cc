// A word and its vector in each row, as word2vec, GloVe and fastText write them. There is no
// quoting, a word is always text, and a first line may give the count and the dimension.
#include <arrow/array/array_nested.h>
#include <arrow/array/builder_binary.h>
#include <arrow/array/builder_primitive.h>
#include <arrow/record_batch.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <span>
#include <utility>

#include "ingest/formats.h"
#include "ingest/text.h"
#include "ingest/text_source.h"

namespace pilum {
namespace {

constexpr size_t kSampledWordLines = 64;
constexpr size_t kMaxBinaryWordBytes = 65536;

struct WordShape {
  std::optional<int64_t> count;  // if a first line gives it
  int64_t dimension = 0;
};

// Takes the last field off `line`, which is left trimmed at its end.
std::string_view TakeLastField(std::string_view& line) {
  size_t begin = line.size();
  while (begin > 0 && !IsBlank(line[begin - 1])) --begin;
  const std::string_view field = line.substr(begin);
  while (begin > 0 && IsBlank(line[begin - 1])) --begin;
  line = line.substr(0, begin);
  return field;
}

// How many numbers follow the word, which is left in `line`. GloVe has a few words with spaces.
int64_t TakeTrailingNumbers(std::string_view& line) {
  for (int64_t count = 0;; ++count) {
    std::string_view rest = line;
    if (!ParseDouble(TakeLastField(rest), '.') || rest.empty()) return count;
    line = rest;
  }
}

std::optional<WordShape> ParseCountLine(std::string_view line) {
  const auto dimension = ParsePlainInteger(TakeLastField(line));
  const auto count = ParsePlainInteger(line);
  if (!count || !dimension || *count < 0 || *dimension < 1) return std::nullopt;
  return WordShape{count, *dimension};
}

std::vector<std::string_view> FirstLines(std::string_view text) {
  std::vector<std::string_view> lines;
  for (size_t at = 0; at < text.size() && lines.size() < kSampledWordLines;) {
    if (const auto line = Trim(LineFrom(text, at)); !line.empty()) lines.push_back(line);
    at = NextLine(text, at);
  }
  return lines;
}

// A first line of two integers is a row like the others only if those have one number too.
WordShape ShapeOfLines(std::vector<std::string_view> lines) {
  if (lines.empty()) return {};
  const std::optional<WordShape> stated = ParseCountLine(lines[0]);
  const int64_t found = TakeTrailingNumbers(lines[stated && lines.size() > 1 ? 1 : 0]);
  return stated && (found != 1 || stated->dimension == 1) ? *stated : WordShape{.dimension = found};
}

// Whether what precedes the last numbers of a line is more likely several cells than a word.
bool IsCellsOfTable(std::string_view word) {
  const size_t mark = word.find_last_of(",;|");
  return word.find_first_of(" \t") != std::string_view::npos ||
         (mark != std::string_view::npos && ParseDouble(word.substr(mark + 1), '.'));
}

std::string WordColumnName(const ImportOptions& options) {
  if (!options.column_names.empty()) return options.column_names[0];
  std::vector<std::string> texts;
  for (const auto& field : StoredFields(options)) {
    if (arrow::is_string(field->type()->id())) texts.push_back(field->name());
  }
  return texts.size() == 1 ? texts[0] : "column_0";
}

// Collects rows into batches, and holds their number to the one that the file states.
class WordRows {
 public:
  WordRows(const WordShape& shape, std::shared_ptr<arrow::Schema> schema)
      : shape_(shape), schema_(std::move(schema)) {}

  Status Add(std::string_view word, const std::vector<float>& vector) {
    ++count_;
    ARROW_RETURN_NOT_OK(words_.Append(word));
    return values_.AppendValues(vector);
  }

  int64_t count() const { return count_; }

  // Null at the end.
  Result<BatchPtr> TakeBatch(bool at_end) {
    if (at_end && shape_.count.value_or(count_) != count_) {
      return InvalidInput("the first line gives ", shape_.count.value_or(0),
                          " words, but the file ", "has ", count_,
                          "; if it was shortened on purpose, set skip_rows to 1");
    }
    if (at_end && words_.length() == 0) return nullptr;
    ARROW_ASSIGN_OR_RAISE(const ArrayPtr words, words_.Finish());
    ARROW_ASSIGN_OR_RAISE(const ArrayPtr values, values_.Finish());
    ARROW_ASSIGN_OR_RAISE(const ArrayPtr vectors,
                          arrow::FixedSizeListArray::FromArrays(values, schema_->field(1)->type()));
    return arrow::RecordBatch::Make(schema_, words->length(), {words, vectors});
  }

 private:
  WordShape shape_;
  std::shared_ptr<arrow::Schema> schema_;
  arrow::StringBuilder words_;
  arrow::FloatBuilder values_;
  int64_t count_ = 0;
};

Result<FileSurvey> SurveyOfShape(const WordShape& shape, const ImportOptions& options) {
  if (shape.dimension < 1 || shape.dimension > kMaxDimension) {
    return InvalidInput("a word must be followed by 1 to ", kMaxDimension, " numbers, but the ",
                        "first has ", shape.dimension);
  }
  const auto& names = options.column_names;
  const auto vector = arrow::fixed_size_list(arrow::float32(), static_cast<int>(shape.dimension));
  FileSurvey survey{
      .schema = arrow::schema(
          {arrow::field(WordColumnName(options), arrow::utf8()),
           arrow::field(names.size() > 1 ? names[1] : DefaultVectorName(options), vector)}),
      .num_rows = shape.count};
  if (shape.count) survey.skipped.emplace_back("the first line, a count of words and dimensions");
  return survey;
}

// Leaves the word in `line`.
Status ParseWordLine(std::string_view& line, std::vector<float>& vector) {
  std::string_view word = line;
  bool whole = true;
  for (size_t i = vector.size(); whole && i-- > 0;) {
    const auto value = ParseDouble(TakeLastField(word), '.');
    whole = value.has_value();
    vector[i] = static_cast<float>(value.value_or(0));
    if (std::isinf(vector[i]) && std::isfinite(value.value_or(0))) {
      return InvalidInput(value.value_or(0), " cannot be stored as float");
    }
  }
  if (!whole || word.empty() || TakeTrailingNumbers(word) > 0) {
    const int64_t found = TakeTrailingNumbers(line);
    return InvalidInput(Quoted(line), " is followed by ", found, " numbers, but the dimension is ",
                        vector.size());
  }
  line = word;
  return Status::OK();
}

Result<ReaderPtr> ReadWordLines(const InputFile& file, const ImportOptions& options,
                                const WordShape& shape,
                                const std::shared_ptr<arrow::Schema>& schema) {
  ARROW_ASSIGN_OR_RAISE(TextSource source, TextSource::Open(file, options));
  const auto rows = std::make_shared<WordRows>(shape, schema);
  std::vector<float> vector(static_cast<size_t>(shape.dimension));
  return MakeBatchStream(
      schema, [=, in_header = shape.count.has_value()]() mutable -> Result<BatchPtr> {
        const std::string_view text = source.text();
        for (size_t at = 0; at < text.size(); at = NextLine(text, at)) {
          std::string_view line = Trim(LineFrom(text, at));
          if (line.empty() || std::exchange(in_header, false)) continue;
          if (const Status parsed = ParseWordLine(line, vector); !parsed.ok()) {
            return InvalidInput("line ", source.LineAt(at), ": ", parsed.message(),
                                "; mend the line, or list it in skip_lines");
          }
          ARROW_RETURN_NOT_OK(rows->Add(line, vector));
        }
        ARROW_ASSIGN_OR_RAISE(const bool more, source.NextBlock());
        return rows->TakeBatch(!more);
      });
}

// Each word ends with a space, and its float32 values may be followed by a line break.
struct BinaryWords {
  TextStream stream;
  std::string buffer;
  std::vector<float> vector;
  std::shared_ptr<WordRows> rows;
  TextDecoder decode;  // for words that are not UTF-8, which word2vec makes by cutting long ones

  Result<BatchPtr> operator()() {
    ARROW_ASSIGN_OR_RAISE(const bool more, stream.Append(kTextBlockBytes, buffer));
    const size_t vector_bytes = 4 * vector.size();
    size_t at = 0;
    while (true) {
      if (at < buffer.size() && buffer[at] == '\n') ++at;
      const size_t end = std::min(buffer.find(' ', at), buffer.size());
      const std::string_view word = std::string_view(buffer).substr(at, end - at);
      if (word.size() > kMaxBinaryWordBytes)
        return InvalidInput("word ", rows->count(), " never ends");
      if (end + 1 + vector_bytes > buffer.size()) break;
      ARROW_ASSIGN_OR_RAISE(const std::string text,
                            decode && !IsText(word) ? decode(word) : std::string(word));
      if (!IsText(text)) {
        return InvalidInput("word ", rows->count(), " is not UTF-8 text: ", Quoted(word),
                            "; set encoding for such words, as to 'latin-1'");
      }
      std::memcpy(vector.data(), &buffer[end + 1], vector_bytes);
      ARROW_RETURN_NOT_OK(rows->Add(text, vector));
      at = end + 1 + vector_bytes;
    }
    buffer.erase(0, at);
    if (!more && !buffer.empty()) {
      return InvalidInput("the file is truncated after ", rows->count(), " words");
    }
    return rows->TakeBatch(!more);
  }
};

}  // namespace

Result<bool> HoldsWordVectors(const InputFile& file, const ImportOptions& options) {
  const bool plain = options.quoting.value_or(Quoting::kNone) == Quoting::kNone &&
                     options.delimiter.value_or(' ') == ' ' && options.decimal != ',';
  if (!plain || options.header == true) return false;
  ARROW_ASSIGN_OR_RAISE(const TextSource source, TextSource::Open(file, options));
  const std::vector<std::string_view> lines = FirstLines(source.text());
  const WordShape shape = ShapeOfLines(lines);
  if (shape.dimension < 2) return false;
  const std::span rows = std::span(lines).subspan(shape.count ? 1 : 0);
  // A header of dimensions 0, 1, 2 and so on, as pandas writes it.
  if (lines[0].ends_with(Concat(' ', shape.dimension - 2, ' ', shape.dimension - 1))) return false;
  bool has_word = shape.count.has_value();
  size_t fitting = 0;
  bool all_quoted = !shape.count;
  for (const std::string_view line : rows) {
    std::string_view word = line;
    if (TakeTrailingNumbers(word) != shape.dimension) continue;
    // CSV puts a word in quotes for a space or a quote in it, or else all words.
    const bool quoted =
        !shape.count && word.size() > 2 && word.starts_with('"') && word.ends_with('"');
    if (quoted && word.find_first_of(" \"", 1) < word.size() - 1) return false;
    if (line.find('\t', word.size() + 1) != std::string_view::npos) return false;
    all_quoted = all_quoted && quoted;
    fitting += IsCellsOfTable(word) ? 0 : 1;
    has_word = has_word || !ParseDouble(word, '.');
  }
  return has_word && !all_quoted && fitting * 2 > rows.size();
}

Result<FileSurvey> SurveyWordVectors(const InputFile& file, const ImportOptions& options) {
  ARROW_ASSIGN_OR_RAISE(const TextSource source, TextSource::Open(file, options));
  const WordShape shape = ShapeOfLines(FirstLines(source.text()));
  ARROW_ASSIGN_OR_RAISE(FileSurvey survey, SurveyOfShape(shape, options));
  survey.read = [=, schema = survey.schema](const arrow::Schema&) {
    return ReadWordLines(file, options, shape, schema);
  };
  return survey;
}

Result<FileSurvey> SurveyBinaryWordVectors(const InputFile& file, const ImportOptions& options) {
  BinaryWords start;
  ARROW_ASSIGN_OR_RAISE(start.stream, TextStream::Open(file, {}));
  ARROW_RETURN_NOT_OK(start.stream.Append(kTextBlockBytes, start.buffer));
  if (start.buffer.starts_with("\xba\x16\x4f\x2f")) {
    return InvalidInput("this is a fastText model; import its .vec file");
  }
  const std::optional<WordShape> shape = ParseCountLine(Trim(LineFrom(start.buffer, 0)));
  if (!shape) {
    return InvalidInput("it does not start with a count and a dimension, as word2vec's format ",
                        "does; set format to the file's own, such as fbin");
  }
  const size_t header_size = NextLine(start.buffer, 0);
  // word2vec writes its text format under any name.
  std::string_view first = Trim(LineFrom(start.buffer, header_size));
  if (IsText(first) && TakeTrailingNumbers(first) == shape->dimension) {
    return SurveyWordVectors(file, options);
  }
  ARROW_ASSIGN_OR_RAISE(FileSurvey survey, SurveyOfShape(*shape, options));
  survey.read = [=, shape = *shape,
                 schema = survey.schema](const arrow::Schema&) -> Result<ReaderPtr> {
    BinaryWords words{.vector = std::vector<float>(static_cast<size_t>(shape.dimension)),
                      .rows = std::make_shared<WordRows>(shape, schema)};
    ARROW_ASSIGN_OR_RAISE(words.stream, TextStream::Open(file, {}));
    ARROW_RETURN_NOT_OK(words.stream.Append(kTextBlockBytes, words.buffer));
    words.buffer.erase(0, header_size);
    if (options.new_decoder) {
      ARROW_ASSIGN_OR_RAISE(words.decode, options.new_decoder());
    }
    return MakeBatchStream(schema, std::move(words));
  };
  return survey;
}

}  // namespace pilum
