#include "pilum/import.h"

#include <arrow/array/util.h>
#include <arrow/record_batch.h>
#include <arrow/scalar.h>

#include <algorithm>
#include <utility>

#include "ingest/conform.h"
#include "ingest/file_formats.h"
#include "ingest/find_files.h"
#include "ingest/hidden_vectors.h"
#include "ingest/infer_schema.h"
#include "ingest/joint_schema.h"
#include "ingest/labels.h"
#include "ingest/text.h"

namespace pilum {
namespace {

using ConstantColumns = std::vector<std::pair<std::string, std::shared_ptr<arrow::Scalar>>>;

Result<FileSurvey> SurveyWithVectors(const InputFile& file, const ImportOptions& options) {
  ARROW_ASSIGN_OR_RAISE(FileSurvey survey, SurveyFile(file, options));
  ARROW_RETURN_NOT_OK(UncoverVectors(survey, FamilyOf(file.format) == "json", options));
  return survey;
}

Result<std::vector<SurveyedFile>> SurveyFiles(const std::vector<InputFile>& files,
                                              const ImportOptions& options) {
  const auto other = std::find_if(files.begin(), files.end(), [&](const InputFile& file) {
    return FamilyOf(file.format) != FamilyOf(files[0].format);
  });
  const bool may_be_labelled =
      other != files.end() || files.size() == 2 || files[0].format == "npy";
  std::vector<Result<FileSurvey>> surveys;
  for (const InputFile& file : files) {
    const Status status = surveys.emplace_back(SurveyWithVectors(file, options)).status();
    const bool may_be_labels = may_be_labelled && IsAmong(FamilyOf(file.format), "csv npy");
    if (!may_be_labels || status.IsCancelled()) ARROW_RETURN_NOT_OK(file.Blame(status));
  }
  if (may_be_labelled) {
    ARROW_ASSIGN_OR_RAISE(auto labelled, JoinLabels(files, surveys, options));
    if (labelled) return std::move(*labelled);
  }
  if (other != files.end() && other->in_folder && files[0].in_folder) {
    return InvalidInput("the folder has both ", files[0].format, " and ", other->format, " files, ",
                        files[0].path, " and ", other->path,
                        "; set format to choose, or give a pattern");
  }
  std::vector<SurveyedFile> surveyed;
  for (size_t i = 0; i < files.size(); ++i) {
    ARROW_ASSIGN_OR_RAISE(FileSurvey survey, files[i].Blame(std::move(surveys[i])));
    surveyed.push_back({files[i], std::move(survey)});
  }
  return surveyed;
}

// A key is int64 if all its values are plain integers, else text, unless the dataset has it.
arrow::FieldVector KeyFields(const std::vector<SurveyedFile>& files, const ImportOptions& options) {
  arrow::FieldVector fields;
  for (const SurveyedFile& next : files) {
    for (const auto& key : next.file.keys) {
      auto field = std::find_if(fields.begin(), fields.end(),
                                [&](const auto& known) { return known->name() == key.first; });
      if (field == fields.end())
        field = fields.insert(field, arrow::field(key.first, arrow::int64()));
      if (key.second && !ParsePlainInteger(*key.second)) *field = (*field)->WithType(arrow::utf8());
    }
  }
  for (auto& field : fields) {
    const TypePtr stored = StoredType(options, field->name());
    if (stored == nullptr || arrow::is_integer(stored->id())) continue;
    field = field->WithType(stored->id() == arrow::Type::EXTENSION ? arrow::utf8() : stored);
  }
  return fields;
}

void AddConstantColumns(FileSurvey& survey, const ConstantColumns& constants) {
  if (constants.empty()) return;
  const auto extended = [constants](const arrow::Schema& schema) {
    arrow::FieldVector fields = schema.fields();
    for (const auto& constant : constants)
      fields.push_back(arrow::field(constant.first, constant.second->type));
    return arrow::schema(std::move(fields), schema.metadata());
  };
  survey.schema = extended(*survey.schema);
  survey.read = [=, read = survey.read](const arrow::Schema& joint) -> Result<ReaderPtr> {
    ARROW_ASSIGN_OR_RAISE(const ReaderPtr rows, read(joint));
    const auto schema = extended(*rows->schema());
    return MakeBatchStream(schema, [=]() -> Result<BatchPtr> {
      ARROW_ASSIGN_OR_RAISE(BatchPtr batch, rows->Next());
      if (batch == nullptr) return batch;
      arrow::ArrayVector columns = batch->columns();
      for (const auto& constant : constants) {
        ARROW_ASSIGN_OR_RAISE(columns.emplace_back(),
                              arrow::MakeArrayFromScalar(*constant.second, batch->num_rows()));
      }
      return arrow::RecordBatch::Make(schema, batch->num_rows(), std::move(columns));
    });
  };
}

// A column of the file itself wins over a folder's key of that name.
Status AddKeyColumns(SurveyedFile& next, const arrow::FieldVector& key_fields, bool mark_absent) {
  ConstantColumns constants;
  for (const auto& field : key_fields) {
    const auto is_key = [&](const auto& key) { return key.first == field->name(); };
    const bool lacking = std::none_of(next.file.keys.begin(), next.file.keys.end(), is_key);
    if (next.survey.schema->GetFieldIndex(field->name()) >= 0 || (lacking && mark_absent)) continue;
    auto& scalar =
        constants.emplace_back(field->name(), arrow::MakeNullScalar(field->type())).second;
    for (const auto& key : next.file.keys) {
      if (key.first != field->name() || !key.second) continue;
      ARROW_ASSIGN_OR_RAISE(scalar, arrow::Scalar::Parse(field->type(), *key.second));
      ARROW_RETURN_NOT_OK(scalar->ValidateFull());
    }
  }
  AddConstantColumns(next.survey, constants);
  return Status::OK();
}

// Gives every file a mark for each column that some file or row lacks.
void MarkAbsentColumns(std::vector<SurveyedFile>& files, const arrow::Schema& joint) {
  std::vector<std::string> marked;
  for (const std::string& name : joint.field_names()) {
    const auto lacks = [&](const SurveyedFile& next) {
      return next.survey.schema->GetFieldIndex(name) < 0;
    };
    if (name.starts_with(kAbsentPrefix)) continue;
    if (joint.GetFieldIndex(Concat(kAbsentPrefix, name)) >= 0 ||
        std::any_of(files.begin(), files.end(), lacks)) {
      marked.push_back(name);
    }
  }
  for (SurveyedFile& next : files) {
    ConstantColumns marks;
    for (const std::string& name : marked) {
      const std::string mark = Concat(kAbsentPrefix, name);
      if (next.survey.schema->GetFieldIndex(mark) >= 0) continue;
      marks.emplace_back(mark, arrow::MakeScalar(next.survey.schema->GetFieldIndex(name) < 0));
    }
    AddConstantColumns(next.survey, marks);
  }
}

// Reads the files in turn, each converted to `schema` or, if its values need that, to a wider one.
struct FileSequence {
  std::shared_ptr<const std::vector<SurveyedFile>> files;
  std::shared_ptr<arrow::Schema> schema;
  size_t current = 0;
  ReaderPtr rows;

