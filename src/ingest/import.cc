#include "pilum/import.h"

#include <arrow/array/util.h>
#include <arrow/io/file.h>
#include <arrow/record_batch.h>
#include <arrow/scalar.h>
#include <arrow/util/io_util.h>
#include <arrow/util/utf8.h>

#include <algorithm>
#include <filesystem>
#include <utility>

#include "ingest/conform.h"
#include "ingest/formats.h"
#include "ingest/input_files.h"
#include "ingest/text.h"
#include "ingest/text_source.h"

namespace pilum {
namespace {

// Arrow reports a damaged file as an I/O error; only one from the system is really that.
Status NamingFile(const Status& status, const InputFile& file) {
  if (status.ok() || status.IsCancelled()) return status;
  std::string message = file.path + ": " + status.message();
  if (!arrow::util::ValidateUTF8(message)) {
    std::replace_if(
        message.begin(), message.end(), [](unsigned char c) { return c > 0x7f; }, '?');
  }
  if (status.IsOutOfMemory() || arrow::internal::ErrnoFromStatus(status) != 0) {
    return status.WithMessage(message);
  }
  return InvalidInput(message);
}

Result<ReaderPtr> OpenByFormat(const InputFile& input, const ImportOptions& options) {
  const std::string& format = input.format;
  std::error_code error;
  if (std::filesystem::file_size(input.path, error) == 0) return InvalidInput("the file is empty");
  if (format == "jsonl") return ReadJsonLines(input.path, options);
  if (format == "csv" || format == "tsv") return ReadCsv(input.path, options);
  if (format == "parquet") return ReadParquet(input.path);
  if (CompressionOf(input.path) != arrow::Compression::UNCOMPRESSED) {
    return InvalidInput("only text files can be read compressed; decompress it first");
  }
  if (format == "arrow") return ReadArrowIpc(input.path);
  ARROW_ASSIGN_OR_RAISE(const FilePtr file, arrow::io::ReadableFile::Open(input.path));
  const std::string column = DefaultVectorName(options);
  if (format == "npy") return ReadNpy(file, column);
  if (format == "fvecs") return ReadVecs(file, arrow::float32(), column);
  if (format == "bvecs") return ReadVecs(file, arrow::uint8(), column);
  if (format == "ivecs") return ReadVecs(file, arrow::int32(), column);
  if (format == "fbin") return ReadBin(file, arrow::float32(), column);
  return ReadBin(file, format == "u8bin" ? arrow::uint8() : arrow::int8(), column);
}

// A key is int64 if all its values are plain integers, else text, unless the dataset has it.
arrow::FieldVector KeyFields(const std::vector<InputFile>& files, const ImportOptions& options) {
  arrow::FieldVector fields;
  for (const InputFile& file : files) {
    for (const auto& key : file.keys) {
      auto field = std::find_if(fields.begin(), fields.end(),
                                [&](const auto& known) { return known->name() == key.first; });
      if (field == fields.end())
        field = fields.insert(field, arrow::field(key.first, arrow::int64()));
      if (key.second && !ParsePlainInteger(*key.second)) *field = (*field)->WithType(arrow::utf8());
    }
  }
  for (auto& field : fields) {
    const auto stored = options.schema ? options.schema->GetFieldByName(field->name()) : nullptr;
    if (stored != nullptr && !arrow::is_integer(stored->type()->id())) field = stored;
  }
  return fields;
}

// A column of the file itself wins over a folder's key of that name.
Result<ReaderPtr> WithKeyColumns(const ReaderPtr& reader, const InputFile& file,
                                 const arrow::FieldVector& key_fields) {
  arrow::FieldVector fields = reader->schema()->fields();
  arrow::ScalarVector values;
  for (const auto& field : key_fields) {
    if (reader->schema()->GetFieldIndex(field->name()) >= 0) continue;
    fields.push_back(field);
    values.push_back(arrow::MakeNullScalar(field->type()));
    for (const auto& [key, value] : file.keys) {
      if (key != field->name() || !value) continue;
      ARROW_ASSIGN_OR_RAISE(values.back(), arrow::Scalar::Parse(field->type(), *value));
      ARROW_RETURN_NOT_OK(values.back()->ValidateFull());
    }
  }
  if (values.empty()) return reader;
  const auto schema = arrow::schema(std::move(fields), reader->schema()->metadata());
  return MakeBatchStream(schema, [=]() -> Result<BatchPtr> {
    ARROW_ASSIGN_OR_RAISE(BatchPtr batch, reader->Next());
    if (batch == nullptr) return batch;
    arrow::ArrayVector columns = batch->columns();
    for (const auto& value : values) {
      ARROW_ASSIGN_OR_RAISE(columns.emplace_back(),
                            arrow::MakeArrayFromScalar(*value, batch->num_rows()));
    }
    return arrow::RecordBatch::Make(schema, batch->num_rows(), std::move(columns));
  });
}

// Reads the files in turn. The first one sets the schema, and the others are converted to it.
class FileSequence {
 public:
  FileSequence(std::vector<InputFile> files, ImportOptions options)
      : files_(std::move(files)),
        options_(std::move(options)),
        key_fields_(KeyFields(files_, options_)) {}

