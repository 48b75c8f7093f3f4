#include <gtest/gtest.h>

#include "table/segmented_kind.h"

namespace pilum::testing {
namespace {

TEST(SegmentPolicy, KeepsTheSegmentsThatLittleHasChangedFor) {
  struct Case {
    std::vector<int64_t> sizes;
    RowId deleted;  // the first so many
    RowId added;
    size_t kept;
  };
  const Case cases[] = {{{1000}, 0, 0, 1},
                        {{1000}, 249, 249, 1},
                        {{1000}, 250, 0, 0},
                        {{1000}, 0, 250, 0},
                        {{1000, 100}, 0, 24, 2},
                        {{1000, 100}, 0, 25, 1},
                        {{1000, 100}, 0, 150, 0},
                        {{0}, 0, 0, 1},
                        {{0}, 0, 1, 0},
                        {{100000000, 10000000, 1000000, 100000, 10000, 1000, 100, 10}, 0, 0, 8},
                        {{100000000, 10000000, 1000000, 100000, 10000, 1000, 100, 10}, 0, 1, 7}};
  for (const Case& given : cases) {
    std::vector<Coverage> segments;
    RowId end = 0;
    for (const int64_t size : given.sizes) {
      segments.push_back({end, end + size, size});
      end += size;
    }
    const RowSet live = RowSet::Range(given.deleted, end + given.added);
    EXPECT_EQ(SegmentPolicy().SegmentsToKeep(segments, live), given.kept)
        << "case " << &given - cases;
  }
}

}  // namespace
}  // namespace pilum::testing