  Result<BatchPtr> operator()() {
    for (; current < files->size(); ++current, rows = nullptr) {
      ARROW_ASSIGN_OR_RAISE(BatchPtr batch, (*files)[current].file.Blame(NextOfFile()));
      if (batch != nullptr) return batch;
    }
    return nullptr;
  }

  Result<BatchPtr> NextOfFile() {
    if (rows == nullptr) {
      const FileSurvey& survey = (*files)[current].survey;
      if (survey.schema->num_fields() == 0) return nullptr;
      ARROW_ASSIGN_OR_RAISE(rows, survey.read(*schema));
      if (!rows->schema()->Equals(*schema)) {
        ARROW_ASSIGN_OR_RAISE(rows, Conform(rows, schema, BadVectors::kError));
      }
    }
    return rows->Next();
  }
};

// The schema that the conversion of each file gives. Under BadVectors::kError it has the vectors'
// dimensions, so that a bad one is refused by its file and its row there.
Result<std::shared_ptr<arrow::Schema>> SchemaOfConvertedFiles(FileSequence trial,
                                                              const ImportOptions& options) {
  const ReaderPtr no_rows =
      MakeBatchStream(trial.schema, []() -> Result<BatchPtr> { return nullptr; });
  ARROW_ASSIGN_OR_RAISE(const ReaderPtr plain, Conform(no_rows, trial.schema, BadVectors::kError));
  trial.schema = plain->schema();
  if (options.on_bad_vectors != BadVectors::kError) return trial.schema;
  std::shared_ptr<arrow::Schema> stored = options.schema;
  if (stored == nullptr) {
    std::deque<BatchPtr> leading;
    ARROW_ASSIGN_OR_RAISE(stored, InferSchema(*MakeBatchStream(trial.schema, trial), leading));
  }
  arrow::FieldVector fields = trial.schema->fields();
  for (auto& field : fields) {
    const auto match = stored->GetFieldByName(field->name());
    const auto vectors = match ? VectorTypeOf(*match->type()) : std::nullopt;
    if (vectors) field = field->WithType(ArrowVectorType(*vectors));
  }
  return arrow::schema(std::move(fields), trial.schema->metadata());
}

Status CheckImportOptions(const ImportOptions& options) {
  if (options.decimal && *options.decimal != '.' && *options.decimal != ',') {
    return InvalidInput("decimal must be '.' or ','");
  }
  if (options.delimiter &&
      std::string_view("\"\r\n").find(*options.delimiter) != std::string::npos) {
    return InvalidInput("delimiter cannot be a quote or a line break");
  }
  if (options.skip_rows.value_or(0) < 0) return InvalidInput("skip_rows cannot be negative");
  const auto& lines = options.skip_lines;
  if (std::any_of(lines.begin(), lines.end(), [](int64_t line) { return line < 1; })) {
    return InvalidInput("skip_lines counts lines from 1");
  }
  return Status::OK();
}

}  // namespace

Result<ReaderPtr> ReadFiles(const std::vector<std::string>& paths, const ImportOptions& options,
                            std::vector<std::string>* skipped) {
  ARROW_RETURN_NOT_OK(CheckImportOptions(options));
  std::vector<std::string> notes;
  ARROW_ASSIGN_OR_RAISE(const auto found, FindInputFiles(paths, options, notes));
  ARROW_ASSIGN_OR_RAISE(std::vector<SurveyedFile> files, SurveyFiles(found, options));
  const auto is_empty_text = [](const SurveyedFile& next) {
    return next.survey.num_rows == 0 &&
           (next.survey.is_csv || FamilyOf(next.file.format) == "json");
  };
  if (options.schema == nullptr && std::all_of(files.begin(), files.end(), is_empty_text)) {
    return files[0].file.Blame(InvalidInput(
        "the file has no rows, so the types of its columns are unknown; give a schema"));
  }
  const arrow::FieldVector key_fields = KeyFields(files, options);
  for (SurveyedFile& next : files) {
    ARROW_RETURN_NOT_OK(next.file.Blame(AddKeyColumns(next, key_fields, options.mark_absent)));
    for (const std::string& note : next.survey.skipped)
      notes.push_back(next.file.path + ": " + note);
  }
  if (skipped != nullptr) *skipped = std::move(notes);
  ARROW_ASSIGN_OR_RAISE(auto schema, JointSchema(files, options));
  if (schema->num_fields() == 0 && options.schema != nullptr) schema = options.schema;
  if (options.mark_absent && files.size() > 1) {
    MarkAbsentColumns(files, *schema);
    ARROW_ASSIGN_OR_RAISE(schema, JointSchema(files, options));
  }
  FileSequence sequence{std::make_shared<std::vector<SurveyedFile>>(std::move(files)), schema};
  if (sequence.files->size() > 1) {
    ARROW_ASSIGN_OR_RAISE(sequence.schema, SchemaOfConvertedFiles(sequence, options));
  }
  return MakeBatchStream(sequence.schema, sequence);
}

}  // namespace pilum
