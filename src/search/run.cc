// Running a plan: a batch is cut into tiles of queries, which threads share out.
#include <array>
#include <mutex>
#include <numeric>

#include "base/parallel.h"
#include "search/plan.h"

namespace pilum {
namespace {

constexpr int64_t kTileQueries = 16;  // an exact scan reads each row once for this many

// Everything that a thread needs to answer queries on one index, or on none.
struct Workspace {
  uint64_t index_serial = 0;
  std::optional<IndexQuery> index_query;
  std::array<Query, kTileQueries> queries;
  std::array<NearestHits, kTileQueries> hits;
  RowReader reader;
};

// Borrows one of the workspaces that this thread used last, so that queries allocate nothing and
// take no lock. One whose index is gone is never used again, only destroyed.
class BorrowedWorkspace {
 public:
  BorrowedWorkspace(const IndexView* view, bool keep) : keep_(keep) {
    const uint64_t serial = view != nullptr ? view->index().serial() : 0;
    const auto found = std::find_if(Kept().begin(), Kept().end(),
                                    [&](const auto& kept) { return kept->index_serial == serial; });
    if (found != Kept().end()) {
      workspace_ = std::move(*found);
      Kept().erase(found);
      return;
    }
    workspace_ = std::make_unique<Workspace>();
    workspace_->index_serial = serial;
    if (view != nullptr) workspace_->index_query.emplace(view->index());
  }

  ~BorrowedWorkspace() {
    constexpr size_t kMostKept = 8;
    if (!keep_) return;
    if (Kept().size() == kMostKept) Kept().pop_back();
    Kept().insert(Kept().begin(), std::move(workspace_));
  }

  BorrowedWorkspace(const BorrowedWorkspace&) = delete;
  BorrowedWorkspace& operator=(const BorrowedWorkspace&) = delete;

  Workspace* operator->() const { return workspace_.get(); }

 private:
  static std::vector<std::unique_ptr<Workspace>>& Kept() {
    thread_local std::vector<std::unique_ptr<Workspace>> kept;
    return kept;
  }

