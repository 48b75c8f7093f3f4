// Every kind of change, under injected faults and in a race with every other.
#include <arrow/record_batch.h>
#include <arrow/type.h>

#include <map>

#include "support/every_fault.h"
#include "support/faulty_store.h"
#include "support/sanitized.h"
#include "support/status_macros.h"
#include "support/temp_store.h"
#include "support/test_table.h"
#include "table/versions.h"

namespace pilum::testing {
namespace {

using Change = std::function<Status(Dataset&)>;

// Three fragments, two deleted rows, and the added columns `rank`, `note` (null), `tags` (empty
// lists) and `meta` (a struct).
std::shared_ptr<Store> EditFixture() {
  std::shared_ptr<Store> store = TempStore();
  Dataset dataset = *CreateThrough(store, 30, 10);
  EXPECT_TRUE(IsOk(dataset.AddSqlColumns({{"rank", "id * 2"}, {"note", "NULL"}})));
  EXPECT_TRUE(IsOk(dataset.Merge(
      JsonRows(
          {arrow::field("id", arrow::int64()), arrow::field("tags", arrow::list(arrow::null())),
           arrow::field("meta", arrow::struct_({arrow::field("n", arrow::int64())}))},
          R"([[1, [], {"n": 1}], [26, [], {"n": 2}]])"),
      "id", "id")));
  EXPECT_TRUE(IsOk(dataset.Delete({"id IN (3, 14)"}).status()));
  return store;
}

Result<std::shared_ptr<arrow::RecordBatchReader>> CopyFirstColumn(
    const std::shared_ptr<arrow::RecordBatch>& rows) {
  ARROW_ASSIGN_OR_RAISE(const auto renamed, rows->RenameColumns({"copy"}));
  return StreamOf({renamed});
}

std::shared_ptr<arrow::RecordBatchReader> Ranks(const std::string& json) {
  return JsonRows({arrow::field("id", arrow::int64()), arrow::field("rank", arrow::int64())}, json);
}

// None changes the columns of TestRows.
const std::map<std::string, Change>& Edits() {
  static const std::map<std::string, Change> edits = {
      {"update",
       [](Dataset& d) {
         return d.Update({{"rank", "rank + 1"}}, {"id % 5 = 1"}).status();
       }},
      {"merge_insert",
       [](Dataset& d) {
         return d
             .MergeInsert(Ranks("[[1, 0], [6, 99], [26, 99], [70, 0]]"),
                          {.on = {"id"},
                           .when_matched = WhenMatched::kUpdate,
                           .condition = {"source.rank > target.rank"},
                           .delete_missing = Filter{"id IN (2, 41)"}})
             .status();
       }},
      {"insert_only_new",
       [](Dataset& d) {
         return d.MergeInsert(TestRows(25, 42), {.on = {"id"}, .insert_new = true}).status();
       }},
      {"widen",
       [](Dataset& d) {
         return d
             .Upsert(
                 JsonRows({arrow::field("id", arrow::int64()), arrow::field("note", arrow::utf8()),
                           arrow::field("tags", arrow::list(arrow::utf8()))},
                          R"([[7, "new", ["a"]]])"),
                 {"id"})
             .status();
       }},
      {"convert_in_a_write",
       [](Dataset& d) {
         const auto meta = arrow::struct_({arrow::field("n", arrow::float64())});
         return d
             .Upsert(JsonRows({arrow::field("id", arrow::int64()), arrow::field("meta", meta)},
                              R"([[8, {"n": 0.5}]])"),
                     {"id"})
             .status();
       }},
      {"add_nulls",
       [](Dataset& d) {
         return d.AddNullColumns(arrow::schema({{"more", arrow::int8()}}));
       }},
      {"add_sql",
       [](Dataset& d) {
         return d.AddSqlColumns({{"more", "rank + id"}});
       }},
      {"fill",
       [](Dataset& d) {
         return d.FillColumns(CopyFirstColumn, {std::vector<std::string>{"rank"}, 15});
       }},
      {"merge",
       [](Dataset& d) {
         return d.Merge(
             JsonRows({arrow::field("key", arrow::int64()), arrow::field("x", arrow::int8())},
                      "[[1, 1], [26, 2], [41, 3]]"),
             "id", "key");
       }},
      {"drop", [](Dataset& d) { return d.DropColumns({"rank"}); }},
      {"rename",
       [](Dataset& d) {
         return d.AlterColumns({{"rank", "score"}});
       }},
      {"convert",
       [](Dataset& d) { return d.AlterColumns({{.path = "rank", .type = arrow::int16()}}); }},
      {"compact",
       [](Dataset& d) {
         return d.CompactFiles({10, 0}).status();
       }},
      {"erase", [](Dataset& d) { return d.EraseDeleted().status(); }},
  };
  return edits;
}

std::map<std::string, Change> AllChanges() {
  std::map<std::string, Change> changes = {
      {"insert", [](Dataset& d) { return d.Insert(TestRows(50, 52)).status(); }},
      {"insert_ranks", [](Dataset& d) { return d.Insert(Ranks("[[61, 5]]")).status(); }},
      {"delete", [](Dataset& d) { return d.Delete({"rank IN (12, 52)"}).status(); }},
      {"upsert",
       [](Dataset& d) { return d.Upsert(Ranks("[[6, 500], [41, 1]]"), {"id"}).status(); }},
      {"upsert_text", [](Dataset& d) { return d.Upsert(TestRows(25, 27), {"id"}).status(); }},
      {"scalar_index", [](Dataset& d) { return d.CreateScalarIndex("rank", "index", true); }},
      {"forbid_nulls",
       [](Dataset& d) { return d.AlterColumns({{.path = "rank", .nullable = false}}); }},
      {"swap",
       [](Dataset& d) {
         return d.AlterColumns({{"rank", "note"}, {"note", "rank"}});
       }},
      {"restore",
       [](Dataset& d) -> Status {
         ARROW_ASSIGN_OR_RAISE(Dataset old, d.CheckoutVersion(3));
         return old.Restore();
       }},
  };
  changes.insert(Edits().begin(), Edits().end());
  return changes;
}

std::vector<std::string> NamesOf(const std::map<std::string, Change>& changes) {
  std::vector<std::string> names;
  names.reserve(changes.size());
  for (const auto& [name, change] : changes) names.push_back(name);
  return names;
}

std::string ParameterName(const ::testing::TestParamInfo<std::string>& info) { return info.param; }

class EditFaults : public ::testing::TestWithParam<std::string> {};

TEST_P(EditFaults, LeaveTheOldVersionOrTheNew) {
  const auto store = EditFixture();
  if (GetParam() == "erase") {
    ASSERT_OK(OpenThrough(store)->CreateIndex("vector", {.index = {"IVF_FLAT", "l2", 2}}));
  }
  ExpectSurvivesEveryFault(*store, Edits().at(GetParam()),
                           GetParam() == "fill"    ? OnFailure::kKeepsFinishedFiles
                           : GetParam() == "erase" ? OnFailure::kKeepsFinishedCommits
                                                   : OnFailure::kLeavesNothing);
}

INSTANTIATE_TEST_SUITE_P(, EditFaults, ::testing::ValuesIn(NamesOf(Edits())), ParameterName);

// The table after the changes one after another; empty if one is refused.
std::string TableAfter(Store& original, const std::vector<Change>& changes) {
  const std::shared_ptr<Store> store = CopyOf(original);
  for (const Change& change : changes) {
    Dataset dataset = *OpenThrough(store);
    if (!change(dataset).ok()) return {};
  }
  return *DescribeTable(*OpenThrough(store));
}

class EditRaces : public ::testing::TestWithParam<std::string> {};

// The rival commits just before the first try of the slow change.
TEST_P(EditRaces, GiveASerialResultOrAConflict) {
  const auto original = EditFixture();
  const std::map<std::string, Change> changes = AllChanges();
  const Change& slow = changes.at(GetParam());
  for (const auto& named : changes) {
    const std::string& name = named.first;
    const Change& rival = named.second;
    if (kSanitized && name != "upsert" && name != "convert") continue;
    SCOPED_TRACE(name);
    const std::shared_ptr<Store> store = CopyOf(*original);
    const auto watched = std::make_shared<FaultyStore>(store);
    Dataset dataset = *OpenThrough(watched);
    watched->BeforeCreating(kManifestFolder, [&] {
      Dataset other = *OpenThrough(store);
      const Status status = rival(other);
      // A restore has pinned its version by then.
      ASSERT_TRUE(status.ok() || (name == "erase" && GetParam() == "restore")) << status.ToString();
    });
    const Status status = slow(dataset);
    ASSERT_OK_AND_ASSIGN(const Dataset after, OpenThrough(store));
    ASSERT_OK(after.Validate());
    ASSERT_OK_AND_ASSIGN(const std::string table, DescribeTable(after));
    if (!status.ok()) {
      const bool is_refused_afterwards = TableAfter(*original, {rival, slow}).empty();
      EXPECT_TRUE(KindOf(status) == ErrorKind::kCommitConflict ||
                  (KindOf(status) == ErrorKind::kInvalidInput && is_refused_afterwards))
          << status.ToString();
      EXPECT_EQ(table, TableAfter(*original, {rival}));
      // Rows that only arrive, and files that only move, stop nothing that could follow them.
      const bool harmless = name == "insert" || name == "upsert" || name == "compact";
      EXPECT_TRUE(!harmless || name == GetParam() || is_refused_afterwards);
    } else if (table != TableAfter(*original, {rival, slow})) {
      EXPECT_EQ(table, TableAfter(*original, {slow, rival}));
    }
  }
}

INSTANTIATE_TEST_SUITE_P(, EditRaces, ::testing::ValuesIn(NamesOf(AllChanges())), ParameterName);

}  // namespace
}  // namespace pilum::testing
