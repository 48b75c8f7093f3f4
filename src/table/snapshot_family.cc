#include "table/snapshot_family.h"

#include <algorithm>

#include "table/commit_queue.h"

namespace pilum {

std::shared_ptr<SnapshotFamily::Objects> SnapshotFamily::ObjectsOf(std::string_view path) {
  if (const auto found = files_.find(path); found != files_.end()) {
    if (std::shared_ptr<Objects> objects = found->second.lock()) return objects;
  }
  if (files_.size() > 2 * files_after_sweep_) {
    std::erase_if(files_, [](const auto& file) { return file.second.expired(); });
    files_after_sweep_ = files_.size();
  }
  auto objects = std::make_shared<Objects>();
  files_[std::string(path)] = objects;
  return objects;
}

void SnapshotFamily::Leave(int64_t version) {
  const auto lock = ForkSafeLock(this);
  versions_.erase(versions_.find(version));
}

std::set<int64_t> SnapshotFamily::VersionsInUse(int64_t cutoff) {
  const auto lock = ForkSafeLock(this);
  cutoff_ = std::max(cutoff_, cutoff);
  return {versions_.begin(), versions_.end()};
}

bool SnapshotFamily::IsTooLate(int64_t version) const {
  const auto lock = ForkSafeLock(this);
  return version < cutoff_;
}

std::shared_ptr<const FragmentSet> SnapshotFamily::NewestFragments() const {
  const auto lock = ForkSafeLock(this);
  return fragments_;
}

// The older set ends with the argument, outside the lock.
void SnapshotFamily::OfferFragments(std::shared_ptr<const FragmentSet> fragments,
                                    int64_t timestamp_us) {
  const auto lock = ForkSafeLock(this);
  if (timestamp_us < fragments_timestamp_us_) return;
  fragments_timestamp_us_ = timestamp_us;
  fragments_.swap(fragments);
}

std::shared_ptr<CommitQueue> SnapshotFamily::commit_queue() { return commit_queue_.Get(); }

}  // namespace pilum
