// The third step of a query: the entries of some runs that have the best estimates.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "pilum/searcher.h"
#include "search/candidate.h"
#include "search/effort.h"
#include "search/fetch.h"
#include "search/repeats.h"

namespace pilum {

// Ties go by probe and then by id.
void SortByEstimate(std::span<Candidate> candidates);

// Serves one index on one thread.
class RunScanner {
 public:
  explicit RunScanner(const Model& model)
      : scorer_(model.quantizer().MakeScorer()),
        searcher_(model.sub_index().MakeSearcher()),
        per_row_(model.spec().partitions_per_row) {}

  Scorer& scorer() { return *scorer_; }

  // A repair can leave a row in more partitions than the model says. `room` multiplies the places
  // that are kept for its repeats.
  void Start(const float* query, const Effort& effort, size_t room = 1);

  // The runs' bytes must stay readable until the last call of Best.
  Status Scan(std::span<const FetchedRun> runs, SearchWork& work);

  // The best so far, in no order, valid until the next call.
  std::span<Candidate> Best();

  // Whether they took all the places, and whether repeats then left fewer than the effort asks for.
  bool is_full() const { return is_full_; }
  bool lacked_room() const { return is_full_ && candidates_.size() < depth_; }

 private:
  struct Scanned {
    const EntryId* ids;
    uint32_t probe;
  };

  Status ScanInTurn(std::span<const FetchedRun* const> runs, size_t lead, SearchWork& work);

  std::unique_ptr<Scorer> scorer_;
  std::unique_ptr<RunSearcher> searcher_;
  size_t per_row_;
  size_t depth_ = 0;

  bool is_full_ = false;
  RepeatJoiner repeats_;
  size_t ef_ = 0;
  std::span<const EntryId> hidden_;
  std::vector<uint32_t> hidden_positions_;
  Candidates best_;
  std::vector<const FetchedRun*> long_runs_;
  std::vector<const FetchedRun*> short_runs_;
  uint64_t ordinals_ = 0;  // given out so far
  std::vector<Scanned> scanned_;
  std::vector<uint32_t> first_ordinals_;  // of scanned_
  std::vector<const EntryId*> id_addresses_;
  std::vector<Candidate> candidates_;
};

}  // namespace pilum
