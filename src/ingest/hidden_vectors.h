// Vectors that a typed file holds in another form: as text, or deep inside a nested column.
#pragma once

#include "ingest/formats.h"

namespace pilum {

// Makes each a column of lists. One that is taken out of a nested column is null there afterwards.
Status UncoverVectors(FileSurvey& survey, bool is_json, const ImportOptions& options);

}  // namespace pilum
