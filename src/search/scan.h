// The third step of a query: the entries of some runs that have the best estimates.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "pilum/searcher.h"
#include "search/effort.h"
#include "search/fetch.h"

namespace pilum {

struct Candidate {
  EntryId id = 0;
  float estimate = 0;    // in the index's space
  uint32_t probe = 0;    // how many partitions were probed before its own
  bool in_heap = false;  // see Candidates
};

// Ties go by probe and then by id.
void SortByEstimate(std::span<Candidate> candidates);

// Serves one index on one thread.
class RunScanner {
 public:
  explicit RunScanner(const Model& model)
      : scorer_(model.quantizer().MakeScorer()), searcher_(model.sub_index().MakeSearcher()) {}

  void Start(const float* query, const Effort& effort);

  // The runs' bytes must stay readable until the last call of Best.
  Status Scan(std::span<const FetchedRun> runs, SearchWork& work);

  // The best so far, in no order, valid until the next call.
  std::span<Candidate> Best();

 private:
  struct Scanned {
    const EntryId* ids;
    uint32_t probe;
  };

  Status ScanInTurn(std::span<const FetchedRun* const> runs, size_t lead, SearchWork& work);

  std::unique_ptr<Scorer> scorer_;
  std::unique_ptr<RunSearcher> searcher_;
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
