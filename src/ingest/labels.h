// Vectors in files of their own, beside files that say what each row is.
#pragma once

#include <optional>
#include <vector>

#include "ingest/joint_schema.h"

namespace pilum {

// If some of the files hold nothing but vectors and the others none, gives each file of vectors
// with the columns of its labels. `surveys` are those of `files`. Text that failed as a table
// may still be a plain list.
Result<std::optional<std::vector<SurveyedFile>>> JoinLabels(
    const std::vector<InputFile>& files, const std::vector<Result<FileSurvey>>& surveys,
    const ImportOptions& options);

}  // namespace pilum
