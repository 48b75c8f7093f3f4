#include "scalar/comparison_keys.h"

#include <arrow/type.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "filter/comparison.h"
#include "filter/conditions.h"
#include "filter/extension_types.h"
#include "filter/json_values.h"
#include "filter/json_writer.h"
#include "filter/temporal.h"

namespace pilum {
namespace {

// Every string that spells a date or a time starts with a digit, so it lies between these.
constexpr char kFirstDigit[] = "0";
constexpr char kPastDigits[] = ":";
// Two zones can move a time by this many days.
constexpr int kDaysBetweenZones = 2;

bool IsEquality(Op op) { return op == Op::kEqual || op == Op::kIn; }

// The strings that start with a date at most `margin` days from a time's, and perhaps a few more.
std::pair<std::string, std::string> DatesNear(const Constant& time, int margin) {
  const Int128 day = FloorDivide(time.integer, kNanosPerDay);
  return {SpellDate(day - margin).value_or(kFirstDigit),
          SpellDate(day + margin + 1).value_or(kPastDigits)};
}

// The strings for which a comparison with nothing but timestamps may hold.
KeySet StringsNearTimestamps(const ConstantComparison& comparison, int margin) {
  if (IsEquality(comparison.op) && comparison.negated) {
    return KeySet::Range(kFirstDigit, kPastDigits);
  }
  const bool below =
      (comparison.op == Op::kLess || comparison.op == Op::kLessEqual) != comparison.negated;
  std::vector<KeySet> sets;
  for (const Constant& time : comparison.constants.values) {
    auto [begin, end] = DatesNear(time, margin);
    if (!IsEquality(comparison.op) && below) begin = kFirstDigit;
    if (!IsEquality(comparison.op) && !below) end = kPastDigits;
    sets.push_back(KeySet::Range(std::move(begin), std::move(end)));
  }
  return KeySet::Union(sets);
}

// The strings that may be read as times or UUIDs, and then compare otherwise than as text. ISO 8601
// sorts by day and minute, so only those near a constant can.
KeySet StringsReadAsValues(const ConstantComparison& comparison, bool is_json) {
  using Kind = Constant::Kind;
  const std::vector<Constant>& constants = comparison.constants.values;
  std::vector<Constant> spelled(constants.size());
  std::ranges::transform(constants, spelled.begin(), ValueSpelledBy);
  const bool zoned = std::ranges::any_of(constants, &Constant::zoned) ||
                     std::ranges::any_of(spelled, &Constant::zoned);
  const int margin = zoned ? kDaysBetweenZones : 0;
  const auto timestamps = std::ranges::count(constants, Kind::kTimestamp, &Constant::kind);
  if (is_json && timestamps == std::ssize(constants)) {
    return StringsNearTimestamps(comparison, margin);
  }
  std::vector<KeySet> sets;
  if (is_json && timestamps + std::ranges::count(constants, Kind::kTime, &Constant::kind) > 0) {
    sets.push_back(KeySet::Range(kFirstDigit, kPastDigits));
  }
  for (size_t i = 0; i < constants.size(); ++i) {
    const std::string& text = constants[i].text;
    if (spelled[i].kind == Kind::kTimestamp) {
      auto [begin, end] = DatesNear(spelled[i], margin);
      sets.push_back(KeySet::Range(std::move(begin), std::move(end)));
    } else if (spelled[i].kind == Kind::kTime) {
      sets.push_back(KeySet::StartingWith(text.substr(0, std::string_view("08:30").size())));
    } else if (spelled[i].kind == Kind::kUuid) {
      const std::string usual = FormatUuid(spelled[i].text);
      if (usual == text) continue;
      if (constants[i].kind == Kind::kBytes && !IsEquality(comparison.op)) return KeySet::From("");
      sets.push_back(IsEquality(comparison.op)
                         ? KeySet::Of({usual})
                         : KeySet::Range(std::min(usual, text), After(std::max(usual, text))));
    }
  }
  // Sixteen bytes that are no text leave a miss unknown, except among UUIDs.
  const auto is_bytes = [](const Constant& constant) { return constant.kind == Kind::kBytes; };
  if (comparison.negated && std::ranges::any_of(constants, is_bytes)) return KeySet::From("");
  return KeySet::Union(sets);
}

std::optional<KeySet> KeysAmong(const ConstantComparison& comparison, const Node& constants,
                                const arrow::DataType& type) {
  Result<ComparisonKeys> found =
      KeysSatisfying(Syntax::WithoutText(), constants, type, comparison.op, constants);
  if (!found.ok()) return std::nullopt;
  if (!comparison.negated) return std::move(found->keys);
  return found->has_null ? KeySet() : std::move(found->keys).Complement();
}

std::optional<KeySet> KeysAmongComparable(const ConstantComparison& comparison,
                                          const arrow::DataType& type) {
  const Node comparable{.op = comparison.constants.op,
                        .values = ComparableConstants(comparison.constants.values, type)};
  return KeysAmong(comparison, comparable, type);
}

// The words from `first` to `last` that `convert`, which never falls, turns into one of `keys`.
template <typename Convert>
KeySet WordsConvertedInto(const KeySet& keys, uint64_t first, uint64_t last, Convert convert) {
  const auto key_of = [](uint64_t word) {
    return std::string(WordToBytes(word).data(), kWordBytes);
  };
  const auto first_reaching = [&](uint64_t cut) {
    if (convert(last) < cut) return After(key_of(last));
    uint64_t low = first;
    for (uint64_t high = last; low < high;) {
      const uint64_t middle = low + (high - low) / 2;
      if (convert(middle) < cut) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    return key_of(low);
  };
  const std::vector<uint64_t> cuts = keys.WordCuts();
  std::vector<KeySet> ranges;
  for (size_t i = 0; i < cuts.size(); i += 2) {
    ranges.push_back(KeySet::Range(first_reaching(cuts[i]), i + 1 < cuts.size()
                                                                ? first_reaching(cuts[i + 1])
                                                                : After(key_of(last))));
  }
  return KeySet::Union(ranges);
}

}  // namespace

std::optional<KeyTest> ConstantComparison::OfTyped(const arrow::DataType& type, bool loose) const {
  const std::optional<KeyType> key = KeyTypeOf(type);
  if (!key || (loose && (IsJson(type) || key->kind == KeyType::Kind::kNull))) return std::nullopt;
  std::optional<KeySet> keys =
      loose ? KeysAmongComparable(*this, type) : KeysAmong(*this, constants, type);
  if (!keys) return std::nullopt;
  KeyTest test{.keys = *std::move(keys)};
  if (loose && key->kind == KeyType::Kind::kText) test.unsure = StringsReadAsValues(*this, false);
  return test;
}

std::optional<KeyTest> ConstantComparison::OfJson() const {
  static const std::tuple<JsonAs, KeyTag, std::shared_ptr<arrow::DataType>> kKinds[] = {
      {JsonAs::kBool, KeyTag::kBool, arrow::boolean()},
      {JsonAs::kInteger, KeyTag::kInteger, arrow::int64()},
      {JsonAs::kBigInteger, KeyTag::kBigInteger, arrow::decimal128(kBigIntegerDigits, 0)},
      {JsonAs::kReal, KeyTag::kReal, arrow::float64()},
      {JsonAs::kText, KeyTag::kText, arrow::utf8()}};
  if ((constants.op == Op::kList && op != Op::kIn) || (constants.values.empty() && negated) ||
      std::ranges::count(constants.values, Constant::Kind::kDuration, &Constant::kind) > 0) {
    return std::nullopt;
  }
  const std::vector<JsonAs> compared = KindsOfConstants(constants.values);
  std::vector<KeySet> sets;
  for (const auto& [kind, tag, type] : kKinds) {
    if (std::ranges::count(compared, kind) == 0) continue;
    const std::optional<KeySet> keys = KeysAmongComparable(*this, *type);
    if (!keys) return std::nullopt;
    sets.push_back(Tagged(tag, *keys));
  }
  return KeyTest{KeySet::Union(sets), Tagged(KeyTag::kText, StringsReadAsValues(*this, true))};
}

KeyTest BeforeConversion(const KeyTest& test, KeyTag kind) {
  KeyTest before{Tagged(kind, test.keys), Tagged(kind, test.unsure), test.inverted};
  // Any other number, boolean or string may be converted. Arrays and objects give null.
  KeySet others =
      Without(KeySet::From(std::string(1, static_cast<char>(KeyTag::kBool))), AllTagged(kind));
  // Integers and floats often share a key of JSON, so those are worked out here.
  if (kind == KeyTag::kInteger) {
    const double most = std::nextafter(0x1p63, 0.0);
    const KeySet reals = WordsConvertedInto(
        test.keys, FloatWord(-most), FloatWord(most),
        [](uint64_t word) { return SignedWord(std::llround(FloatOfWord(word))); });
    before.keys = Either(std::move(before.keys), Tagged(KeyTag::kReal, reals));
    others = Without(std::move(others), AllTagged(KeyTag::kReal));
  } else if (kind == KeyTag::kReal) {
    const KeySet integers = WordsConvertedInto(
        test.keys, 0, std::numeric_limits<uint64_t>::max(),
        [](uint64_t word) { return FloatWord(static_cast<double>(SignedOfWord(word))); });
    before.keys = Either(std::move(before.keys), Tagged(KeyTag::kInteger, integers));
    others = Without(std::move(others), AllTagged(KeyTag::kInteger));
  }
  before.unsure = Either(std::move(before.unsure), std::move(others));
  return before;
}

}  // namespace pilum
