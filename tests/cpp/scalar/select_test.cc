// What a trace says of a filter.
#include <string>
#include <vector>

#include "base/trace.h"
#include "support/documents.h"
#include "support/status_macros.h"
#include "support/temp_store.h"
#include "support/test_table.h"
#include "table/index_path.h"

namespace pilum::testing {
namespace {

using Texts = std::vector<std::string>;

class TracedFilter : public ::testing::Test {
 protected:
  Explanation Explain(const std::string& sql) const {
    Explanation explanation;
    const Trace trace(explanation);
    EXPECT_TRUE(IsOk(dataset_.CountRows({sql}).status()));
    return explanation;
  }

  static Texts Steps(const Explanation& explanation) {
    Texts steps;
    for (const ExplainedStep& step : explanation.steps) {
      EXPECT_EQ(step.name, "filter");
      EXPECT_GT(step.bytes, 0);
      steps.push_back(Concat(step.detail, " in ", step.index.value_or("no index"), ": ",
                             step.rows_out, " of ", step.rows_in));
    }
    return steps;
  }

  Dataset dataset_ = *CreateThrough(TempStore(), 12'000, 12'000);
};

TEST_F(TracedFilter, AScanAdvisesTheIndexesThatWouldServeIt) {
  const Explanation explanation = Explain("id < 100 AND text LIKE 'row 1%'");
  EXPECT_EQ(Steps(explanation), Texts{"scan of 'id', 'text' in no index: 11 of 12000"});
  EXPECT_EQ(explanation.advice, (Texts{"create_scalar_index('text') would spare the filter a scan",
                                       "create_scalar_index('id') would spare the filter a scan"}));
  EXPECT_EQ(Explain("id < 100 OR text LIKE '%1'").advice, Texts{});
  EXPECT_EQ(Explain("vector IS NULL").advice, Texts{});
}

TEST_F(TracedFilter, ALookUpAndTheScanOfWhatItLeavesAreTwoSteps) {
  ASSERT_OK(dataset_.CreateScalarIndex("id"));
  const Explanation explanation = Explain("id < 100 AND text LIKE 'row 1%'");
  EXPECT_EQ(Steps(explanation), (Texts{"look-up of 'id' in id_idx: 100 of 12000",
                                       "scan of 'text' in no index: 11 of 100"}));
  EXPECT_EQ(explanation.advice, Texts{});
}

TEST_F(TracedFilter, ManyNewRowsAdviseToOptimize) {
  ASSERT_OK(dataset_.CreateScalarIndex("id"));
  ASSERT_OK(dataset_.Insert(TestRows(12'000, 23'000)));
  const Explanation explanation = Explain("id >= 11990");
  EXPECT_EQ(Steps(explanation), (Texts{"look-up of 'id' in id_idx: 10 of 12000",
                                       "scan of 'id' in no index: 11000 of 11000"}));
  EXPECT_EQ(explanation.advice, Texts{"optimize_indices() would add 11000 rows to the index "
                                      "'id_idx'; they are scanned now"});
}

TEST_F(TracedFilter, PathsAreNamedAndARangeIsOneLookUp) {
  ASSERT_OK(AddDocuments(dataset_));
  EXPECT_EQ(Explain("array_has(doc.tags, 'a') OR doc['a b'] = 1").advice,
            (Texts{"create_scalar_index('doc.tags', 'LABEL_LIST') would spare the filter a scan",
                   R"(create_scalar_index('doc[\'a b\']') would spare the filter a scan)"}));
  ASSERT_OK(dataset_.CreateScalarIndex("doc.n"));
  EXPECT_EQ(Steps(Explain("doc.n BETWEEN 5000 AND 5009")),
            Texts{"look-up of 'doc.n' in doc.n_idx: 10 of 12000"});
}

TEST(IndexPath, OnlyWhatWasEncodedIsDecoded) {
  const std::vector<PathStep> steps = {{.field = 3}, {.key = "a\"\n3"}, {.key = ""}};
  EXPECT_TRUE(DecodeIndexPath(EncodeIndexPath(steps)) == steps);
  for (const char* details : {"[]", "[-1]", "[1", "[1.5]", "[null]", "{\"a\":1}", "l2 3"}) {
    EXPECT_FALSE(DecodeIndexPath(details)) << details;
  }
}

}  // namespace
}  // namespace pilum::testing
