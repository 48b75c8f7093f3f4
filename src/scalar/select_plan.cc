#include "scalar/select_plan.h"

#include <arrow/type.h>

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "base/log.h"
#include "scalar/index_term.h"
#include "table/index_path.h"
#include "table/manifest.h"

namespace pilum {
namespace {

using MissingIndex = std::pair<std::string, bool>;  // its path, and whether it is a LABEL_LIST

class SelectPlanner {
 public:
  SelectPlanner(const Snapshot& snapshot, const arrow::Schema& schema)
      : snapshot_(snapshot), schema_(schema) {}

  Result<SelectPlan> Plan(const Predicate& predicate) const {
    const bool all = predicate.kind == Predicate::Kind::kAnd;
    if (!all && predicate.kind != Predicate::Kind::kOr) return PlanLeaf(predicate);
    SelectPlan plan{.kind = all ? SelectPlan::Kind::kAll : SelectPlan::Kind::kAny,
                    .predicate = &predicate};
    for (const Predicate& term : predicate.terms) {
      ARROW_ASSIGN_OR_RAISE(plan.parts.emplace_back(), Plan(term));
    }
    JoinLookUps(plan);
    std::optional<int64_t> entries;
    for (const SelectPlan& part : plan.parts) {
      if (part.kind != SelectPlan::Kind::kScan) {
        entries = all ? std::min(entries.value_or(part.entries), part.entries)
                      : entries.value_or(0) + part.entries;
      } else if (!all) {
        return SelectPlan{.predicate = &predicate};
      }
    }
    if (!entries) return SelectPlan{.predicate = &predicate};
    plan.entries = *entries;
    return plan;
  }

  // Returns whether indexes, with those that it adds to `missing`, would serve the predicate.
  Result<bool> AddMissing(const Predicate& predicate, std::vector<MissingIndex>& missing) const {
    if (predicate.terms.empty()) return AddMissingForLeaf(predicate, missing);
    const size_t before = missing.size();
    size_t served = 0;
    for (const Predicate& term : predicate.terms) {
      ARROW_ASSIGN_OR_RAISE(const bool is_served, AddMissing(term, missing));
      served += is_served ? 1 : 0;
    }
    if (predicate.kind == Predicate::Kind::kAnd) return served > 0;
    if (served < predicate.terms.size()) missing.resize(before);
    return served == predicate.terms.size();
  }

 private:
  bool IsRowId(int column) const { return column == snapshot_.schema()->num_fields(); }

  // Null if there is none. Of several, it is the one that covers the most rows.
  Result<std::shared_ptr<const ScalarIndex>> IndexOn(const ColumnPath& path, bool labels) const {
    std::shared_ptr<const ScalarIndex> best;
    if (IsRowId(path.column)) return best;
    for (const IndexRecord& record : snapshot_.indexes()) {
      if (record.family != IndexFamily::kScalar ||
          record.field_id != snapshot_.manifest().field_ids[path.column] ||
          (record.index_type == kLabelListType) != labels ||
          record.details != EncodeIndexPath(path.steps)) {
        continue;
      }
      ARROW_ASSIGN_OR_RAISE(auto index, ScalarIndex::Open(snapshot_, record));
      if (best == nullptr || index->end_row_id() > best->end_row_id()) best = std::move(index);
    }
    return best;
  }

  Result<SelectPlan> PlanLeaf(const Predicate& leaf) const {
    SelectPlan plan{.predicate = &leaf};
    if (leaf.kind == Predicate::Kind::kKeys) {
      if (IsRowId(leaf.column)) plan.kind = SelectPlan::Kind::kRowIds;
      ARROW_ASSIGN_OR_RAISE(plan.index, IndexOn({.column = leaf.column}, /*labels=*/false));
    } else if (const std::optional<IndexTerm> term = IndexTerm::Of(leaf, schema_)) {
      for (const bool labels : {true, false}) {
        ARROW_ASSIGN_OR_RAISE(auto index, IndexOn(term->path(), labels));
        std::optional<KeyTest> test = index ? term->TestFor(labels) : std::nullopt;
        if (!test) continue;
        plan.index = std::move(index);
        plan.test = *std::move(test);
        break;
      }
    }
    if (plan.index != nullptr) SetLookUp(plan);
    return plan;
  }

