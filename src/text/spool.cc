#include "text/spool.h"

#include <utility>

namespace pilum {

Status Spool::Add(std::string bytes) {
  const auto owner = std::make_shared<const std::string>(std::move(bytes));
  items_.push_back({AsBytes(*owner), owner});
  held_bytes_ += std::ssize(*owner);
  return held_bytes_ > memory_bytes_ ? Spill() : Status::OK();
}

Status Spool::Spill() {
  ARROW_ASSIGN_OR_RAISE(const auto scratch, OpenScratchStore(scratch_dir_));
  const std::string path = NewFilePath("text");
  const std::span<Mapping> held = std::span(items_).subspan(num_spilled_);
  ARROW_ASSIGN_OR_RAISE(const auto out, scratch->Create(path));
  for (const Mapping& item : held) ARROW_RETURN_NOT_OK(out->Append(item.bytes));
  ARROW_RETURN_NOT_OK(out->Finish());
  ARROW_ASSIGN_OR_RAISE(const Mapping file, scratch->Map(path));
  size_t offset = 0;
  for (Mapping& item : held) {
    item = {file.bytes.subspan(offset, item.bytes.size()), file.owner};
    offset += item.bytes.size();
  }
  num_spilled_ = items_.size();
  held_bytes_ = 0;
  return Status::OK();
}

std::vector<Mapping> Spool::Take() {
  num_spilled_ = 0;
  held_bytes_ = 0;
  return std::exchange(items_, {});
}

}  // namespace pilum
