#include "search/groups.h"

#include <arrow/array/array_base.h>
#include <arrow/compute/api_vector.h>
#include <arrow/scalar.h>
#include <arrow/table.h>

#include <algorithm>

#include "filter/extension_types.h"
#include "filter/keys.h"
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
        std::vector<RankedRow>& own = groups_[known->second].rows;
        if (std::ssize(own) < group_size_) own.push_back(*row);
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

Result<Filter> RowGroups::FilterForOpenGroups() const {
  std::vector<RankedRow> leaders;
  bool has_null = false;
  for (const Group& group : groups_) {
    if (std::ssize(group.rows) == group_size_) continue;
    has_null = has_null || group.key.empty();
    if (!group.key.empty()) leaders.push_back(group.rows[0]);
  }
  const std::string column = ColumnSql(*snapshot_.schema(), key_);
  Filter filter;
  if (has_null) filter.sql = column + " IS NULL";
  if (leaders.empty()) return filter;
  ARROW_ASSIGN_OR_RAISE(const auto values, ReadGroupKeys(snapshot_, key_, leaders));
  for (const auto& chunk : values->chunks()) {
    filter.sql += Concat(filter.sql.empty() ? "" : " OR ", column, " IN (?)");
    filter.params.push_back(std::make_shared<arrow::ListScalar>(chunk));
  }
  return filter;
}

}  // namespace pilum
