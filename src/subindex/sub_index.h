// A sub-index arranges one run's codes into its body, and searches it. It works with any quantizer.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string_view>

#include "base/matrix.h"
#include "base/progress.h"
#include "base/status.h"
#include "quantize/quantizer.h"

namespace pilum {

struct SubIndexSpec {
  size_t dimension = 0;
  Geometry geometry = Geometry::kL2;
  std::optional<int> m;
  std::optional<int> ef_construction;
  uint64_t seed = 0;
};

// A stored body. It starts on a cache line, and one cache line past its end is readable.
struct RunBody {
  std::span<const uint8_t> bytes;
  size_t count = 0;
};

struct BodyInput {
  std::span<const int64_t> ids;    // ascending
  const uint8_t* codes = nullptr;  // in the row layout
  const float* anchor = nullptr;
  // An earlier body that holds some of these entries and whose work may be reused, if any.
  RunBody previous;
  std::span<const int64_t> previous_ids;
  int threads = 1;                    // does not change the result
  ProgressStage* progress = nullptr;  // advanced by one for each entry
};

// One query's visit to one run.
struct RunVisit {
  RunBody body;
  float anchor_distance = 0;
  RunBody next;  // the body that will be searched next, to prefetch
  RunMask mask = nullptr;
  size_t allowed = 0;                // how many positions the mask allows
  size_t ef = 0;                     // the beam width, for a sub-index that has one
  std::span<const uint32_t> hidden;  // positions whose links must not help the search
};

struct RunWork {
  size_t entries = 0;  // scored
  size_t bytes = 0;    // read
};

// Searches runs on one thread. It does not allocate once it is warm.
class RunSearcher {
 public:
  virtual ~RunSearcher() = default;

  virtual void BeginQuery() {}

  // Offers `best` the run's nearest allowed entries: at least min(best.limit(), allowed) of them,
  // unless they cannot beat its threshold.
  virtual RunWork Search(const RunVisit& visit, Scorer& scorer, Candidates& best) = 0;
};

// Immutable and thread-safe. It must not outlive its quantizer.
class SubIndex {
 public:
  virtual ~SubIndex() = default;

  // Appends the body to `out`, whose size is a whole number of cache lines.
  virtual Status Build(const BodyInput& input, Buffer<uint8_t>& out) const = 0;

  // The most memory that Build takes for `count` entries, with its input and output.
  virtual size_t BuildBytes(size_t count) const = 0;

  // Whether a body of `count` entries can have this size. The other methods rely on it.
  virtual bool FitsSize(size_t count, size_t bytes) const = 0;

  // The body's codes, in the row layout.
  virtual void ReadCodes(const RunBody& body, uint8_t* codes) const = 0;

  // The bytes that are not codes, such as a graph's links.
  virtual std::span<const uint8_t> Structure(const RunBody& body) const = 0;

  virtual std::unique_ptr<RunSearcher> MakeSearcher() const = 0;
};

class SubIndexKind {
 public:
  virtual ~SubIndexKind() = default;

  // As in index types, such as "HNSW"; empty for the plain scan.
  virtual std::string_view name() const = 0;

  // Fills in the defaults of the options that it uses, and refuses bad ones.
  virtual Status Resolve(SubIndexSpec& spec) const = 0;

  // Whether a search visits only part of a run, as wide as `ef` says. Such a sub-index wants few
  // large runs, and builds each on all threads.
  virtual bool has_beam() const = 0;

  // The number of partitions that serves `count` entries best.
  virtual int64_t DefaultPartitions(int64_t count) const = 0;

  virtual std::unique_ptr<SubIndex> Make(const SubIndexSpec& spec,
                                         const Quantizer& quantizer) const = 0;
};

std::span<const SubIndexKind* const> SubIndexKinds();

// The sub-index that scans every code, in the quantizer's packed layout.
const SubIndexKind& ScanKind();

// The sub-index that searches a graph over the codes.
const SubIndexKind& HnswKind();

}  // namespace pilum
