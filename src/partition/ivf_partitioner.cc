#include <utility>

#include "cluster/centroid_tree.h"
#include "partition/partitioner.h"

namespace pilum {
namespace {

class IvfPartitioner final : public Partitioner {
 public:
  explicit IvfPartitioner(CentroidTree tree) : tree_(std::move(tree)) {}

  void Assign(Rows rows, std::span<int32_t> partitions) const override {
    tree_.Assign(rows, partitions);
  }

  std::unique_ptr<Router> MakeRouter() const override { return MakeIvfRouter(tree_); }

 private:
  CentroidTree tree_;
};

}  // namespace

std::unique_ptr<Partitioner> MakeIvfPartitioner(Rows centroids, std::span<const int32_t> groups,
                                                size_t dimension, size_t breadth) {
  return std::make_unique<IvfPartitioner>(CentroidTree(centroids, groups, dimension, breadth));
}

}  // namespace pilum
