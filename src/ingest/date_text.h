// Dates as people write them: 2024-03-14, 14/03/2024, 3/14/24, 14 Mar 2024 or March 14, 2024, each
// perhaps with a time such as 8:30, 08:30:15.25+01:00 or 8:30 PM.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/status.h"
#include "pilum/import.h"

namespace pilum {

// How to read a column's dates. The order matters only for three numbers that leave it open.
struct DateSpelling {
  DateOrder order = DateOrder::kDayMonthYear;
  // Another order fits every cell too, so a date that the two read differently is refused.
  std::optional<DateOrder> rival;

  // The text that Arrow parses. A year of two digits is one from 1969 to 2068.
  Result<std::string> ToIso(std::string_view text) const;
};

// What the dates among a column's cells have in common.
class DateCells {
 public:
  bool Add(std::string_view text);  // false if it is no date

  int64_t count() const { return count_; }
  bool all_iso() const { return all_iso_; }
  std::shared_ptr<arrow::DataType> type() const;
  DateSpelling Spelling(std::optional<DateOrder> given) const;

 private:
  int64_t count_ = 0;
  std::array<int64_t, 3> by_order_{};  // how many are dates in each DateOrder
  bool all_iso_ = true;
  bool has_time_ = false;
  bool has_nanoseconds_ = false;
  bool has_zone_ = false;
};

}  // namespace pilum
