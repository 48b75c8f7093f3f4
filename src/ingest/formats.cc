#include "ingest/formats.h"

#include <arrow/buffer.h>
#include <arrow/io/file.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>
#include <arrow/util/io_util.h>

#include <algorithm>
#include <filesystem>
#include <utility>

#include "base/interrupt.h"
#include "ingest/file_formats.h"
#include "ingest/infer_schema.h"
#include "ingest/text.h"
#include "ingest/widen.h"

namespace pilum {
namespace {

Result<OpenedRows> OpenTyped(const InputFile& input, const std::string& column) {
  const std::string& format = input.format;
  if (format == "parquet") return ReadParquet(input);
  if (format == "arrow") return ReadArrowIpc(input);
  ARROW_ASSIGN_OR_RAISE(const FilePtr file, input.open());
  if (format == "npy") return ReadNpy(file, column);
  if (format == "fvecs") return ReadVecs(file, arrow::float32(), column);
  if (format == "bvecs") return ReadVecs(file, arrow::uint8(), column);
  if (format == "ivecs") return ReadVecs(file, arrow::int32(), column);
  if (format == "fbin") return ReadBin(file, arrow::float32(), column);
  return ReadBin(file, format == "u8bin" ? arrow::uint8() : arrow::int8(), column);
}

Status Download(const InputFile& file, const std::string& path) {
  ARROW_ASSIGN_OR_RAISE(const FilePtr in, file.open());
  ARROW_ASSIGN_OR_RAISE(const auto out, arrow::io::FileOutputStream::Open(path));
  while (true) {
    ARROW_RETURN_NOT_OK(CheckInterrupt());
    ARROW_ASSIGN_OR_RAISE(const auto bytes, in->Read(4 * kBatchBytes));
    if (bytes->size() == 0) return out->Close();
    ARROW_RETURN_NOT_OK(out->Write(bytes));
  }
}

// Libraries want a local path, so a remote file is copied for as long as its rows are read.
Result<LibraryTable> OpenWithLibrary(const InputFile& file, const LibraryReader& read) {
  if (!file.is_remote()) return read(file.path, file.format, file.part);
  ARROW_ASSIGN_OR_RAISE(const std::shared_ptr<arrow::internal::TemporaryDir> folder,
                        arrow::internal::TemporaryDir::Make("pilum-import-"));
  const std::string copy =
      folder->path().ToString() + std::filesystem::path(file.path).filename().string();
  ARROW_RETURN_NOT_OK(Download(file, copy));
  ARROW_ASSIGN_OR_RAISE(LibraryTable table, read(copy, file.format, file.part));
  if (const ReaderPtr rows = table.rows) {
    table.rows = MakeBatchStream(rows->schema(), [folder, rows] { return rows->Next(); });
  }
  return table;
}

// `open` is called now, and again for each read.
Result<FileSurvey> SurveyTyped(const std::function<Result<OpenedRows>()>& open) {
  ARROW_ASSIGN_OR_RAISE(const OpenedRows opened, open());
  return FileSurvey{.schema = opened.rows->schema(),
                    .num_rows = opened.count,
                    .read = [open](const arrow::Schema&) -> Result<ReaderPtr> {
                      ARROW_ASSIGN_OR_RAISE(OpenedRows again, open());
                      return std::move(again.rows);
                    }};
}

}  // namespace

Result<FileSurvey> SurveyWithLibrary(const InputFile& file, const ImportOptions& options) {
  if (!options.library_reader) {
    return InvalidInput(file.format, " is read by the Python package, or by a library_reader");
  }
  ARROW_ASSIGN_OR_RAISE(const LibraryTable table, OpenWithLibrary(file, options.library_reader));
  FileSurvey survey;
  if (table.csv != nullptr) {
    ImportOptions cells = options;
    cells.new_decoder = nullptr;
    cells.delimiter = ',';
    cells.quoting = Quoting::kDouble;
    ARROW_ASSIGN_OR_RAISE(survey, SurveyCsv(InputFile::InMemory(table.csv, "csv"), cells));
  } else {
    survey = {.schema = table.rows->schema(), .num_rows = table.num_rows};
    survey.read = [file, read = options.library_reader](const arrow::Schema&) -> Result<ReaderPtr> {
      ARROW_ASSIGN_OR_RAISE(LibraryTable again, OpenWithLibrary(file, read));
      return std::move(again.rows);
    };
  }
  survey.skipped.insert(survey.skipped.end(), table.skipped.begin(), table.skipped.end());
  return survey;
}

Result<FileSurvey> SurveyFile(const InputFile& file, const ImportOptions& options) {
  ARROW_ASSIGN_OR_RAISE(const FilePtr opened, file.open());
  ARROW_ASSIGN_OR_RAISE(const int64_t size, opened->GetSize());
  if (size == 0) return InvalidInput("the file is empty");
  const std::string_view family = FamilyOf(file.format);
  if (family == "csv") {
    ARROW_ASSIGN_OR_RAISE(const bool words, HoldsWordVectors(file, options));
    return words ? SurveyWordVectors(file, options) : SurveyCsv(file, options);
  }
  if (family == "json") return SurveyJson(file, options);
  if (family == "words") return SurveyWordVectors(file, options);
  if (family == "word2vec") return SurveyBinaryWordVectors(file, options);
  if (family == "postgres") return SurveyPostgresDump(file, options);
  // Some writers name a Parquet file after the codec inside it.
  if (family != "parquet" && CompressionOf(file.path) != arrow::Compression::UNCOMPRESSED) {
    return InvalidInput("only text files can be read compressed; decompress it first");
  }
  if (IsReadByLibrary(family)) return SurveyWithLibrary(file, options);
  return SurveyTyped(
      [file, column = DefaultVectorName(options)] { return OpenTyped(file, column); });
}

std::string DefaultVectorName(const ImportOptions& options) {
  if (options.vector_column) return *options.vector_column;
  std::vector<std::string> names;
  std::vector<std::string> awaiting;  // their first vector
  for (const auto& field : StoredFields(options)) {
    if (VectorTypeOf(*field->type())) names.push_back(field->name());
    if (AwaitsVectors(*field)) awaiting.push_back(field->name());
  }
  if (names.empty()) names = std::move(awaiting);
  return names.size() == 1 ? names[0] : "vector";
}

const arrow::FieldVector& StoredFields(const ImportOptions& options) {
  static const arrow::FieldVector none;
  return options.schema ? options.schema->fields() : none;
}

bool IsKeptAsText(const ImportOptions& options, const std::string& name) {
  const auto& kept = options.text_columns;
  return std::find(kept.begin(), kept.end(), name) != kept.end();
}

bool LacksColumn(const ImportOptions& options, const std::string& name) {
  return options.schema && options.schema->GetFieldByName(name) == nullptr;
}

TypePtr StoredType(const ImportOptions& options, const std::string& name) {
  const auto field = options.schema ? options.schema->GetFieldByName(name) : nullptr;
  return field && !IsUntyped(*field->type()) ? field->type() : nullptr;
}

}  // namespace pilum
