#include "search/prober.h"

#include <cmath>
#include <utility>

#include "cluster/panels.h"

namespace pilum {
namespace {

// The last position whose value is at most `value`, found without branches.
size_t LastAtMost(std::span<const uint32_t> ascending, uint32_t value) {
  size_t first = 0;
  for (size_t size = ascending.size(); size > 1; size -= size / 2) {
    first += ascending[first + size / 2] <= value ? size / 2 : 0;
  }
  return first;
}

uint32_t PositionOf(std::span<const EntryId> ids, EntryId id) {
  if (id < 0) return UINT32_MAX;
  const auto found = std::lower_bound(ids.begin(), ids.end(), id);
  return found != ids.end() && *found == id ? static_cast<uint32_t>(found - ids.begin())
                                            : UINT32_MAX;
}

// Whether under half as many entries are allowed as `share` would give, and not by chance.
bool IsMostlyHidden(size_t entries, size_t allowed, double share) {
  constexpr double kStandardErrors = 3;
  const double expected = share * static_cast<double>(entries);
  const double lack = expected - static_cast<double>(allowed);
  return lack > expected / 2 && lack > kStandardErrors * std::sqrt(expected * (1 - share));
}

}  // namespace

Prober::Prober(const VectorIndex& index)
    : router_(index.routing().MakeRouter()),
      scorer_(index.model().quantizer().MakeScorer()),
      run_searcher_(index.model().sub_index().MakeSearcher()) {}

Result<std::span<Candidate>> Prober::Collect(const IndexView& view, const float* query,
                                             const Effort& effort, SearchWork& work) {
  router_->Start(query);
  scorer_->SetQuery(query);
  run_searcher_->BeginQuery();
  best_.Reset(effort.depth);
  next_.reset();
  stretches_.clear();
  scanned_.clear();
  first_ordinals_.clear();
  pins_.clear();
  ordinals_ = 0;
  Tally tally = {.uses_reach = effort.reach > 0 && view.share() >= kLeastShareForReach};
  // A wave of partitions is read in one round trip. One is enough unless rows are masked or scarce.
  for (double least = 1; !IsDone(view.index(), effort, tally); least *= 2) {
    Route(view, query, effort, least, tally);
    if (visits_.empty()) break;
    ARROW_RETURN_NOT_OK(Read());
    Admit(view, effort, tally);
    // A run of one block, such as a delta, is over before the next can arrive, so these go apart.
    ARROW_RETURN_NOT_OK(ScanRuns(long_runs_, 1, effort, work));
    ARROW_RETURN_NOT_OK(ScanRuns(short_runs_, 2, effort, work));
  }
  scorer_->FinishScans(best_);
  work.partitions_probed += tally.probed;
  return Resolve();
}

bool Prober::Peek(const VectorIndex& index) {
  constexpr float kMostRatio = 4;
  if (next_) return true;
  do {
    next_ = router_->Next();
    if (!next_) return false;
  } while (index.SlotsOf(next_->partition).empty());
  Prefetch(index.SlotsOf(next_->partition).data(), 1);
  if (stretches_.empty() || index.model().space().geometry() == Geometry::kDot) {
    nearest_distance_ = next_->distance;
    stretches_.push_back(1);
    return true;
  }
  const float distance = next_->distance;
  const bool bounded = nearest_distance_ > 0 && distance < kMostRatio * nearest_distance_;
  const float ratio = bounded ? distance / nearest_distance_ : kMostRatio;
  stretches_.push_back(std::max(stretches_.back(), ratio * ratio * ratio));
  return true;
}

// Whether a probe is within reach, after others of that weight.
bool Prober::Reaches(const VectorIndex& index, const Effort& effort, int64_t probe, double weight) {
  if (probe == std::ssize(stretches_) && !Peek(index)) return false;
  return static_cast<float>(weight + 1) * stretches_[probe] <= effort.reach;
}

bool Prober::IsDone(const VectorIndex& index, const Effort& effort, const Tally& tally) {
  if (tally.probed >= effort.max_probes) return true;
  if (tally.allowed < effort.min_entries) return false;
  return tally.GoesByReach() ? !Reaches(index, effort, tally.probed, tally.weight)
                             : tally.weight >= tally.Goal(effort);
}

// Routing leaves the memory idle, so it starts each run's page walk, and fetches the short ones.
void Prober::AddVisits(const VectorIndex& index, const float* query, Probe routed, int64_t probe) {
  constexpr size_t kOfLongRun = 256;
  constexpr size_t kOfShortRun = 2048;
  const VectorSpace& space = index.model().space();
  for (const RunSlot& slot : index.SlotsOf(routed.partition)) {
    const float distance = slot.anchor == nullptr
                               ? routed.distance
                               : Distance(space.geometry(), query, slot.anchor, space.dimension());
    const Visit& visit = visits_.emplace_back(
        Visit{&slot, slot.address.Get(), distance, static_cast<uint32_t>(probe)});
    if (visit.bytes == nullptr) continue;
    const std::span<const uint8_t> body = visit.body().bytes;
    Prefetch(body.data(),
             slot.count > kBlockRows ? kOfLongRun : std::min(body.size(), kOfShortRun));
  }
}

void Prober::Route(const IndexView& view, const float* query, const Effort& effort, double least,
                   const Tally& tally) {
  const VectorIndex& index = view.index();
  // What a probe can be expected to weigh, erring towards a single wave.
  const double weight = effort.weigh_probes && view.masked() ? view.share() / 1.2 : 1;
  const bool by_reach = tally.GoesByReach();
  const double wanted =
      by_reach ? least : std::max((tally.Goal(effort) - tally.weight) / weight, least);
  visits_.clear();
  std::optional<Probe> last;  // its slots arrive while the router finds the next
  int64_t probe = tally.probed;
  for (; probe < effort.max_probes; ++probe) {
    const auto count = static_cast<double>(probe - tally.probed);
    const bool more = count < wanted ||
                      (by_reach && Reaches(index, effort, probe, tally.weight + count * weight));
    if (!more || !Peek(index)) break;
    if (last) AddVisits(index, query, *last, probe - 1);
    last = std::exchange(next_, std::nullopt);
  }
  if (last) AddVisits(index, query, *last, probe - 1);
}

// Reads the wave in one round trip.
Status Prober::Read() {
  ranges_.clear();
  for (Visit& visit : visits_) {
    if (visit.bytes != nullptr) continue;
    if (visit.slot->joined == nullptr) {
      ranges_.push_back(visit.slot->bytes);
      continue;
    }
    ARROW_ASSIGN_OR_RAISE(visit.bytes, visit.slot->joined->Bytes());
    visit.slot->address.Set(visit.bytes);
  }
  if (ranges_.empty()) return Status::OK();
  bytes_.resize(ranges_.size());
  ARROW_RETURN_NOT_OK(ReadRanges(ranges_, bytes_, pins_, Access::kIndex));
  size_t read = 0;
  for (Visit& visit : visits_) {
    if (visit.bytes != nullptr) continue;
    visit.bytes = bytes_[read++];
    if (visit.slot->bytes.file->mapped()) visit.slot->address.Set(visit.bytes);
  }
  return Status::OK();
}

// Keeps the runs that have allowed entries, until the effort is met.
void Prober::Admit(const IndexView& view, const Effort& effort, Tally& tally) {
  long_runs_.clear();
  short_runs_.clear();
  for (size_t v = 0; v < visits_.size() && !IsDone(view.index(), effort, tally); ++tally.probed) {
    size_t entries = 0;
    size_t allowed = 0;
    for (; v < visits_.size() && visits_[v].probe == tally.probed; ++v) {
      Visit& visit = visits_[v];
      visit.mask = view.MaskOf(*visit.slot, visit.bytes);
      entries += visit.slot->count;
      allowed += visit.mask.allowed;
      if (visit.mask.allowed == 0) continue;
      (visit.slot->count > kBlockRows ? long_runs_ : short_runs_).push_back(&visit);
    }
    if (tally.probed == 0) tally.displaced = IsMostlyHidden(entries, allowed, view.share());
    tally.allowed += allowed;
    tally.without_match += static_cast<int>(allowed == 0);
    tally.weight +=
        effort.weigh_probes ? static_cast<double>(allowed) / static_cast<double>(entries) : 1;
  }
}

// Each run's scan prefetches the start of the one `lead` places on.
Status Prober::ScanRuns(std::span<const Visit* const> runs, size_t lead, const Effort& effort,
                        SearchWork& work) {
  for (size_t r = 0; r < std::min(lead, runs.size()); ++r)
    Prefetch(runs[r]->body().bytes.data(), 1024);
  for (size_t r = 0; r < runs.size(); ++r) {
    const Visit& run = *runs[r];
    const std::span<const EntryId> ids = IdsOf(run.bytes, run.slot->count);
    if (ordinals_ + ids.size() > UINT32_MAX) {
      return InvalidInput("a query may scan at most ", UINT32_MAX, " entries; lower nprobes");
    }
    best_.BeginRun(static_cast<uint32_t>(ordinals_));
    first_ordinals_.push_back(static_cast<uint32_t>(ordinals_));
    scanned_.push_back({ids.data(), run.probe});
    ordinals_ += ids.size();
    const RunVisit visit = {.body = run.body(),
                            .anchor_distance = run.anchor_distance,
                            .next = r + lead < runs.size() ? runs[r + lead]->body() : RunBody(),
                            .mask = run.mask.bits,
                            .allowed = run.mask.allowed,
                            .ef = effort.ef,
                            .hidden = PositionOf(ids, effort.hidden)};
    const RunWork done = run_searcher_->Search(visit, *scorer_, best_);
    work.rows_scanned += static_cast<int64_t>(done.entries);
    work.bytes_read += static_cast<int64_t>(done.bytes);
  }
  return Status::OK();
}

std::span<Candidate> Prober::Resolve() {
  const std::span<const Candidates::Key> keys = best_.Finish();
  candidates_.resize(keys.size());
  id_addresses_.resize(keys.size());
  for (size_t i = 0; i < keys.size(); ++i) {
    const uint32_t ordinal = Candidates::OrdinalOf(keys[i]);
    const size_t run = LastAtMost(first_ordinals_, ordinal);
    id_addresses_[i] = scanned_[run].ids + (ordinal - first_ordinals_[run]);
    Prefetch(id_addresses_[i], 1);
    candidates_[i] = {0, Candidates::EstimateOf(keys[i]), scanned_[run].probe};
  }
  for (size_t i = 0; i < keys.size(); ++i) candidates_[i].id = *id_addresses_[i];
  pins_.clear();
  return candidates_;
}

}  // namespace pilum
