// Finds the files that paths, patterns and folders stand for.
#pragma once

#include <string>
#include <vector>

#include "ingest/input_file.h"
#include "pilum/import.h"

namespace pilum {

// At least one file. Those of one folder or pattern are in name order, with numbers by value. Every
// other file there is either noted in `skipped` or named in a refusal.
Result<std::vector<InputFile>> FindInputFiles(const std::vector<std::string>& paths,
                                              const ImportOptions& options,
                                              std::vector<std::string>& skipped);

}  // namespace pilum
