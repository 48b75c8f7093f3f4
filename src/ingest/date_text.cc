#include "ingest/date_text.h"

#include <arrow/type.h>
#include <arrow/util/value_parsing.h>

#include <algorithm>
#include <array>
#include <utility>

#include "ingest/text.h"

namespace pilum {
namespace {

constexpr size_t kShortestDate = 6;
constexpr size_t kLongestDate = 64;
constexpr std::array<std::string_view, 12> kMonthNames = {
    "january", "february", "march",     "april",   "may",      "june",
    "july",    "august",   "september", "october", "november", "december"};
constexpr std::array<std::string_view, 7> kDayNames = {
    "monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"};

struct IsoDate {
  std::string text;
  bool has_time = false;
  bool has_nanoseconds = false;
  bool has_zone = false;
};

// Takes the longest run of `allowed` off the front of `text`.
std::string_view TakeRun(std::string_view& text, std::string_view allowed) {
  const std::string_view run = text.substr(0, text.find_first_not_of(allowed));
  text.remove_prefix(run.size());
  return run;
}

std::string_view TakeDigits(std::string_view& text) { return TakeRun(text, "0123456789"); }

// Takes a name of `names`, or its first three or more letters. Its place from 1, or 0 for none.
template <size_t kCount>
int TakeName(std::string_view& text, const std::array<std::string_view, kCount>& names) {
  std::string_view rest = text;
  const std::string_view word = TakeRun(rest, "abcdefghijklmnopqrstuvwxyz");
  for (size_t i = 0; i < kCount && word.size() >= 3; ++i) {
    if (!names[i].starts_with(word)) continue;
    text = rest;
    return static_cast<int>(i) + 1;
  }
  return 0;
}

std::string TwoDigits(std::string_view number) {
  return std::string(number.size() == 1 ? "0" : "").append(number);
}

// Takes the date off `text`, and gives it as YYYY-MM-DD with its ranges unchecked.
std::optional<std::string> TakeDate(std::string_view& text, DateOrder order) {
  if (TakeName(text, kDayNames) != 0) TakeRun(text, "., ");
  std::array<std::string, 3> fields;
  std::array<std::string_view, 2> gaps;
  std::optional<size_t> named_month;
  for (size_t i = 0; i < 3; ++i) {
    if (const int month = i < 2 && !named_month ? TakeName(text, kMonthNames) : 0) {
      fields[i] = std::to_string(month);
      named_month = i;
    } else if ((fields[i] = TakeDigits(text)).empty()) {
      return std::nullopt;
    }
    if (i == 2) break;
    if (IsAmong(text.substr(0, 2), "st nd rd th")) text.remove_prefix(2);
    gaps[i] = TakeRun(text, "-/., ");
  }
  const bool short_year = fields[0].size() != 4 && fields[2].size() == 2;
  if (!named_month) {
    if (gaps[0] != gaps[1] || !IsAmong(gaps[0], "- / .")) return std::nullopt;
    // 1.2.10 and 10.15.17 are more likely versions, and 3-1-12 a score.
    if (short_year && gaps[0] != "/" && fields[0].size() + fields[1].size() < 4)
      return std::nullopt;
    if (short_year && gaps[0] == "." && order == DateOrder::kMonthDayYear) return std::nullopt;
  }
  if (fields[0].size() == 4) {
    order = DateOrder::kYearMonthDay;
  } else if (named_month) {
    order = named_month == 0 ? DateOrder::kMonthDayYear : DateOrder::kDayMonthYear;
  }
  if (order == DateOrder::kMonthDayYear) std::swap(fields[0], fields[1]);
  if (order != DateOrder::kYearMonthDay) std::swap(fields[0], fields[2]);
  if (fields[0].size() == 2) fields[0].insert(0, fields[0] < "69" ? "20" : "19");
  return fields[0] + '-' + TwoDigits(fields[1]) + '-' + TwoDigits(fields[2]);
}

bool AppendTime(std::string_view text, IsoDate& date) {
  if (TakeRun(text, "t, ").empty()) return false;
  std::string hour(TakeDigits(text));
  const std::string_view rest = TakeRun(text, ":.0123456789");
  if (hour.empty() || hour.size() > 2 || !rest.starts_with(':')) return false;
  TakeRun(text, " ");
  if (text.starts_with("am") || text.starts_with("pm")) {
    const int twelve_hour = std::stoi(hour);
    if (twelve_hour < 1 || twelve_hour > 12) return false;
    hour = std::to_string(twelve_hour % 12 + (text[0] == 'p' ? 12 : 0));
    text = Trim(text.substr(2));
  }
  date.has_time = true;
  date.has_nanoseconds = rest.size() > std::string_view(":mm:ss.ffffff").size();
  date.has_zone = !text.empty();
  date.text += Concat(' ', TwoDigits(hour), rest, IsAmong(text, "z utc gmt") ? "Z" : text);
  return true;
}

std::optional<IsoDate> ToIsoDate(std::string_view text, DateOrder order) {
  if (text.size() < kShortestDate || text.size() > kLongestDate) return std::nullopt;
  const std::string lower = ToLower(text);
  std::string_view rest = lower;
  std::optional<std::string> day = TakeDate(rest, order);
  if (!day || day->size() != std::string_view("YYYY-MM-DD").size()) return std::nullopt;
  IsoDate date{std::move(*day)};
  if (!rest.empty() && !AppendTime(rest, date)) return std::nullopt;
  int64_t value = 0;
  const auto unit = date.has_nanoseconds ? arrow::TimeUnit::NANO : arrow::TimeUnit::MICRO;
  if (!arrow::internal::ParseTimestampISO8601(date.text.data(), date.text.size(), unit, &value)) {
    return std::nullopt;
  }
  return date;
}

}  // namespace

Result<std::string> DateSpelling::ToIso(std::string_view text) const {
  std::optional<IsoDate> date = ToIsoDate(text, order);
  if (!date) {
    return InvalidInput(Quoted(text), " is no date like the others; mend it, or list its line in ",
                        "skip_lines or its column in text_columns");
  }
  const std::optional<IsoDate> other = rival ? ToIsoDate(text, *rival) : std::nullopt;
  if (other && other->text != date->text) {
    return InvalidInput(Quoted(text), " may be ", date->text, " or ", other->text,
                        "; set date_order ",
                        "to 'dmy', 'mdy' or 'ymd', or list the column in text_columns");
  }
  return std::move(date->text);
}

bool DateCells::Add(std::string_view text) {
  // Most text fails here, at a fraction of the cost.
  if (std::count_if(text.begin(), text.begin() + std::min(text.size(), kLongestDate),
                    IsDecimalDigit) < 3)
    return false;
  bool any = false;
  for (size_t order = 0; order < by_order_.size(); ++order) {
    const auto date = ToIsoDate(text, static_cast<DateOrder>(order));
    if (!date) continue;
    any = true;
    ++by_order_[order];
    all_iso_ &=
        text.starts_with(date->text.substr(0, date->text.find(' '))) && !text.ends_with('M');
    has_time_ |= date->has_time;
    has_nanoseconds_ |= date->has_nanoseconds;
    has_zone_ |= date->has_zone;
  }
  count_ += any ? 1 : 0;
  return any;
}

std::shared_ptr<arrow::DataType> DateCells::type() const {
  if (!has_time_) return arrow::date32();
  return arrow::timestamp(has_nanoseconds_ ? arrow::TimeUnit::NANO : arrow::TimeUnit::MICRO,
                          has_zone_ ? "UTC" : "");
}

DateSpelling DateCells::Spelling(std::optional<DateOrder> given) const {
  if (given) return {*given};
  const auto best = std::max_element(by_order_.begin(), by_order_.end());
  const auto rival = std::find(best + 1, by_order_.end(), *best);
  DateSpelling spelling{static_cast<DateOrder>(best - by_order_.begin())};
  if (rival != by_order_.end()) spelling.rival = static_cast<DateOrder>(rival - by_order_.begin());
  return spelling;
}

}  // namespace pilum