  std::unique_ptr<Workspace> workspace_;
  bool keep_;
};

// Scans the unindexed rows while the index is probed, so that neither waits for the other's reads.
template <typename Probe, typename Scan>
Status ShareRoundTrips(const Probe& probe, const Scan& scan, std::span<Query> queries,
                       std::span<NearestHits> hits) {
  std::vector<Query> own_queries(queries.begin(), queries.end());
  std::vector<NearestHits> own_hits(hits.begin(), hits.end());
  ARROW_RETURN_NOT_OK(
      ParallelFor(2, 2, [&](int64_t i) { return i == 0 ? probe() : scan(own_queries, own_hits); }));
  for (size_t q = 0; q < hits.size(); ++q) {
    for (const Hit& hit : own_hits[q].Sorted()) hits[q].Offer(hit);
  }
  return Status::OK();
}

}  // namespace

Status SearchPlan::CheckShape(const Queries& queries) const {
  const VectorType& type = space_.type();
  if (queries.count < 0 || queries.vectors_per_query < 1 ||
      queries.vectors_per_query > (type.multi ? kMaxVectorsPerRow : 1)) {
    return InvalidInput("a query of column '", column_->name(), "' has ",
                        type.multi ? Concat("1 to ", kMaxVectorsPerRow, " vectors") : "one vector",
                        ", not ", queries.vectors_per_query);
  }
  const int64_t values = std::ssize(queries.values);
  const int64_t width = queries.vectors_per_query * type.dimension;
  if (values % width == 0 && values / width == queries.count) return Status::OK();
  return InvalidInput("the query has dimension ",
                      values / std::max<int64_t>(queries.count, 1) / queries.vectors_per_query,
                      ", but column '", column_->name(), "' has dimension ", type.dimension);
}

// The order in which to answer a batch: neighbours together, if there are enough to have any.
Result<std::vector<int64_t>> SearchPlan::OrderOf(const Queries& queries) const {
  constexpr int64_t kGrain = 64;
  std::vector<int64_t> order(queries.count);
  std::iota(order.begin(), order.end(), 0);
  if (view_ == nullptr || queries.count < 2 * kGrain || space_.type().multi ||
      space_.metric() == Metric::kHamming) {
    return order;
  }
  const size_t dimension = space_.dimension();
  std::vector<int32_t> keys(queries.count);
  ARROW_RETURN_NOT_OK(
      ParallelForRanges(threads_, queries.count, kGrain, [&](int64_t begin, int64_t end) {
        Matrix scratch(end - begin, dimension);
        std::vector<const float*> rows = scratch.rows();
        for (size_t i = 0; i < rows.size(); ++i) {
          // A bad query stays zero here, and is refused when its turn comes.
          const float* row =
              space_.FromFloats(&queries.values[(begin + i) * dimension], scratch[i]);
          if (row != nullptr) rows[i] = row;
        }
        view_->index().routing().Locate(rows, std::span(keys).subspan(begin, rows.size()));
        return Status::OK();
      }));
  std::stable_sort(order.begin(), order.end(),
                   [&](int64_t a, int64_t b) { return keys[a] < keys[b]; });
  return order;
}

Result<SearchWork> SearchPlan::Run(const Queries& queries, const Sink& sink) const {
  ARROW_RETURN_NOT_OK(CheckShape(queries));
  SearchWork total;
  if (queries.count == 1) {
    const int64_t number = 0;
    ARROW_RETURN_NOT_OK(RunTile(queries, {&number, 1}, threads_, sink, total));
    return total;
  }
  ARROW_ASSIGN_OR_RAISE(const std::vector<int64_t> order, OrderOf(queries));
  const int64_t tile = std::clamp<int64_t>(queries.count / threads_, 1, kTileQueries);
  const auto threads_per_tile =
      static_cast<int>(std::max<int64_t>(threads_ / std::max<int64_t>(queries.count, 1), 1));
  std::mutex mutex;
  ARROW_RETURN_NOT_OK(
      ParallelForRanges(threads_, queries.count, tile, [&](int64_t begin, int64_t end) {
        SearchWork work;
        Status status = RunTile(queries, std::span(order).subspan(begin, end - begin),
                                threads_per_tile, sink, work);
        const std::lock_guard lock(mutex);
        total.partitions_probed += work.partitions_probed;
        total.rows_scanned += work.rows_scanned;
        total.rows_reranked += work.rows_reranked;
        total.bytes_read += work.bytes_read;
        return status;
      }));
  return total;
}

Status SearchPlan::RunTile(const Queries& queries, std::span<const int64_t> numbers, int threads,
                           const Sink& sink, SearchWork& work) const {
  constexpr int64_t kLargestKeptK = 4096;
  const BorrowedWorkspace workspace(view_.get(), k_ <= kLargestKeptK);
  const std::span<Query> tile = std::span(workspace->queries).first(numbers.size());
  const std::span<NearestHits> hits = std::span(workspace->hits).first(numbers.size());
  const size_t width = queries.vectors_per_query * space_.type().dimension;
  for (size_t q = 0; q < tile.size(); ++q) {
    ARROW_RETURN_NOT_OK(
        tile[q].Set(space_, queries.values.subspan(numbers[q] * width, width), numbers[q]));
    hits[q].Reset(k_, options_.distance_range.value_or(DistanceRange()));
  }
  const auto probe = [&]() -> Status {
    for (size_t q = 0; view_ != nullptr && q < tile.size(); ++q) {
      ARROW_RETURN_NOT_OK(workspace->index_query->Run(index_search_, tile[q], hits[q], work));
    }
    return Status::OK();
  };
  int64_t bytes = 0;
  const auto scan = [&](std::span<Query> of, std::span<NearestHits> into) {
    return OfferRowSet(*column_, exact_rows_, of, into, workspace->reader, threads).Value(&bytes);
  };
  if (view_ != nullptr && !exact_rows_.empty() && !column_->mapped()) {
    ARROW_RETURN_NOT_OK(ShareRoundTrips(probe, scan, tile, hits));
  } else {
    ARROW_RETURN_NOT_OK(probe());
    ARROW_RETURN_NOT_OK(scan(tile, hits));
  }
  work.rows_scanned += exact_rows_.count() * std::ssize(tile);
  work.bytes_read += bytes * std::ssize(tile);
  for (size_t q = 0; q < tile.size(); ++q) sink(numbers[q], hits[q].Sorted());
  return Status::OK();
}

}  // namespace pilum
