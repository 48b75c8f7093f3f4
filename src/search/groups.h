// Sorts ranked rows into groups, by the value of a column or a path. Nulls are one group.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "search/fusion.h"
#include "table/snapshot.h"

namespace pilum {

// For one query.
class RowGroups {
 public:
  // InvalidInput unless rows can be grouped by `key`.
  static Status CheckKey(const Snapshot& snapshot, const std::string& key);

  RowGroups(const Snapshot& snapshot, const std::string& key, int64_t group_size)
      : snapshot_(snapshot), key_(key), group_size_(group_size) {}

  int64_t size() const { return std::ssize(groups_); }
  std::vector<RankedRow> Leaders() const;  // the best row of each group
  std::vector<RankedRow> Rows() const;     // group by group

  // Adds rows, best first, to their groups where those have room. New groups are made up to `most`.
  Status Add(std::span<const RankedRow> rows, int64_t most);
  void Clear();
  void Keep(std::span<const size_t> positions);  // in that order

  // Those of `rows` that belong to a group which has room, and maybe a few more.
  Result<RowSet> MembersOfOpenGroups(const RowSet& rows) const;

 private:
  struct Group {
    std::string key;
    std::vector<RankedRow> rows;
  };

  bool IsOpen(const Group& group) const { return std::ssize(group.rows) < group_size_; }
  Result<RowSet> ScanForOpenGroups(const RowSet& rows) const;

  const Snapshot& snapshot_;
  const std::string& key_;
  int64_t group_size_;
  std::vector<Group> groups_;
  std::unordered_map<std::string, size_t> positions_;  // by key
};

}  // namespace pilum
