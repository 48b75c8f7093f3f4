// A text column as one version has it: its parts, and the statistics of its live rows.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "table/snapshot.h"
#include "text/analyzer.h"
#include "text/part.h"

namespace pilum {

// Thread-safe.
class TextView {
 public:
  struct Part {
    TextPartPtr part;
    std::vector<Doc> deleted;  // ascending
  };

  // Cached. It uses the column's first inverted index, or else the default TextOptions.
  // `indexed_only` leaves out the rows that the index, if there is one, does not cover.
  static Result<std::shared_ptr<const TextView>> Open(const Snapshot& snapshot,
                                                      const std::string& column, bool indexed_only);

  const std::string& column() const { return column_; }
  const TextSettings& settings() const { return settings_; }
  const std::optional<std::string>& index_name() const { return index_name_; }
  bool has_other_stems() const { return has_other_stems_; }  // see TextIndex::segments
  int64_t num_unindexed_rows() const { return num_unindexed_rows_; }
  const std::vector<Part>& parts() const { return parts_; }  // in order of their rows

  int64_t num_texts() const { return num_texts_; }
  double average_length() const;
  // How many live rows have `term`, given its postings in each part.
  int64_t CountRows(const std::string& term, std::span<const Postings> postings) const;

 private:
  Status AddParts(std::span<const TextPartPtr> parts, const RowSet& live);

  std::string column_;
  TextSettings settings_;
  std::optional<std::string> index_name_;
  bool has_other_stems_ = false;
  int64_t num_unindexed_rows_ = 0;
  std::vector<Part> parts_;
  int64_t num_texts_ = 0;
  int64_t total_length_ = 0;
  bool has_deleted_ = false;
  mutable std::unordered_map<std::string, int64_t> counts_;  // under ForkSafeLock(this)
};

}  // namespace pilum
