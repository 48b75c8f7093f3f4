// What no search result shows: the links themselves.
#include <gtest/gtest.h>

#include <numeric>
#include <set>

#include "base/hash.h"
#include "kernels/kernels.h"
#include "subindex/hnsw_graph.h"
#include "subindex/sub_index.h"
#include "support/status_macros.h"

namespace pilum {
namespace {

constexpr size_t kDimension = 6;

struct BuiltRun {
  std::vector<int64_t> ids;
  Buffer<uint8_t> bytes;

  RunBody body() const { return {bytes, ids.size()}; }
};

std::vector<int64_t> IdsBelow(int64_t end) {
  std::vector<int64_t> ids(end);
  std::iota(ids.begin(), ids.end(), 0);
  return ids;
}

class HnswTest : public ::testing::Test {
 protected:
  HnswTest() { UseM(8); }

  void UseM(int m) {
    m_ = m;
    hnsw_ = HnswKind().Make({.dimension = kDimension, .m = m, .ef_construction = 32}, *flat_);
  }

  // Ids that are equal modulo distinct_ have equal vectors, and every 500th vector is an outlier.
  std::vector<float> VectorOf(int64_t id) const {
    Random random(id % distinct_);
    std::vector<float> vector(kDimension);
    const double scale = id % distinct_ % 500 == 499 ? 1000 : 1;
    for (float& value : vector) value = static_cast<float>(scale * random.Unit());
    return vector;
  }

  BuiltRun Build(std::vector<int64_t> ids, const BuiltRun& previous = {}, int threads = 1) const {
    std::vector<float> values;
    for (const int64_t id : ids) {
      for (const float value : VectorOf(id)) values.push_back(value);
    }
    BuiltRun run = {std::move(ids), {}};
    EXPECT_TRUE(testing::IsOk(hnsw_->Build({.ids = run.ids,
                                            .codes = reinterpret_cast<uint8_t*>(values.data()),
                                            .previous = previous.body(),
                                            .previous_ids = previous.ids,
                                            .threads = threads},
                                           run.bytes)));
    EXPECT_TRUE(hnsw_->FitsSize(run.ids.size(), run.bytes.size()));
    return run;
  }

  Graph GraphOf(const BuiltRun& run) const {
    return {run.ids.size(), m_,
            reinterpret_cast<const uint32_t*>(hnsw_->Structure(run.body()).data())};
  }

  size_t CountReachable(const BuiltRun& run) const {
    const Graph graph = GraphOf(run);
    std::vector<uint32_t> queue = {graph.root()};
    std::set<uint32_t> reached = {graph.root()};
    for (size_t i = 0; i < queue.size(); ++i) {
      for (const uint32_t link : graph.UsedLinks(0, queue[i])) {
        if (reached.insert(link).second) queue.push_back(link);
      }
    }
    return reached.size();
  }

  std::set<std::pair<int64_t, int64_t>> LinksById(const BuiltRun& run) const {
    std::set<std::pair<int64_t, int64_t>> links;
    for (uint32_t node = 0; node < run.ids.size(); ++node) {
      for (const uint32_t to : GraphOf(run).UsedLinks(0, node)) {
        EXPECT_NE(to, node);
        EXPECT_TRUE(links.emplace(run.ids[node], run.ids[to]).second);
      }
    }
    return links;
  }

  std::set<uint32_t> Nearest(const BuiltRun& run, const std::vector<float>& query, size_t ef) {
    scorer_->SetQuery(query.data());
    Candidates best;
    best.Reset(10);
    const std::unique_ptr<RunSearcher> searcher = hnsw_->MakeSearcher();
    searcher->BeginQuery();
    searcher->Search({.body = run.body(), .allowed = run.ids.size(), .ef = ef}, *scorer_, best);
    std::set<uint32_t> found;
    for (const Candidates::Key key : best.Finish()) found.insert(Candidates::OrdinalOf(key));
    return found;
  }

  // Of 1,000 true neighbours.
  size_t CountFound(const BuiltRun& run) {
    size_t found = 0;
    for (int64_t id = 100000; id < 100100; ++id) {
      const std::set<uint32_t> truth = Nearest(run, VectorOf(id), run.ids.size());
      for (const uint32_t node : Nearest(run, VectorOf(id), 12)) found += truth.count(node);
    }
    return found;
  }

