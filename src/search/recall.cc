#include "search/recall.h"

#include <map>
#include <utility>

#include "ivf/copies.h"
#include "kernels/kernels.h"

namespace pilum {
namespace {

using Answers = std::vector<std::vector<Hit>>;

// Queries of one shape.
struct QueryGroup {
  std::vector<float> values;
  int64_t vectors_per_query = 1;
  std::vector<std::vector<EntryId>> own_rows;  // of each: its row, and then that row's copies

  Queries queries() const { return {values, std::ssize(own_rows), vectors_per_query}; }
};

Result<Answers> Answer(const SnapshotPtr& snapshot, const SearchOptions& options,
                       const PlanContext& context, const Queries& queries,
                       std::span<const std::vector<EntryId>> hidden = {}) {
  ARROW_ASSIGN_OR_RAISE(const auto plan, SearchPlan::Make(snapshot, options, {}, context));
  Answers answers(std::max<int64_t>(queries.count, 0));
  const auto keep = [&](int64_t number, std::span<const Hit> hits) {
    answers[number].assign(hits.begin(), hits.end());
  };
  ARROW_RETURN_NOT_OK(plan->Run(queries, keep, hidden));
  return answers;
}

class RecallMeter {
 public:
  RecallMeter(SnapshotPtr snapshot, SearchOptions options, const PlanContext& context)
      : snapshot_(std::move(snapshot)), options_(std::move(options)), context_(context) {}

  Status Add(const Queries& queries, std::span<const std::vector<EntryId>> hidden) {
    SearchOptions exact = options_;
    exact.use_index = false;
    ARROW_ASSIGN_OR_RAISE(const Answers found,
                          Answer(snapshot_, options_, context_, queries, hidden));
    ARROW_ASSIGN_OR_RAISE(const Answers truth, Answer(snapshot_, exact, context_, queries));
    for (size_t q = 0; q < truth.size(); ++q) Count(found[q], truth[q]);
    return Status::OK();
  }

  double recall() const {
    return wanted_ == 0 ? 1 : static_cast<double>(hits_) / static_cast<double>(wanted_);
  }

 private:
  void Count(const std::vector<Hit>& found, const std::vector<Hit>& truth) {
    if (truth.empty()) return;
    std::vector<RowId> rows(truth.size());
    std::transform(truth.begin(), truth.end(), rows.begin(),
                   [](const Hit& hit) { return hit.row; });
    std::sort(rows.begin(), rows.end());
    for (const Hit& hit : found) {
      hits_ += static_cast<int>(hit.distance == truth.back().distance ||
                                std::binary_search(rows.begin(), rows.end(), hit.row));
    }
    wanted_ += truth.size();
  }

  SnapshotPtr snapshot_;
  SearchOptions options_;
  const PlanContext& context_;
  size_t hits_ = 0;
  size_t wanted_ = 0;
};

// With the index's seed these are rows that training left out, and so do not flatter it.
Result<std::map<uint32_t, QueryGroup>> SampleQueries(const Snapshot& snapshot,
                                                     const IndexRecord& record,
                                                     const VectorSource& source) {
  constexpr size_t kFewest = 32;
  const VectorType type = source.space().type();
  ARROW_ASSIGN_OR_RAISE(const VectorIndexPtr index, VectorIndex::Open(snapshot, record));
  ARROW_ASSIGN_OR_RAISE(const RowSet live, snapshot.LiveRows());
  const size_t size = type.multi ? kFewest : std::max(HeldOut(live.count()), kFewest);
  ARROW_ASSIGN_OR_RAISE(
      const Sample sample,
      DrawDistinctSample(source, live, {.size = size, .seed = index->model().spec().seed}));
  std::vector<RowId> rows;
  for (const EntryId id : sample.ids) rows.push_back(id >> source.space().entry_shift());
  std::vector<VectorRef> refs(rows.size());
  Pins pins;
  ARROW_RETURN_NOT_OK(source.column().Fetch(rows, refs, pins));
  std::map<uint32_t, QueryGroup> by_length;
  for (size_t i = 0; i < rows.size(); ++i) {
    QueryGroup& group = by_length[refs[i].count];
    const size_t size = size_t{refs[i].count} * type.dimension;
    group.values.resize(group.values.size() + size);
    kernels().to_float(type.value_type, refs[i].data, size,
                       &group.values[group.values.size() - size]);
    group.vectors_per_query = refs[i].count;
    group.own_rows.push_back({rows[i]});
  }
  return by_length;
}

// Copies lie in the partitions nearest to their row, except under dot: there they take an exact
// search by distance.
Status AddCopies(const SnapshotPtr& snapshot, const PlanContext& context, Metric metric,
                 QueryGroup& group) {
  constexpr int64_t kMostCopies = 256;
  SearchOptions options = {.k = kMostCopies + 2, .adapt = false};
  if (metric == Metric::kDot) {
    options.metric = "l2";
    options.use_index = false;
  }
  ARROW_ASSIGN_OR_RAISE(Answers nearest, Answer(snapshot, options, context, group.queries()));
  for (size_t q = 0; q < nearest.size(); ++q) {
    std::vector<EntryId>& own = group.own_rows[q];
    std::erase_if(nearest[q], [&](const Hit& hit) { return hit.row == own[0]; });
    std::vector<float> distances;
    for (const Hit& hit : nearest[q]) distances.push_back(hit.distance);
    for (const Hit& hit : std::span(nearest[q]).first(CountCopies(distances))) {
      own.push_back(hit.row);
    }
  }
  return Status::OK();
}

// Keeps as many queries as leave most of the rows to search, and adds their rows to `excluded`.
void SetQueriesApart(QueryGroup& group, int64_t live_rows, std::vector<RowId>& excluded) {
  size_t kept = 0;
  for (; kept < group.own_rows.size() && 4 * std::ssize(excluded) < live_rows; ++kept) {
    excluded.insert(excluded.end(), group.own_rows[kept].begin(), group.own_rows[kept].end());
  }
  group.values.resize(group.values.size() / group.own_rows.size() * kept);
  group.own_rows.resize(kept);
}

}  // namespace

Result<double> MeasureRecall(const SnapshotPtr& snapshot, const IndexRecord& index,
                             SearchOptions options, const std::optional<Queries>& queries) {
  ARROW_ASSIGN_OR_RAISE(const VectorSource source, SourceOf(*snapshot, index));
  Gauges gauges;
  PlanContext context = {gauges, &index};
  ARROW_RETURN_NOT_OK(SearchPlan::Make(snapshot, options, {}, context));  // checks the options
  RecallMeter meter(snapshot, std::move(options), context);
  if (queries) {
    ARROW_RETURN_NOT_OK(meter.Add(*queries, {}));
    return meter.recall();
  }
  ARROW_ASSIGN_OR_RAISE(auto groups, SampleQueries(*snapshot, index, source));
  ARROW_ASSIGN_OR_RAISE(const RowSet live, snapshot->LiveRows());
  std::vector<RowId> excluded;
  for (auto& entry : groups) {
    if (!source.space().type().multi) {
      ARROW_RETURN_NOT_OK(AddCopies(snapshot, context, source.space().metric(), entry.second));
    }
    SetQueriesApart(entry.second, live.count(), excluded);
  }
  context.excluded = RowSet::FromUnsorted(std::move(excluded));
  for (const auto& entry : groups) {
    ARROW_RETURN_NOT_OK(meter.Add(entry.second.queries(), entry.second.own_rows));
  }
  return meter.recall();
}

}  // namespace pilum
