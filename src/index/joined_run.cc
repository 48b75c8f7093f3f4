#include "index/joined_run.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "index/vector_index.h"

namespace pilum {

size_t JoinedRun::SizeFor(const Model& model, const Partition& partition) {
  constexpr size_t kMostScanBytes = size_t{128} << 10;
  const auto count = static_cast<size_t>(partition.count());
  const auto moved = [&](const Run& run) { return run.anchor.id != partition.centroid.id; };
  if (partition.runs.size() < 2 || model.has_beam() ||
      count * model.quantizer().scan_size() > kMostScanBytes ||
      std::any_of(partition.runs.begin(), partition.runs.end(), moved)) {
    return 0;
  }
  return BodyOffset(count) + model.quantizer().PackedSize(count);
}

JoinedRun::JoinedRun(const Model& model, std::vector<Part> parts)
    : model_(model), parts_(std::move(parts)) {}

JoinedRun::~JoinedRun() { delete bytes_.load(); }

Result<const uint8_t*> JoinedRun::Bytes() const {
  const Buffer<uint8_t>* bytes = bytes_.load();
  if (bytes == nullptr) {
    auto made = std::make_unique<Buffer<uint8_t>>();
    ARROW_ASSIGN_OR_RAISE(*made, Join());
    if (bytes_.compare_exchange_strong(bytes, made.get())) bytes = made.release();
  }
  return bytes->data();
}

Result<Buffer<uint8_t>> JoinedRun::Join() const {
  const Quantizer& quantizer = model_.quantizer();
  size_t count = 0;
  for (const Part& part : parts_) count += part.count;
  Buffer<uint8_t> joined(BodyOffset(count) + quantizer.PackedSize(count));
  Buffer<uint8_t> codes(count * quantizer.code_size());
  size_t done = 0;
  for (const Part& part : parts_) {
    const uint8_t* bytes = nullptr;
    Pins pins;
    ARROW_RETURN_NOT_OK(ReadRanges({&part.bytes, 1}, {&bytes, 1}, pins));
    std::copy_n(bytes, part.count * sizeof(EntryId), &joined[done * sizeof(EntryId)]);
    quantizer.Unpack(bytes + BodyOffset(part.count), part.count,
                     &codes[done * quantizer.code_size()]);
    done += part.count;
  }
  quantizer.Pack(codes.data(), count, &joined[BodyOffset(count)]);
  return joined;
}

}  // namespace pilum
