#include "search/recall.h"

#include <map>
#include <utility>

#include "index/sample.h"
#include "kernels/kernels.h"

namespace pilum {
namespace {

using Answers = std::vector<std::vector<Hit>>;

// Queries of one shape, and the row that each was taken from, if any.
struct QueryGroup {
  std::vector<float> values;
  std::vector<RowId> own_rows;
};

Result<Answers> Answer(const SearchPlan& plan, const Queries& queries) {
  Answers answers(std::max<int64_t>(queries.count, 0));
  ARROW_RETURN_NOT_OK(plan.Run(queries, [&](int64_t number, std::span<const Hit> hits) {
    answers[number].assign(hits.begin(), hits.end());
  }));
  return answers;
}

class RecallMeter {
 public:
  RecallMeter(const SearchPlan& approximate, const SearchPlan& exact, size_t k)
      : approximate_(approximate), exact_(exact), k_(k) {}

  Status Add(const Queries& queries, std::span<const RowId> own_rows) {
    ARROW_ASSIGN_OR_RAISE(Answers found, own_rows.empty() ? Answer(approximate_, queries)
                                                          : AnswerAsStrangers(queries, own_rows));
    ARROW_ASSIGN_OR_RAISE(Answers truth, Answer(exact_, queries));
    for (size_t q = 0; q < truth.size(); ++q) {
      for (std::vector<Hit>* hits : {&found[q], &truth[q]}) {
        if (!own_rows.empty())
          std::erase_if(*hits, [&](const Hit& hit) { return hit.row == own_rows[q]; });
        hits->resize(std::min(hits->size(), k_));
      }
      Count(found[q], truth[q]);
    }
    return Status::OK();
  }

  double recall() const {
    return wanted_ == 0 ? 1 : static_cast<double>(hits_) / static_cast<double>(wanted_);
  }

 private:
  Result<Answers> AnswerAsStrangers(const Queries& queries, std::span<const RowId> own_rows) const {
    const size_t width = queries.values.size() / own_rows.size();
    Answers answers;
    for (size_t q = 0; q < own_rows.size(); ++q) {
      const Queries one = {queries.values.subspan(q * width, width), 1, queries.vectors_per_query};
      ARROW_ASSIGN_OR_RAISE(Answers answer, Answer(approximate_.Hiding(own_rows[q]), one));
      answers.push_back(std::move(answer[0]));
    }
    return answers;
  }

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

  const SearchPlan& approximate_;
  const SearchPlan& exact_;
  size_t k_;
  size_t hits_ = 0;
  size_t wanted_ = 0;
};

// With the index's seed these are rows that training left out, and so do not flatter it.
Status AddSampledRows(const Snapshot& snapshot, const IndexRecord& record,
                      const VectorSource& source, RecallMeter& meter) {
  constexpr size_t kFewest = 32;
  const VectorType type = source.space().type();
  ARROW_ASSIGN_OR_RAISE(const VectorIndexPtr index, VectorIndex::Open(snapshot, record));
  ARROW_ASSIGN_OR_RAISE(const RowSet live, snapshot.LiveRows());
  const size_t size = type.multi ? kFewest : std::max(HeldOut(live.count()), kFewest);
  ARROW_ASSIGN_OR_RAISE(
      const Sample sample,
      DrawSample(source, live, {.size = size, .seed = index->model().spec().seed}));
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
    group.own_rows.push_back(rows[i]);
  }
  for (const auto& [length, group] : by_length) {
    ARROW_RETURN_NOT_OK(
        meter.Add({group.values, std::ssize(group.own_rows), length}, group.own_rows));
  }
  return Status::OK();
}

}  // namespace

Result<double> MeasureRecall(const SnapshotPtr& snapshot, const IndexRecord& index,
                             SearchOptions options, const std::optional<Queries>& queries) {
  ARROW_ASSIGN_OR_RAISE(const VectorSource source, SourceOf(*snapshot, index));
  const int64_t k = options.k;
  if (!queries && k > 0 && k < kMaxK) ++options.k;
  ARROW_ASSIGN_OR_RAISE(const auto approximate, SearchPlan::Make(snapshot, options, {}, &index));
  options.use_index = false;
  ARROW_ASSIGN_OR_RAISE(const auto exact, SearchPlan::Make(snapshot, options, {}, &index));
  RecallMeter meter(*approximate, *exact, k);
  ARROW_RETURN_NOT_OK(queries ? meter.Add(*queries, {})
                              : AddSampledRows(*snapshot, index, source, meter));
  return meter.recall();
}

}  // namespace pilum
