// Tells whether the pieces that an earlier run left are what the function gives now.
#pragma once

#include <functional>
#include <vector>

#include "edit/fill_pieces.h"

namespace pilum {

// Gives the function's result for these live rows.
using FillTrial = std::function<Result<ReaderPtr>(const RowSet& rows)>;

// The pieces of the first run in `left` that agrees with the function on a few of its rows; they
// ascend and do not overlap. Nothing else can tell whether the function, or a model behind it, is
// still the same. `declared` is the schema that the caller gave, or null.
Result<std::vector<FillPiece>> PiecesToResume(const Snapshot& table,
                                              const std::vector<FillPiece>& left,
                                              const SchemaPtr& declared, const FillTrial& trial);

}  // namespace pilum
