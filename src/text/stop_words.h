#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace pilum {

// The words of a language, named in lower case, that say next to nothing about a text. None if
// there is no list for it. An index stores its list, so these may change.
std::vector<std::string> StopWordsOf(std::string_view language);

}  // namespace pilum