  static void SetLookUp(SelectPlan& plan) {
    plan.kind = SelectPlan::Kind::kLookUp;
    plan.entries =
        plan.index->EstimateRows(plan.keys()) + plan.index->EstimateRows(plan.test.unsure);
  }

  // Makes one look-up of those in one index, so that BETWEEN reads only what lies between.
  static void JoinLookUps(SelectPlan& plan) {
    const bool all = plan.kind == SelectPlan::Kind::kAll;
    std::map<std::string_view, std::vector<SelectPlan>> by_index;
    for (SelectPlan& part : std::exchange(plan.parts, {})) {
      const bool joins = part.kind == SelectPlan::Kind::kLookUp && !part.test.inverted &&
                         !(all && part.index->values().labels);
      (joins ? by_index[part.index->name()] : plan.parts).push_back(std::move(part));
    }
    for (auto& [name, parts] : by_index) {
      if (parts.size() == 1) {
        plan.parts.push_back(std::move(parts[0]));
        continue;
      }
      const auto joined = std::make_shared<Predicate>(Predicate{.kind = plan.predicate->kind});
      std::vector<KeyTest> tests;
      for (const SelectPlan& part : parts) {
        joined->terms.push_back(*part.predicate);
        tests.push_back({part.keys(), part.test.unsure});
      }
      plan.parts.push_back({.predicate = joined.get(),
                            .joined = joined,
                            .index = parts[0].index,
                            .test = all ? KeyTest::All(tests) : KeyTest::Any(tests)});
      SetLookUp(plan.parts.back());
    }
  }

  Result<bool> AddMissingForLeaf(const Predicate& leaf, std::vector<MissingIndex>& missing) const {
    ARROW_ASSIGN_OR_RAISE(const SelectPlan plan, PlanLeaf(leaf));
    if (plan.kind != SelectPlan::Kind::kScan) return true;
    IndexedValues values;
    if (leaf.kind == Predicate::Kind::kKeys) {
      values.path = {.column = leaf.column, .type = schema_.field(leaf.column)->type()};
    } else {
      const std::optional<IndexTerm> term = IndexTerm::Of(leaf, schema_);
      if (!term) return false;
      values = {term->path(), !term->TestFor(/*labels=*/false)};
      if (values.labels && !term->TestFor(/*labels=*/true)) return false;
    }
    if (IsRowId(values.path.column) || !values.Check("").ok()) return false;
    missing.emplace_back(SpellPath(*schema_.field(values.path.column), values.path.steps),
                         values.labels);
    return true;
  }

  const Snapshot& snapshot_;
  const arrow::Schema& schema_;
};

}  // namespace

Result<SelectPlan> PlanSelection(const Snapshot& snapshot, const arrow::Schema& schema,
                                 const Predicate& predicate) {
  return SelectPlanner(snapshot, schema).Plan(predicate);
}

Result<std::vector<std::string>> MissingIndexes(const Snapshot& snapshot,
                                                const arrow::Schema& schema,
                                                std::span<const Predicate* const> terms) {
  std::vector<MissingIndex> missing;
  for (const Predicate* term : terms) {
    ARROW_RETURN_NOT_OK(SelectPlanner(snapshot, schema).AddMissing(*term, missing));
  }
  std::vector<std::string> calls;
  std::set<MissingIndex> seen;
  for (const auto& [path, labels] : missing) {
    if (!seen.emplace(path, labels).second) continue;
    std::string arguments = Concat(Quoted{Printable(path)}, labels ? ", 'LABEL_LIST'" : "");
    if (seen.contains({path, !labels}) || snapshot.FindIndex(path + "_idx") != nullptr) {
      arguments +=
          Concat(", name=", Quoted{Printable(path + (labels ? "_labels_idx" : "_values_idx"))});
    }
    calls.push_back(Concat("create_scalar_index(", arguments, ")"));
  }
  return calls;
}

}  // namespace pilum
