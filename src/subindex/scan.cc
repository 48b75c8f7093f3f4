#include <algorithm>
#include <cmath>

#include "subindex/sub_index.h"

namespace pilum {
namespace {

class ScanSearcher final : public RunSearcher {
 public:
  RunWork Search(const RunVisit& visit, Scorer& scorer, Candidates& best) override {
    scorer.Scan({visit.body.bytes.data(), visit.body.count, visit.anchor_distance,
                 visit.next.bytes.data(), visit.next.count},
                visit.mask, best);
    return {visit.body.count, visit.body.bytes.size()};
  }
};

class ScanSubIndex final : public SubIndex {
 public:
  explicit ScanSubIndex(const Quantizer& quantizer) : quantizer_(quantizer) {}

  Status Build(const BodyInput& input, Buffer<uint8_t>& out) const override {
    const size_t begin = out.size();
    out.resize(begin + quantizer_.PackedSize(input.ids.size()));
    quantizer_.Pack(input.codes, input.ids.size(), out.data() + begin);
    if (input.progress != nullptr) input.progress->Advance(std::ssize(input.ids));
    return Status::OK();
  }

  size_t BuildBytes(size_t count) const override {
    return count * quantizer_.code_size() + quantizer_.PackedSize(count);
  }

  bool FitsSize(size_t count, size_t bytes) const override {
    return bytes == quantizer_.PackedSize(count);
  }

  void ReadCodes(const RunBody& body, uint8_t* codes) const override {
    quantizer_.Unpack(body.bytes.data(), body.count, codes);
  }

  std::span<const uint8_t> Structure(const RunBody& /*body*/) const override { return {}; }

  std::unique_ptr<RunSearcher> MakeSearcher() const override {
    return std::make_unique<ScanSearcher>();
  }

 private:
  const Quantizer& quantizer_;
};

class ScanSubIndexKind final : public SubIndexKind {
 public:
  std::string_view name() const override { return ""; }

  Status Resolve(SubIndexSpec& spec) const override {
    if (!spec.m && !spec.ef_construction) return Status::OK();
    return InvalidInput(spec.m ? "m" : "ef_construction", " applies only to IVF_HNSW_* indexes");
  }

  bool has_beam() const override { return false; }

  // Routing is cheap, so many small partitions pay, down to about two blocks of rows each.
  int64_t DefaultPartitions(int64_t count) const override {
    return std::min(static_cast<int64_t>(3 * std::sqrt(count)), count / 64);
  }

  std::unique_ptr<SubIndex> Make(const SubIndexSpec& /*spec*/,
                                 const Quantizer& quantizer) const override {
    return std::make_unique<ScanSubIndex>(quantizer);
  }
};

}  // namespace

const SubIndexKind& ScanKind() {
  static const ScanSubIndexKind kind;
  return kind;
}

}  // namespace pilum
