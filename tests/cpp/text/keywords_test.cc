// What Python cannot reach: segments of several parts, the system's stemmer, and bad UTF-8.
#include "text/keywords.h"

#include <arrow/type.h>

#include <cstdlib>

#include "edit/changes.h"
#include "support/status_macros.h"
#include "support/temp_store.h"
#include "support/test_table.h"
#include "table/index_life.h"
#include "table/versions.h"
#include "text/segment.h"

namespace pilum::testing {
namespace {

using Ranking = std::vector<std::pair<RowId, float>>;

Result<Ranking> RankingOf(const Snapshot& snapshot, std::string_view text, int64_t k) {
  ARROW_ASSIGN_OR_RAISE(const KeywordSearch search, KeywordSearch::Make(snapshot, {"text"}, false));
  ARROW_ASSIGN_OR_RAISE(const RowSet live, snapshot.LiveRows());
  ARROW_ASSIGN_OR_RAISE(const std::vector<ScoredRow> rows, search.Run(text, k, live));
  Ranking ranking;
  for (const ScoredRow& row : rows) ranking.emplace_back(row.row, row.score);
  return ranking;
}

Result<SnapshotPtr> InvertInParts(const SnapshotPtr& snapshot, PartLimits limits) {
  ARROW_ASSIGN_OR_RAISE(const TextSettings settings, TextSettings::Resolve({.stem = false}));
  NewFiles new_files(snapshot->store());
  IndexRecord record = {"words", IndexFamily::kText, "INVERTED", *snapshot->FieldId("text")};
  ARROW_ASSIGN_OR_RAISE(record.files,
                        WriteTextSegment({snapshot, {}, new_files}, "text", 0, settings, limits));
  return CommitNewIndex(snapshot, record, true, new_files);
}

TEST(Keywords, PartsDoNotChangeTheRanking) {
  const auto store = TempStore();
  ASSERT_OK_AND_ASSIGN(Dataset dataset, CreateThrough(store, 1000, 300));
  ASSERT_OK(dataset.Delete({"id % 10 = 3"}));
  ASSERT_OK_AND_ASSIGN(const SnapshotPtr plain, OpenLatest(store, nullptr));
  ASSERT_OK_AND_ASSIGN(const SnapshotPtr whole, InvertInParts(plain, {}));
  for (const PartLimits limits : {PartLimits{.rows = 200}, PartLimits{.text_bytes = 1300}}) {
    ASSERT_OK_AND_ASSIGN(const SnapshotPtr parted, InvertInParts(whole, limits));
    ASSERT_OK_AND_ASSIGN(const TextIndex index, TextIndex::Open(*parted, parted->indexes()[0]));
    ASSERT_EQ(index.segments[0]->parts.size(), 5);
    for (const TextPartPtr& part : index.segments[0]->parts) ASSERT_OK(VerifyPart(*part));
    for (const char* text : {"row", "row 999 5 500 503", "\"row 777\" 1"}) {
      for (const int64_t k : {1, 4, 2000}) {
        ASSERT_OK_AND_ASSIGN(const Ranking ranking, RankingOf(*parted, text, k));
        EXPECT_FALSE(ranking.empty());
        EXPECT_EQ(ranking, *RankingOf(*whole, text, k)) << text;
      }
    }
  }
}

TEST(Keywords, TheSystemsStemmerServesAColumnWithNoIndexAndAnyBytesAreAQuery) {
  if (!SnowballLanguages().ok() && std::getenv("CI") == nullptr)
    GTEST_SKIP() << "needs libstemmer-dev";
  const auto rows =
      JsonRows({arrow::field("text", arrow::utf8())}, R"([["jet"], ["Heated wings"]])");
  ASSERT_OK_AND_ASSIGN(const Written written, WriteTable(TempStore(), rows, {}));
  for (const char* text : {"\"heating wing\"", "\xF0wing\xC3"}) {
    ASSERT_OK_AND_ASSIGN(const Ranking ranking, RankingOf(*written.snapshot, text, 10));
    ASSERT_EQ(ranking.size(), 1);
    EXPECT_EQ(ranking[0].first, 1);
  }
}

}  // namespace
}  // namespace pilum::testing
