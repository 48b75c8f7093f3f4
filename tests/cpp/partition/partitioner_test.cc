#include "partition/partitioner.h"

#include <cmath>
#include <set>

#include "cluster/kmeans.h"
#include "partition/routing.h"
#include "support/random_values.h"
#include "support/status_macros.h"

namespace pilum {
namespace {

constexpr size_t kDimension = 7;

class PartitionerTest : public ::testing::Test {
 protected:
  void SetUp() override {
    ASSERT_OK_AND_ASSIGN(clustering_,
                         GroupCentroids(testing::RandomMatrix(random_, 20000, kDimension), 0, 2));
  }

  std::unique_ptr<Routing> Make(Metric metric) const {
    return MakeIvfRouting(clustering_.centroids.rows(), clustering_.groups, kDimension, {metric});
  }

  int32_t Nearest(const float* row, Geometry geometry) const {
    std::pair<float, int32_t> best = {INFINITY, 0};
    for (int32_t c = 0; c < std::ssize(clustering_.centroids); ++c) {
      best = std::min(best, {Distance(geometry, row, clustering_.centroids[c], kDimension), c});
    }
    return best.second;
  }

  Random random_{1};
  Clustering clustering_;
  Matrix rows_ = testing::RandomMatrix(random_, 100, kDimension);
};

TEST_F(PartitionerTest, AssignsNearlyAllRowsToTheNearestOfManyCentroids) {
  const auto partitioner =
      MakeIvfPartitioner(clustering_.centroids.rows(), clustering_.groups, kDimension);
  const std::vector<const float*> rows = rows_.rows();
  std::vector<int32_t> partitions(rows.size());
  partitioner->Assign(rows, partitions);
  int right = 0;
  for (size_t i = 0; i < rows.size(); ++i) {
    right += static_cast<int>(partitions[i] == Nearest(rows[i], Geometry::kL2));
    int32_t alone = -1;
    partitioner->Assign(Rows(rows).subspan(i, 1), {&alone, 1});
    EXPECT_EQ(alone, partitions[i]);
  }
  EXPECT_GE(right, 95);
}

TEST_F(PartitionerTest, RoutesToEveryPartitionOnceStartingWithTheNearest) {
  for (const Metric metric : {Metric::kL2, Metric::kDot}) {
    const Geometry geometry = GeometryOf(metric);
    const auto routing = Make(metric);
    const auto router = routing->MakeRouter(nullptr);
    int right = 0;
    for (const float* query : rows_.rows()) {
      router->Start(query);
      right += static_cast<int>(router->Next()->partition == Nearest(query, geometry));
    }
    EXPECT_GE(right, 90);

    router->Start(rows_[0]);
    std::set<int32_t> seen;
    while (const std::optional<Probe> probe = router->Next()) {
      ASSERT_TRUE(seen.insert(probe->partition).second);
      const float* centroid = clustering_.centroids[probe->partition];
      ASSERT_NEAR(probe->distance, Distance(geometry, rows_[0], centroid, kDimension), 1e-3);
    }
    EXPECT_EQ(seen.size(), clustering_.centroids.size());
  }
}

TEST(RoutingTest, RanksByAngleUnderCosineAndStillGivesDistances) {
  // The short centroid is nearest; the others are zero, opposite, and longer than any mean.
  const Matrix centroids(std::vector<float>{0.5F, 0.3F, 0.2F, 0.02F, 0, 0, -1, 0, 0, 3}, 2);
  const auto routing =
      MakeIvfRouting(centroids.rows(), std::vector<int32_t>(5), 2, {Metric::kCosine});
  const auto router = routing->MakeRouter(nullptr);
  const std::vector<float> query = {1, 0};
  router->Start(query.data());
  for (const int32_t expected : {1, 0, 2, 3, 4}) {
    const Probe probe = router->Next().value();
    EXPECT_EQ(probe.partition, expected);
    EXPECT_NEAR(probe.distance, kernels().l2(query.data(), centroids[expected], 2), 1e-3);
  }
}

TEST_F(PartitionerTest, ErrsNoMoreThanCodesOfTheGivenCoarseness) {
  // Tight clusters far apart are where bytes must give way to int16.
  for (const float spread : {1.0F, 0.03F}) {
    Matrix centroids = testing::RandomMatrix(random_, 600, kDimension);
    for (size_t c = 0; c < centroids.size(); ++c) {
      for (size_t j = 0; j < kDimension; ++j) {
        centroids[c][j] = spread * centroids[c][j] + rows_[c % 50][j];
      }
    }
    ASSERT_OK_AND_ASSIGN(const Clustering grouped, GroupCentroids(centroids, 0, 1));
    const auto routing =
        MakeIvfRouting(centroids.rows(), grouped.groups, kDimension, {.coarseness = 0.1F});
    const auto router = routing->MakeRouter(nullptr);
    for (size_t q = 0; q < 50; ++q) {
      router->Start(rows_[q]);
      for (int probes = 0; probes < 5; ++probes) {
        const Probe probe = router->Next().value();
        const float exact = kernels().l2(rows_[q], centroids[probe.partition], kDimension);
        const float code_error = 2 * 0.1F * exact / std::sqrt(float{kDimension});
        ASSERT_NEAR(probe.distance, exact, 3 * code_error + 2e-4);
      }
    }
  }
}

}  // namespace
}  // namespace pilum