  const std::shared_ptr<arrow::Schema>& schema() const { return schema_; }

  Status Start() { return NamingFile(OpenFirst(), files_[0]); }

  Result<BatchPtr> operator()() {
    BatchPtr batch;
    const Status status = ReadNext(batch);
    ARROW_RETURN_NOT_OK(NamingFile(status, files_[current_]));
    return batch;
  }

 private:
  Status OpenCurrent() {
    ARROW_ASSIGN_OR_RAISE(reader_, OpenByFormat(files_[current_], options_));
    return WithKeyColumns(reader_, files_[current_], key_fields_).Value(&reader_);
  }

  Status OpenFirst() {
    ARROW_RETURN_NOT_OK(OpenCurrent());
    schema_ = reader_->schema();
    if (files_.size() == 1) return Status::OK();
    arrow::FieldVector fields = schema_->fields();
    for (auto& field : fields) field = field->WithNullable(true);
    const auto nullable = arrow::schema(std::move(fields), schema_->metadata());
    ARROW_ASSIGN_OR_RAISE(const ReaderPtr converted,
                          Conform(reader_, nullable, BadVectors::kError));
    schema_ = converted->schema();
    if (!reader_->schema()->Equals(*schema_)) reader_ = converted;
    if (options_.schema == nullptr) options_.schema = schema_;
    return Status::OK();
  }

  Status ReadNext(BatchPtr& batch) {
    ARROW_ASSIGN_OR_RAISE(batch, reader_->Next());
    while (batch == nullptr && current_ + 1 < files_.size()) {
      ++current_;
      ARROW_RETURN_NOT_OK(OpenCurrent());
      if (!reader_->schema()->Equals(*schema_)) {
        ARROW_ASSIGN_OR_RAISE(reader_, Conform(reader_, schema_, BadVectors::kError));
      }
      ARROW_ASSIGN_OR_RAISE(batch, reader_->Next());
    }
    return Status::OK();
  }

  std::vector<InputFile> files_;
  ImportOptions options_;
  arrow::FieldVector key_fields_;
  std::shared_ptr<arrow::Schema> schema_;
  size_t current_ = 0;
  ReaderPtr reader_;
};

Status CheckImportOptions(const ImportOptions& options) {
  if (options.decimal && *options.decimal != '.' && *options.decimal != ',') {
    return InvalidInput("decimal must be '.' or ','");
  }
  if (options.delimiter &&
      std::string_view("\"\r\n").find(*options.delimiter) != std::string::npos) {
    return InvalidInput("delimiter cannot be a quote or a line break");
  }
  if (options.skip_rows.value_or(0) < 0) return InvalidInput("skip_rows cannot be negative");
  return Status::OK();
}

}  // namespace

std::string DefaultVectorName(const ImportOptions& options) {
  if (options.vector_column) return *options.vector_column;
  std::vector<std::string> names;
  for (const auto& field : options.schema ? options.schema->fields() : arrow::FieldVector{}) {
    if (VectorTypeOf(*field->type())) names.push_back(field->name());
  }
  return names.size() == 1 ? names[0] : "vector";
}

Result<ReaderPtr> ReadFiles(const std::vector<std::string>& paths, const ImportOptions& options) {
  ARROW_RETURN_NOT_OK(CheckImportOptions(options));
  arrow::util::InitializeUTF8();
  ARROW_ASSIGN_OR_RAISE(auto files, FindInputFiles(paths, options.format));
  FileSequence sequence(std::move(files), options);
  ARROW_RETURN_NOT_OK(sequence.Start());
  auto schema = sequence.schema();
  return MakeBatchStream(std::move(schema), std::move(sequence));
}

}  // namespace pilum
