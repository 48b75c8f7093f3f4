#include "ingest/labels.h"

#include <arrow/array/builder_binary.h>
#include <arrow/record_batch.h>

#include <algorithm>
#include <utility>

#include "ingest/file_formats.h"
#include "ingest/infer_schema.h"
#include "ingest/npy_header.h"
#include "ingest/text.h"
#include "ingest/text_source.h"

namespace pilum {
namespace {

bool HasVectorColumn(const FileSurvey& survey) {
  const auto& fields = survey.schema->fields();
  return std::any_of(fields.begin(), fields.end(), [](const auto& field) {
    return MayHoldVectors(*field) || field->type()->id() == arrow::Type::FIXED_SIZE_LIST;
  });
}

std::string LabelName(const ImportOptions& options) {
  return options.column_names.empty() ? "label" : options.column_names[0];
}

// One label on each line, whatever characters it has. Blank lines at the end are none.
Result<ReaderPtr> ReadLabelLines(const InputFile& file, const ImportOptions& options) {
  ARROW_ASSIGN_OR_RAISE(TextSource source, TextSource::Open(file, options));
  const auto schema = arrow::schema({arrow::field(LabelName(options), arrow::utf8())});
  return MakeBatchStream(schema, [=, blank_lines = int64_t{0}]() mutable -> Result<BatchPtr> {
    const std::string_view text = source.text();
    if (text.empty()) return nullptr;
    arrow::StringBuilder labels;
    for (size_t at = 0; at < text.size(); at = NextLine(text, at)) {
      const std::string_view line = LineFrom(text, at);
      if (line.empty()) {
        ++blank_lines;
        continue;
      }
      ARROW_RETURN_NOT_OK(labels.AppendNulls(std::exchange(blank_lines, 0)));
      ARROW_RETURN_NOT_OK(labels.Append(line));
    }
    ARROW_RETURN_NOT_OK(source.NextBlock());
    ARROW_ASSIGN_OR_RAISE(const ArrayPtr column, labels.Finish());
    return arrow::RecordBatch::Make(schema, column->length(), {column});
  });
}

Result<FileSurvey> SurveyLabelLines(const InputFile& file, const ImportOptions& options) {
  ARROW_ASSIGN_OR_RAISE(const ReaderPtr lines, ReadLabelLines(file, options));
  FileSurvey survey{.schema = lines->schema(),
                    .read = [=](const arrow::Schema&) { return ReadLabelLines(file, options); }};
  int64_t count = 0;
  for (const Result<BatchPtr>& batch : *lines) {
    ARROW_RETURN_NOT_OK(batch);
    count += (*batch)->num_rows();
  }
  survey.num_rows = count;
  return survey;
}

// What the files of vectors that are no CSV and have two axes hold together.
struct SureVectors {
  int64_t count = 0;
  int dimension = 0;
};

int DimensionOfSurvey(const FileSurvey& survey) {
  const TypePtr& type = survey.schema->field(0)->type();
  return type->id() == arrow::Type::FIXED_SIZE_LIST
             ? static_cast<const arrow::FixedSizeListType&>(*type).list_size()
             : 0;
}

std::optional<ArrayLayout> FlatNpyLayout(const InputFile& file) {
  if (file.format != "npy") return std::nullopt;
  const auto opened = file.open();
  const auto layout = opened.ok() ? ReadNpyHeader(**opened) : opened.status();
  return layout.ok() && layout->shape.size() == 1 ? std::optional(*layout) : std::nullopt;
}

// An array with one axis, and columns of numbers, are vectors on their own. Beside as many vectors
// of another dimension they are labels.
Result<bool> HoldsLabels(const InputFile& file, const Result<FileSurvey>& survey,
                         const SureVectors& sure) {
  if (!survey.ok() || !HasVectorColumn(*survey)) return true;
  if (const auto flat = FlatNpyLayout(file)) {
    return !arrow::is_floating(flat->value_type->id()) ||
           (flat->shape[0] == sure.count && sure.count != sure.dimension);
  }
  if (survey->joined_columns == 0 || survey->num_rows != sure.count) return false;
  if (survey->joined_columns != static_cast<size_t>(sure.dimension)) return true;
  return file.Blame(
      InvalidInput("its numbers may be more vectors, or labels of the others; import ",
                   "it on its own, or list one of those columns in text_columns"));
}

Result<FileSurvey> SurveyLabels(const InputFile& file, const Result<FileSurvey>& first_try,
                                std::optional<int64_t> num_vectors, ImportOptions options) {
  if (file.format == "npy") return SurveyWithLibrary(file, options);
  const size_t num_columns = first_try.ok() ? first_try->schema->fields().size() : 0;
  if (num_columns == 1 && first_try->schema->field(0)->name() == "column_0") {
    options.column_names = {LabelName(options)};
    return SurveyFile(file, options);
  }
  if (first_try.ok() && first_try->joined_columns > 0) {
    if (FamilyOf(file.format) == "csv") return SurveyCsv(file, options, /*labels=*/true);
    return InvalidInput("its columns of numbers read as vectors; list one of them in text_columns");
  }
  if (FamilyOf(file.format) != "csv" || options.header == true || options.delimiter ||
      num_columns == 1)
    return first_try;
  // Spaces and commas in a plain list are text, even if every line has as many.
  ARROW_ASSIGN_OR_RAISE(const TextSource start, TextSource::Open(file, options));
  const std::string_view marks = ExtensionOf(file.path) == "csv" ? "\t,;\"" : "\t";
  const std::string_view line = LineFrom(start.text(), 0);
  // A line of numbers alone is the start of vectors with a fault in them.
  const bool numbers = line.find_first_not_of("0123456789.eE+-,;[] ") == std::string::npos &&
                       std::any_of(line.begin(), line.end(), IsDecimalDigit);
  if (line.find_first_of(marks) != std::string::npos || (numbers && !first_try.ok()))
    return first_try;
  ARROW_ASSIGN_OR_RAISE(FileSurvey lines, SurveyLabelLines(file, options));
  return first_try.ok() && lines.num_rows != num_vectors ? first_try : std::move(lines);
}

Status CountsDiffer(const InputFile& labels, std::string_view detail) {
  return InvalidInput("its vectors and the labels in ", labels.path, " must be as many, but ",
                      detail);
}

// One file of labels, which may serve several files of vectors in turn.
struct LabelRows {
  SurveyedFile labels;
  ReaderPtr rows;
  BatchPtr pending;

