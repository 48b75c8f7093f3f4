#pragma once

#include <optional>
#include <span>
#include <vector>

#include "text/part.h"
#include "text/query.h"

namespace pilum {

// Narrows `docs`, which are ascending, to those that have the phrase. Nothing stands for all
// documents. `postings` are the part's for each term of the query, with their positions.
Status KeepWithPhrase(const TextPart& part, const KeywordQuery::Phrase& phrase,
                      std::span<const Postings> postings, std::optional<std::vector<Doc>>& docs);

}  // namespace pilum
