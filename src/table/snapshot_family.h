// What the snapshots of one handle share: those of its writes, its maintenance and its checkouts.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <string_view>

#include "base/per_process.h"

namespace pilum {

class CommitQueue;
class FragmentSet;

// Thread-safe.
class SnapshotFamily {
 public:
  // What has been loaded from one file, by tag. It lives while a snapshot refers to that file, so
  // what one query loads also serves the versions that were made meanwhile.
  using Objects = std::map<std::string, std::shared_ptr<const void>, std::less<>>;

  // These two, and any use of Objects, need ForkSafeLock(this).
  std::shared_ptr<Objects> ObjectsOf(std::string_view path);
  void Join(int64_t version) { versions_.insert(version); }

  void Leave(int64_t version);

  // For a clean-up that spares the family's readers: the versions that have a snapshot now. One of
  // a version below `cutoff` that is made later has come too late.
  std::set<int64_t> VersionsInUse(int64_t cutoff);
  bool IsTooLate(int64_t version) const;

  // The fragments of the newest version that has loaded them, whose open files others can share.
  std::shared_ptr<const FragmentSet> NewestFragments() const;
  void OfferFragments(std::shared_ptr<const FragmentSet> fragments, int64_t timestamp_us);

  std::shared_ptr<CommitQueue> commit_queue();

 private:
  std::map<std::string, std::weak_ptr<Objects>, std::less<>> files_;
  size_t files_after_sweep_ = 0;
  std::multiset<int64_t> versions_;
  int64_t cutoff_ = 0;
  std::shared_ptr<const FragmentSet> fragments_;
  int64_t fragments_timestamp_us_ = 0;
  PerProcess<CommitQueue> commit_queue_;
};

}  // namespace pilum
