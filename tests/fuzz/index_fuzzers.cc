// The stored path of a scalar index, and the keys that it makes of JSON.
#include <arrow/extension/json.h>
#include <arrow/type.h>

#include <string>

#include "base/json_scan.h"
#include "fuzz.h"
#include "scalar/tagged_keys.h"
#include "table/index_path.h"

namespace pilum::fuzz {

void FuzzIndexPath(std::string_view details) {
  const auto json = arrow::extension::json();
  const auto inner = arrow::struct_({{"a", arrow::int32()}, {"b c", json}});
  const auto column = arrow::field(
      "meta", arrow::struct_({{"j", json}, {"s", inner}, {"m", arrow::map(arrow::utf8(), inner)}}));
  const auto steps = DecodeIndexPath(details);
  if (!steps) return;
  const auto keys = KeysOfSteps(column->type(), *steps);
  if (!keys) return;
  const auto path = PathOfKeys(column->type(), *keys);
  Require(path && path->steps == *steps, "the keys of a path lead to its steps");
  const Result<ColumnPath> read =
      ParseColumnPath(SpellPath(*column, *steps), arrow::Schema({column}));
  RequireOkOr(ErrorKind::kInvalidInput, read.status());
  Require(!read.ok() || read->steps == *steps, "a path that is spelled reads back the same");
}

void FuzzJsonKey(std::string_view text) {
  std::string key;
  for (json::PartReader parts(text); parts.Next();) {
    MakeJsonKey(parts.value(), key);
    Require(!key.empty() && static_cast<KeyTag>(key[0]) <= KeyTag::kText, "a key has a tag");
  }
}

}  // namespace pilum::fuzz
