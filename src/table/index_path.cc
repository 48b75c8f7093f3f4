#include "table/index_path.h"

#include <arrow/type.h>

#include <charconv>

#include "base/json_scan.h"
#include "table/grown_types.h"
#include "table/snapshot.h"

namespace pilum {

std::string EncodeIndexPath(std::span<const PathStep> steps) {
  std::string details;
  for (const PathStep& step : steps) {
    details += details.empty() ? '[' : ',';
    details += step.field < 0 ? json::ToString(step.key) : std::to_string(step.field);
  }
  return details.empty() ? details : details + ']';
}

std::optional<std::vector<PathStep>> DecodeIndexPath(std::string_view details) {
  std::vector<PathStep> steps;
  std::string scratch;
  for (json::PartReader parts(details); parts.Next() && steps.size() < kMaxFilterDepth;) {
    const std::string_view part = parts.value();
    PathStep& step = steps.emplace_back();
    if (part.starts_with('"')) {
      step.key = json::Unescape(part, scratch);
    } else {
      std::from_chars(part.data(), part.data() + part.size(), step.field);
    }
  }
  if (EncodeIndexPath(steps) != details) return std::nullopt;
  return steps;
}

std::optional<std::vector<PathStep>> StepsOfIndex(const IndexRecord& record) {
  return DecodeIndexPath(record.family == IndexFamily::kScalar ? record.details : "");
}

std::string IndexedName(const Snapshot& snapshot, const IndexRecord& record) {
  std::string column = snapshot.ColumnName(record.field_id);
  const std::shared_ptr<arrow::Field> field = snapshot.schema()->GetFieldByName(column);
  const std::optional<std::vector<PathStep>> steps = StepsOfIndex(record);
  if (field == nullptr || !steps) return column;
  return SpellPath(*field, *steps);
}

void FollowWidenedColumn(IndexRecord& record, const arrow::Field& narrow, const arrow::Field& wide,
                         int32_t wide_id) {
  const std::optional<std::vector<PathStep>> steps = StepsOfIndex(record);
  if (!steps || steps->empty()) return;
  const std::optional<std::vector<std::string>> keys = KeysOfSteps(narrow.type(), *steps);
  if (!keys) return;
  const std::optional<ColumnPath> before = PathOfKeys(narrow.type(), *keys);
  const std::optional<ColumnPath> after = PathOfKeys(wide.type(), *keys);
  if (!before || !after) return;
  if (after->steps != *steps || !GrowsInto(*before->type, *after->type, /*same_names=*/true)) {
    record.files.clear();
  }
  record.field_id = wide_id;
  record.details = EncodeIndexPath(after->steps);
}

Result<ColumnPath> FindIndexedPath(const Snapshot& snapshot, const std::string& name) {
  const Result<int> column = snapshot.FindColumn(name);
  if (!column.ok() && name.find_first_of(".[") != std::string::npos) {
    return ParseColumnPath(name, *snapshot.schema());
  }
  ARROW_RETURN_NOT_OK(column);
  return ColumnPath{.column = *column, .type = snapshot.schema()->field(*column)->type()};
}

}  // namespace pilum