  int64_t distinct_ = INT64_MAX;
  size_t m_ = 0;
  std::unique_ptr<Quantizer> flat_ =
      FindQuantizerKind("FLAT")->Make({.dimension = kDimension}, {}, {});
  std::unique_ptr<Scorer> scorer_ = flat_->MakeScorer();
  std::unique_ptr<SubIndex> hnsw_;
};

TEST_F(HnswTest, EveryNodeIsReachable) {
  for (const int m : {2, 8}) {
    for (const int64_t distinct : {1, 5, 600, 2000}) {
      UseM(m);
      distinct_ = distinct;
      const BuiltRun run = Build(IdsBelow(2000));
      EXPECT_EQ(CountReachable(run), 2000) << "m " << m << ", distinct " << distinct;
      EXPECT_GE(LinksById(run).size(), 2000);
    }
  }
}

TEST_F(HnswTest, ThreadsDoNotChangeTheBytes) {
  const BuiltRun first = Build(IdsBelow(4000));
  EXPECT_EQ(Build(IdsBelow(4000), {}, 7).bytes, first.bytes);
  std::vector<int64_t> ids = IdsBelow(8000);
  std::erase_if(ids, [](int64_t id) { return id % 7 == 0; });
  EXPECT_EQ(Build(ids, first, 7).bytes, Build(ids, first).bytes);
}

TEST_F(HnswTest, AMergeKeepsThePreviousLinks) {
  const BuiltRun first = Build(IdsBelow(4000));
  EXPECT_EQ(Build(first.ids, first).bytes, first.bytes);
  const auto before = LinksById(first);
  const auto after = LinksById(Build(IdsBelow(4040), first));
  size_t kept = 0;
  for (const auto& link : before) kept += after.count(link);
  EXPECT_GT(kept, before.size() * 99 / 100);
}

TEST_F(HnswTest, ManyMergesLeaveAGraphAsGoodAsANewOne) {
  BuiltRun run = Build(IdsBelow(4000));
  for (int64_t round = 1; round <= 10; ++round) {
    std::vector<int64_t> ids = run.ids;
    std::erase_if(ids, [&](int64_t id) { return Hash(round, id) % 4 == 0; });
    for (int64_t i = 0; i < 1000; ++i) ids.push_back(4000 * round + i);
    run = Build(ids, run);
    ASSERT_EQ(CountReachable(run), ids.size());
  }
  const size_t fresh = CountFound(Build(run.ids));
  EXPECT_GT(fresh, 930);
  EXPECT_GT(CountFound(run), fresh - 20);
}

TEST_F(HnswTest, DamagedLinksLeadNowhereOutOfBounds) {
  BuiltRun run = Build(IdsBelow(2000));
  const size_t begin = run.bytes.size() - hnsw_->Structure(run.body()).size();
  Random random(1);
  for (const uint64_t range : {uint64_t{2100}, uint64_t{4000}, uint64_t{1} << 32}) {
    for (size_t at = begin; at < run.bytes.size(); at += sizeof(uint32_t)) {
      StoreUnaligned(&run.bytes[at], static_cast<uint32_t>(random.Below(range)));
    }
    const std::set<uint32_t> found = Nearest(run, VectorOf(3), 10);
    ASSERT_EQ(found.size(), 10);
    EXPECT_LT(*found.rbegin(), 2000);
    EXPECT_EQ(CountReachable(Build(IdsBelow(2100), run)), 2100);
  }
}

TEST(GraphKernelsTest, AgreeWithThePortableOnes) {
  constexpr size_t kStride = 96;
  Random random(2);
  std::vector<int8_t> bytes(4 * kStride, -127);
  std::vector<int16_t> words(4 * kStride / 2, -4600);
  for (size_t i = 2 * kStride; i < bytes.size(); ++i) {
    bytes[i] = static_cast<int8_t>(random.Below(255) - 127);
    words[i / 2] = static_cast<int16_t>(random.Below(9201) - 4600);
  }
  const auto dots = [&](const Kernels& table, uint32_t from) {
    const std::array<uint32_t, 3> positions = {3, 1, 2};
    std::array<int32_t, 6> out = {};
    table.byte_dots(reinterpret_cast<uint8_t*>(bytes.data()), kStride, from, positions.data(), 3,
                    out.data());
    table.word_dots(reinterpret_cast<uint8_t*>(words.data()), kStride, from, positions.data(), 3,
                    &out[3]);
    return out;
  };
  for (const Kernels* table : SupportedKernels()) {
    EXPECT_EQ(dots(*table, 0)[1], 96 * 127 * 127) << table->name;
    EXPECT_EQ(dots(*table, 0)[4], 48 * 4600 * 4600) << table->name;
    EXPECT_EQ(dots(*table, 2), dots(*SupportedKernels()[0], 2)) << table->name;
  }
}

}  // namespace
}  // namespace pilum
