// The columns and types of several files together.
#pragma once

#include <memory>
#include <span>

#include "ingest/formats.h"

namespace pilum {

struct SurveyedFile {
  InputFile file;
  FileSurvey survey;
};

// Each column takes a type that holds the values of every file, as float64 does for whole numbers
// in one and fractions in another. A file may lack columns that others have.
Result<std::shared_ptr<arrow::Schema>> JointSchema(std::span<const SurveyedFile> files,
                                                   const ImportOptions& options);

}  // namespace pilum
