// The readers of single files. Their errors leave out the file's name, which ReadFiles adds.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "ingest/batch_stream.h"
#include "ingest/input_file.h"
#include "ingest/stored_types.h"
#include "pilum/import.h"

namespace pilum {

// What a first look at a file has found. Text is read to its end for that, so that no late row can
// contradict a column's type. A survey holds no open file, and little memory.
struct FileSurvey {
  std::shared_ptr<arrow::Schema> schema;  // a column with no value may have the null type
  std::optional<int64_t> num_rows;
  std::vector<std::string> skipped;  // what gives no rows, such as a title
  bool is_csv = false;               // any column can be read as text
  size_t joined_columns =
      0;  // of CSV: how many with names were taken for the dimensions of a vector
  // Opens the rows. `joint` has the types of all the files together. The file's columns take them
  // where that is a matter of reading, and the caller converts the rest.
  std::function<Result<ReaderPtr>(const arrow::Schema& joint)> read;
};

// By the file's format.
Result<FileSurvey> SurveyFile(const InputFile& file, const ImportOptions& options);

// In a file of `labels`, no columns are joined into a vector.
Result<FileSurvey> SurveyCsv(const InputFile& file, const ImportOptions& options,
                             bool labels = false);
Result<FileSurvey> SurveyJson(const InputFile& file, const ImportOptions& options);
Result<FileSurvey> SurveyPostgresDump(const InputFile& file, const ImportOptions& options);
Result<FileSurvey> SurveyWithLibrary(const InputFile& file, const ImportOptions& options);

// What a format gives that states its types.
struct OpenedRows {
  ReaderPtr rows;
  std::optional<int64_t> count;
};

Result<OpenedRows> ReadParquet(const InputFile& file);
Result<OpenedRows> ReadArrowIpc(const InputFile& file);  // the file or the stream format

// A word and its vector on each line, as GloVe, fastText and word2vec write them.
Result<bool> HoldsWordVectors(const InputFile& file, const ImportOptions& options);
Result<FileSurvey> SurveyWordVectors(const InputFile& file, const ImportOptions& options);
Result<FileSurvey> SurveyBinaryWordVectors(const InputFile& file, const ImportOptions& options);

// These give one column of fixed-size lists, with the file's own value type.
Result<OpenedRows> ReadNpy(const FilePtr& file, const std::string& column);
// .fvecs and its kin: each vector follows its own int32 dimension.
Result<OpenedRows> ReadVecs(const FilePtr& file, const TypePtr& value_type,
                            const std::string& column);
// .fbin and its kin: a uint32 row count and dimension, then the values.
Result<OpenedRows> ReadBin(const FilePtr& file, const TypePtr& value_type,
                           const std::string& column);

// The name for vectors that have none in their file.
std::string DefaultVectorName(const ImportOptions& options);

// The dataset's columns; none if there is no dataset yet.
const arrow::FieldVector& StoredFields(const ImportOptions& options);

bool IsKeptAsText(const ImportOptions& options, const std::string& name);

// Whether there is a dataset, and it has no column of this name.
bool LacksColumn(const ImportOptions& options, const std::string& name);

// The type of the dataset's column of this name. Null if there is none, or it has had no value.
TypePtr StoredType(const ImportOptions& options, const std::string& name);

}  // namespace pilum