  // Up to `count` rows; null at the end.
  Result<BatchPtr> Take(int64_t count) {
    if (pending == nullptr || pending->num_rows() == 0) {
      ARROW_ASSIGN_OR_RAISE(pending, labels.file.Blame(rows->Next()));
      if (pending == nullptr) return pending;
    }
    count = std::min(count, pending->num_rows());
    return std::exchange(pending, pending->Slice(count))->Slice(0, count);
  }
};

Result<std::shared_ptr<arrow::Schema>> SideBySide(const arrow::Schema& labels,
                                                  const arrow::Schema& vectors) {
  return labels.AddField(labels.num_fields(), vectors.field(0));
}

// The labels start with the `first` file of vectors, and must end with the `last`.
Result<SurveyedFile> WithLabelColumns(SurveyedFile vectors,
                                      const std::shared_ptr<LabelRows>& shared, bool first,
                                      bool last) {
  const FileSurvey& labels = shared->labels.survey;
  ARROW_ASSIGN_OR_RAISE(vectors.survey.schema, SideBySide(*labels.schema, *vectors.survey.schema));
  vectors.survey.is_csv = labels.is_csv;
  if (first) {
    for (const std::string& note : labels.skipped) {
      vectors.survey.skipped.push_back(Concat("in ", shared->labels.file.path, ", ", note));
    }
  }
  vectors.survey.read =
      [=, read = vectors.survey.read](const arrow::Schema& joint) -> Result<ReaderPtr> {
    ARROW_ASSIGN_OR_RAISE(const ReaderPtr rows, read(joint));
    if (first) {
      shared->pending = nullptr;
      ARROW_ASSIGN_OR_RAISE(shared->rows,
                            shared->labels.file.Blame(shared->labels.survey.read(joint)));
    }
    ARROW_ASSIGN_OR_RAISE(const auto schema, SideBySide(*shared->rows->schema(), *rows->schema()));
    return MakeBatchStream(schema, [=, pending = BatchPtr()]() mutable -> Result<BatchPtr> {
      if (pending == nullptr || pending->num_rows() == 0) {
        ARROW_ASSIGN_OR_RAISE(pending, rows->Next());
      }
      if (pending == nullptr && !last) return pending;
      ARROW_ASSIGN_OR_RAISE(const BatchPtr taken, shared->Take(pending ? pending->num_rows() : 1));
      if ((taken == nullptr) != (pending == nullptr)) {
        return CountsDiffer(shared->labels.file,
                            taken ? "the vectors end first" : "the labels end first");
      }
      if (taken == nullptr) {
        shared->rows = nullptr;
        return taken;
      }
      arrow::ArrayVector columns = taken->columns();
      columns.push_back(pending->column(0)->Slice(0, taken->num_rows()));
      pending = pending->Slice(taken->num_rows());
      return arrow::RecordBatch::Make(schema, taken->num_rows(), std::move(columns));
    });
  };
  return vectors;
}

}  // namespace

Result<std::optional<std::vector<SurveyedFile>>> JoinLabels(
    const std::vector<InputFile>& files, const std::vector<Result<FileSurvey>>& surveys,
    const ImportOptions& options) {
  SureVectors sure;
  for (size_t i = 0; i < files.size(); ++i) {
    const Result<FileSurvey>& survey = surveys[i];
    if (!survey.ok() || survey->schema->num_fields() != 1 || DimensionOfSurvey(*survey) == 0 ||
        FlatNpyLayout(files[i]))
      continue;
    sure = {sure.count + survey->num_rows.value_or(0), DimensionOfSurvey(*survey)};
  }
  std::vector<SurveyedFile> vectors;
  std::vector<size_t> label_files;
  for (size_t i = 0; i < files.size(); ++i) {
    const Result<FileSurvey>& survey = surveys[i];
    ARROW_ASSIGN_OR_RAISE(const bool holds_labels, HoldsLabels(files[i], survey, sure));
    if (holds_labels) {
      label_files.push_back(i);
    } else if (survey->schema->num_fields() == 1) {
      vectors.push_back({files[i], *survey});
    } else {
      return std::nullopt;
    }
  }
  if (vectors.empty() || label_files.empty()) return std::nullopt;
  if (label_files.size() != 1 && label_files.size() != vectors.size()) {
    return InvalidInput("there are ", vectors.size(), " files of vectors and ", label_files.size(),
                        " of labels, such as ", files[label_files[0]].path,
                        "; name one file of labels, ",
                        "or one for each file of vectors, or set format to choose one kind");
  }
  const size_t share = vectors.size() / label_files.size();
  std::vector<SurveyedFile> joined;
  for (size_t i = 0; i < label_files.size(); ++i) {
    const std::span own = std::span(vectors).subspan(i * share, share);
    std::optional<int64_t> count = 0;
    for (const SurveyedFile& part : own) {
      count = count && part.survey.num_rows ? std::optional(*count + *part.survey.num_rows)
                                            : std::nullopt;
    }
    const InputFile& file = files[label_files[i]];
    const Result<FileSurvey> labels = SurveyLabels(file, surveys[label_files[i]], count, options);
    // A damaged file of vectors has been taken for labels, and its own fault says more.
    if (!labels.ok() && file.format == "npy")
      ARROW_RETURN_NOT_OK(file.Blame(surveys[label_files[i]].status()));
    ARROW_RETURN_NOT_OK(file.Blame(labels.status()));
    if (count && labels->num_rows && count != labels->num_rows) {
      return own[0].file.Blame(CountsDiffer(
          file, Concat("they are ", *count, " and ", *labels->num_rows,
                       "; set header if the first line of the labels is or is not one")));
    }
    const auto shared = std::make_shared<LabelRows>(LabelRows{{file, *labels}});
    for (size_t part = 0; part < share; ++part) {
      ARROW_ASSIGN_OR_RAISE(joined.emplace_back(),
                            WithLabelColumns(own[part], shared, part == 0, part + 1 == share));
    }
  }
  return joined;
}

}  // namespace pilum
