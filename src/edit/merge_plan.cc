#include "edit/merge_plan.h"

#include <arrow/array/array_nested.h>
#include <arrow/array/array_primitive.h>
#include <arrow/record_batch.h>

#include <algorithm>
#include <utility>

#include "filter/extension_types.h"
#include "filter/value_expression.h"

namespace pilum {
namespace {

Result<std::vector<RowPair>> PairsThatSatisfy(const Filter& condition,
                                              std::span<const RowPair> pairs,
                                              const GivenRows& given, const Snapshot& latest) {
  const SchemaPtr schema = arrow::schema({{"source", arrow::struct_(given.schema()->fields())},
                                          {"target", arrow::struct_(latest.schema()->fields())}});
  ARROW_ASSIGN_OR_RAISE(const auto test, ValueExpression::Make(condition, *schema));
  if (test.type()->id() != arrow::Type::BOOL) {
    return InvalidInput("the condition must be true or false, but is ", TypeName(*test.type()));
  }
  std::vector<RowPair> satisfying;
  while (!pairs.empty()) {
    ARROW_ASSIGN_OR_RAISE(const PairedRows rows,
                          ReadPairs(given, latest, pairs, latest.schema()->field_names()));
    const int64_t count = std::ssize(rows.pairs);
    ARROW_ASSIGN_OR_RAISE(const auto source, rows.given->ToStructArray());
    ARROW_ASSIGN_OR_RAISE(const auto target, rows.stored->ToStructArray());
    ARROW_ASSIGN_OR_RAISE(const auto answers, test.Evaluate(*arrow::RecordBatch::Make(
                                                  schema, count, {source, target})));
    const auto& holds = static_cast<const arrow::BooleanArray&>(*answers);
    for (int64_t i = 0; i < count; ++i) {
      if (holds.IsValid(i) && holds.Value(i)) satisfying.push_back(pairs[i]);
    }
    pairs = pairs.subspan(count);
  }
  return satisfying;
}

Status PlanUpdates(const KeyMatches& found, const GivenRows& given, const Snapshot& latest,
                   const Filter& condition, MergePlan& plan) {
  std::vector<RowPair> pairs;
  for (const KeyMatch& match : found.matches()) pairs.push_back({match.row, match.id});
  if (!condition.empty() && given.count() > 0) {
    ARROW_ASSIGN_OR_RAISE(pairs, PairsThatSatisfy(condition, pairs, given, latest));
  }
  std::vector<RowId> replaced;
  for (const RowPair& pair : pairs) {
    replaced.push_back(pair.stored);
    plan.written.push_back({pair.row, given.LacksAny(pair.row) ? pair.stored : -1});
  }
  plan.removed = RowSet::FromSorted(replaced);
  plan.num_updated = plan.removed.count();
  return Status::OK();
}

}  // namespace

MergePlan PlanUpsert(const KeyMatches& found, const GivenRows& given) {
  MergePlan plan = {.removed = MatchedRows(found.matches())};
  std::vector<RowId> newest(found.keys().size(), -1);
  for (const KeyMatch& match : found.matches()) {
    if (std::exchange(newest[match.row], match.id) < 0) ++plan.num_updated;
  }
  const int64_t first = found.keys().size() - given.count();
  for (int64_t row = 0; row < given.count(); ++row) {
    plan.written.push_back({row, given.LacksAny(row) ? newest[first + row] : -1});
  }
  return plan;
}

Result<MergePlan> PlanMerge(const KeyMatches& found, const GivenRows& given, const Snapshot& latest,
                            const MergeInsertOptions& options) {
  const KeyTable& keys = found.keys();
  std::vector<bool> is_stored(keys.size());
  for (const KeyMatch& match : found.matches()) is_stored[match.row] = true;
  MergePlan plan;
  for (int64_t row = 0; row < keys.size(); ++row) {
    const int64_t first = keys.FirstRowLike(row);
    if (first < 0 || !is_stored[first]) {
      if (options.insert_new) plan.written.push_back({row});
    } else if (options.when_matched == WhenMatched::kFail) {
      ARROW_ASSIGN_OR_RAISE(const std::string key, keys.Describe(row));
      return InvalidInput("the key (", key, ") of row ", row, " is already in the dataset");
    } else if (options.when_matched == WhenMatched::kUpdate && first != row) {
      return keys.RepeatedKey(row);
    }
  }
  if (options.when_matched == WhenMatched::kDelete) plan.removed = MatchedRows(found.matches());
  if (options.when_matched == WhenMatched::kUpdate) {
    ARROW_RETURN_NOT_OK(PlanUpdates(found, given, latest, options.condition, plan));
  }
  std::sort(plan.written.begin(), plan.written.end());
  return plan;
}

}  // namespace pilum
