// Checks text against the grammar of RFC 8259, with no limit on nesting or on numbers.
#pragma once

#include <string_view>

namespace pilum {

bool IsJsonText(std::string_view text);

}  // namespace pilum
