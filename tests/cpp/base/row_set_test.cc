#include "base/row_set.h"

#include <algorithm>
#include <iterator>
#include <random>

#include "base/row_set_format.h"
#include "support/status_macros.h"

namespace pilum {
namespace {

using Ids = std::vector<RowId>;

// Chunks of every form: empty, short, sparse, dense, one run and full.
Ids RandomIds(std::mt19937& random) {
  Ids ids;
  for (RowId base = 3 << 16; base < 6 << 16; base += 1 << 16) {
    const unsigned form = random() % 7;
    const RowId cut = random() % 65536;
    for (RowId low = 0; low < 65536 && form != 0; ++low) {
      const unsigned one_in[] = {0, 5000, 256, 30, 2, 1, 1};
      if (random() % one_in[form] == 0 && (form != 5 || low >= cut)) ids.push_back(base + low);
    }
  }
  return ids;
}

void ExpectHolds(const RowSet& set, const Ids& ids, std::mt19937& random) {
  ASSERT_TRUE(set.ToVector() == ids);
  EXPECT_EQ(set.end(), ids.empty() ? 0 : ids.back() + 1);
  EXPECT_TRUE(set == RowSet::FromSorted(ids));
  EXPECT_EQ(set.Serialize(), RowSet::FromSorted(ids).Serialize());
  ASSERT_OK_AND_ASSIGN(const RowSet parsed, RowSet::Parse(set.Serialize()));
  EXPECT_TRUE(parsed == set);
  for (int i = 0; i < 100; ++i) {
    const RowId id = random() % (7 << 16);
    const int64_t rank = std::lower_bound(ids.begin(), ids.end(), id) - ids.begin();
    const int64_t next = std::min<int64_t>(3, std::ssize(ids) - rank);
    Ids read(3);
    read.resize(set.Read(id, read));
    ASSERT_EQ(read, Ids(ids.begin() + rank, ids.begin() + rank + next));
    ASSERT_EQ(set.Rank(id), rank);
    ASSERT_EQ(set.Contains(id), next > 0 && ids[rank] == id);
    ASSERT_TRUE(next == 0 || set.Select(rank) == ids[rank]);
  }
}

TEST(RowSet, AgreesWithSortedVectors) {
  std::mt19937 random(1);
  for (int round = 0; round < 25; ++round) {
    const Ids a = RandomIds(random);
    const Ids b = RandomIds(random);
    Ids either, both, only;
    std::set_union(a.begin(), a.end(), b.begin(), b.end(), std::back_inserter(either));
    std::set_intersection(a.begin(), a.end(), b.begin(), b.end(), std::back_inserter(both));
    std::set_difference(a.begin(), a.end(), b.begin(), b.end(), std::back_inserter(only));
    const RowSet x = RowSet::FromSorted(a);
    const RowSet y = RowSet::FromSorted(b);
    ExpectHolds(x.Union(y), either, random);
    ExpectHolds(x.Intersect(y), both, random);
    ExpectHolds(x.Subtract(y), only, random);
    EXPECT_EQ(x == y, a == b);
  }
}

TEST(RowSet, HoldsAHugeRangeInAFewBytes) {
  const RowSet set = RowSet::Range(5, 1'000'000'005);
  EXPECT_EQ(set.count(), 1'000'000'000);
  EXPECT_LT(set.Serialize().size(), 20U);
  EXPECT_EQ(set.Select(999'999'999), 1'000'000'004);
  for (const RowId id : {RowId{-1}, RowId{4}, RowId{1'000'000'005}, INT64_MAX, INT64_MIN}) {
    EXPECT_FALSE(set.Contains(id));
  }
  EXPECT_TRUE(RowSet::Range(7, 7) == RowSet());
  EXPECT_EQ(RowSet::FromUnsorted({9, 2, 9}).ToVector(), (Ids{2, 9}));
}

TEST(RowSet, RefusesNonsense) {
  for (const char* bytes : {"\x80", "\x03x", "\x06\x01", "\x06\xff\xff\x7f\x01", "\x02", "\x01",
                            "\xfd\xff\xff\xff\xff\x7f"}) {
    EXPECT_ERROR(RowSet::Parse(bytes), kCorrupt, "row ids");
  }
}

TEST(RowSet, RefusesIdsPastABound) {
  for (const RowId end : {1, 65535, 65536, 65537, 200000}) {
    const std::string bytes = RowSet::Range(0, end).Serialize();
    ASSERT_OK_AND_ASSIGN(const RowSet parsed, ParseRowSetBelow(bytes, end));
    EXPECT_EQ(parsed.count(), end);
    EXPECT_ERROR(ParseRowSetBelow(bytes, end - 1), kCorrupt, "row ids");
  }
  ASSERT_OK(ParseRowSetBelow("", 0));
}

}  // namespace
}  // namespace pilum
