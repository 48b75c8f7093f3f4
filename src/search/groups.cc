#include "search/groups.h"

#include <arrow/array/array_base.h>
#include <arrow/json/from_string.h>
#include <arrow/record_batch.h>
#include <arrow/scalar.h>
#include <arrow/table.h>
#include <arrow/type_traits.h>

#include <algorithm>

#include "base/interrupt.h"
#include "filter/extension_types.h"
#include "filter/keys.h"
#include "scalar/select.h"
#include "table/computed_columns.h"

namespace pilum {
namespace {

Result<std::shared_ptr<arrow::ChunkedArray>> ReadGroupKeys(const Snapshot& snapshot,
                                                           const std::string& key,
                                                           std::span<const RankedRow> rows) {
  std::vector<RowId> ids(rows.size());
  std::ranges::transform(rows, ids.begin(), &RankedRow::row);
  ARROW_ASSIGN_OR_RAISE(const auto table,
                        TakeColumns(snapshot, ids, {.columns = std::vector{key}}));
  if (table->num_columns() != 1)
    return InvalidInput("group_by must name one column, not '", key, "'");
  return table->column(0);
}

// Equal for equal values. Only that of null is empty.
std::string GroupKeyAt(const Keys& keys, size_t i) {
  WordBytes scratch;
  return keys.is_valid(i) ? std::string("=").append(keys.Get(i, scratch)) : std::string();
}

// The values for an IN list that matches the rows with these keys. Null if there is none: SQL finds
// no NaN, and compares a JSON value only with strings or numbers.
std::shared_ptr<arrow::Array> AsInList(const std::shared_ptr<arrow::Array>& values) {
  if (arrow::is_floating(values->type_id())) return nullptr;
  if (!IsJson(*values->type())) return values;
  const Keys keys(*values->data());
  std::string list;
  for (const std::string_view value : keys.views())
    list.append(list.empty() ? "[" : ",").append(value);
  const auto type = list[1] == '"' ? arrow::utf8() : arrow::int64();
  return arrow::json::ArrayFromJSONString(type, list + "]").ValueOr(nullptr);
}

}  // namespace

Status RowGroups::CheckKey(const Snapshot& snapshot, const std::string& key) {
  ARROW_ASSIGN_OR_RAISE(const auto none, ReadGroupKeys(snapshot, key, {}));
  if (KeyTypeOf(*none->type())) return Status::OK();
  return InvalidInput("group_by needs single values, but '", key, "' has type ",
                      TypeName(*none->type()));
}

std::vector<RankedRow> RowGroups::Leaders() const {
  std::vector<RankedRow> rows;
  rows.reserve(groups_.size());
  for (const Group& group : groups_) rows.push_back(group.rows[0]);
  return rows;
}

std::vector<RankedRow> RowGroups::Rows() const {
  std::vector<RankedRow> rows;
  for (const Group& group : groups_) rows.insert(rows.end(), group.rows.begin(), group.rows.end());
  return rows;
}

Status RowGroups::Add(std::span<const RankedRow> rows, int64_t most) {
  ARROW_ASSIGN_OR_RAISE(const auto values, ReadGroupKeys(snapshot_, key_, rows));
  auto row = rows.begin();
  for (const auto& chunk : values->chunks()) {
    const Keys keys(*chunk->data());
    for (size_t i = 0; i < keys.size(); ++i, ++row) {
      std::string key = GroupKeyAt(keys, i);
      if (const auto known = positions_.find(key); known != positions_.end()) {
        if (Group& group = groups_[known->second]; IsOpen(group)) group.rows.push_back(*row);
      } else if (size() < most) {
        positions_.emplace(key, groups_.size());
        groups_.push_back({std::move(key), {*row}});
      }
    }
  }
  return Status::OK();
}

void RowGroups::Clear() {
  groups_.clear();
  positions_.clear();
}

void RowGroups::Keep(std::span<const size_t> positions) {
  std::vector<Group> all = std::move(groups_);
  Clear();
  for (const size_t position : positions) {
    positions_.emplace(all[position].key, groups_.size());
    groups_.push_back(std::move(all[position]));
  }
}

// A filter can use an index, and so comes first.
Result<RowSet> RowGroups::MembersOfOpenGroups(const RowSet& rows) const {
  const std::string column = ColumnSql(*snapshot_.schema(), key_);
  Filter filter;
  std::vector<RankedRow> leaders;
  for (const Group& group : groups_) {
    if (!IsOpen(group)) continue;
    if (group.key.empty()) {
      filter.sql = column + " IS NULL";
    } else {
      leaders.push_back(group.rows[0]);
    }
  }
  ARROW_ASSIGN_OR_RAISE(const auto values, ReadGroupKeys(snapshot_, key_, leaders));
  for (const auto& chunk : values->chunks()) {
    if (chunk->length() == 0) continue;
    const std::shared_ptr<arrow::Array> list = AsInList(chunk);
    if (list == nullptr) return ScanForOpenGroups(rows);
    filter.sql += Concat(filter.empty() ? "" : " OR ", column, " IN (?)");
    filter.params.push_back(std::make_shared<arrow::ListScalar>(list));
  }
  if (filter.empty()) return RowSet();
  ARROW_ASSIGN_OR_RAISE(const RowSet members, SelectRows(snapshot_, filter));
  return members.Intersect(rows);
}

Result<RowSet> RowGroups::ScanForOpenGroups(const RowSet& rows) const {
  ARROW_ASSIGN_OR_RAISE(
      const auto reader,
      ScanColumns(snapshot_, rows, {.columns = std::vector{key_}, .with_row_id = true}));
  std::vector<RowId> members;
  while (true) {
    ARROW_RETURN_NOT_OK(CheckInterrupt());
    ARROW_ASSIGN_OR_RAISE(const auto batch, reader->Next());
    if (batch == nullptr) return RowSet::FromSorted(members);
    const Keys keys(*batch->column_data(0));
    const auto* ids = batch->column_data(1)->GetValues<RowId>(1);
    for (size_t i = 0; i < keys.size(); ++i) {
      const auto known = positions_.find(GroupKeyAt(keys, i));
      if (known != positions_.end() && IsOpen(groups_[known->second])) members.push_back(ids[i]);
    }
  }
}

}  // namespace pilum
