// The index's part of one query: route, read, scan, and keep the best estimates.
#pragma once

#include <cmath>
#include <memory>
#include <span>
#include <vector>

#include "pilum/searcher.h"
#include "search/effort.h"
#include "search/index_view.h"

namespace pilum {

struct Candidate {
  EntryId id = 0;
  float estimate = 0;  // in the index's space
  uint32_t probe = 0;  // how many partitions were probed before its own
};

// Serves one index on one thread, and does not allocate once it is warm.
class Prober {
 public:
  explicit Prober(const VectorIndex& index);

  // At most effort.depth allowed entries, in no order, valid until the next call. `query` is in the
  // index's space.
  Result<std::span<Candidate>> Collect(const IndexView& view, const float* query,
                                       const Effort& effort, SearchWork& work);

  // The stretch of each partition that the last call routed to, in order. See Effort::reach.
  std::span<const float> stretches() const { return stretches_; }

 private:
  struct Visit {
    const RunSlot* slot;
    const uint8_t* bytes;  // null until it is read
    float anchor_distance;
    uint32_t probe;
    IndexView::Mask mask;  // once it is admitted

    RunBody body() const { return BodyOf(bytes, slot->bytes.range, slot->count); }
  };
  struct Scanned {
    const EntryId* ids;
    uint32_t probe;
  };
  struct Tally {
    int64_t probed = 0;
    double weight = 0;
    size_t allowed = 0;
    bool uses_reach = false;
    int64_t without_match = 0;
    bool displaced = false;  // see Effort::displaced_probes

    // The weight to reach. Passing many partitions without a match means that the query lies far
    // from the matches, and from afar its neighbours are spread over more partitions.
    double Goal(const Effort& effort) const {
      const double least = displaced ? effort.displaced_probes : 0;
      if (without_match == 0 || !effort.weigh_probes) return std::max(effort.probes, least);
      const double widening = std::sqrt(1 + 2 * static_cast<double>(without_match) / effort.probes);
      return std::max(effort.probes * std::min(4.0, widening), least);
    }

    // Reach was calibrated with all rows allowed, and says little where many are not.
    bool GoesByReach() const {
      return uses_reach && !displaced &&
             weight >= kLeastShareForReach * static_cast<double>(probed);
    }
  };
  static constexpr double kLeastShareForReach = 0.7;

  // The router's next partition that has entries, which stays in next_ until it is taken.
  bool Peek(const VectorIndex& index);
  bool Reaches(const VectorIndex& index, const Effort& effort, int64_t probe, double weight);
  bool IsDone(const VectorIndex& index, const Effort& effort, const Tally& tally);
  void AddVisits(const VectorIndex& index, const float* query, Probe routed, int64_t probe);
  void Route(const IndexView& view, const float* query, const Effort& effort, double least,
             const Tally& tally);
  Status Read();
  void Admit(const IndexView& view, const Effort& effort, Tally& tally);
  Status ScanRuns(std::span<const Visit* const> runs, size_t lead, const Effort& effort,
                  SearchWork& work);
  std::span<Candidate> Resolve();

  std::unique_ptr<Router> router_;
  std::unique_ptr<Scorer> scorer_;
  std::unique_ptr<RunSearcher> run_searcher_;
  std::optional<Probe> next_;
  float nearest_distance_ = 0;
  std::vector<float> stretches_;
  Candidates best_;
  std::vector<Visit> visits_;
  std::vector<const Visit*> long_runs_;
  std::vector<const Visit*> short_runs_;
  std::vector<FileRange> ranges_;
  std::vector<const uint8_t*> bytes_;
  Pins pins_;
  uint64_t ordinals_ = 0;  // given out so far
  std::vector<Scanned> scanned_;
  std::vector<uint32_t> first_ordinals_;  // of scanned_
  std::vector<const EntryId*> id_addresses_;
  std::vector<Candidate> candidates_;
};

}  // namespace pilum
