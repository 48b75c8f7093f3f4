#include "maintain/index_kinds.h"

#include <arrow/util/string.h>

#include <algorithm>
#include <array>

#include "repair/vector_kind.h"
#include "scalar/scalar_index.h"
#include "text/text_kind.h"

namespace pilum {
namespace {

auto IndexKinds() {
  return std::array{&KindOfVectorIndex(), &KindOfScalarIndex(), &KindOfTextIndex()};
}

}  // namespace

const IndexKind& KindOf(const IndexRecord& record) {
  const auto kinds = IndexKinds();  // a manifest with any other family does not open
  return **std::ranges::find(kinds, record.family, &IndexKind::family);
}

Result<const IndexKind*> KindOfType(std::string& index_type) {
  const std::string wanted = arrow::internal::AsciiToUpper(index_type);
  std::vector<std::string> all;
  for (const IndexKind* kind : IndexKinds()) {
    for (const std::string& type : kind->scalar_types()) {
      if (type == wanted) {
        index_type = type;
        return kind;
      }
      all.push_back(type);
    }
  }
  return InvalidInput("index_type must be one of ", QuotedList(all), ", not '", index_type, "'");
}

}  // namespace pilum
