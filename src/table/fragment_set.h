// The fragments of one version.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "table/fragment_file.h"
#include "table/manifest.h"

namespace pilum {

// Thread-safe. A fragment's file is opened when it is first needed.
class FragmentSet {
 public:
  // The fragments that `relative`, if not null, has too are shared with it, open files and all.
  static Result<std::shared_ptr<const FragmentSet>> Load(std::shared_ptr<Store> store,
                                                         const Manifest& manifest,
                                                         const FragmentSet* relative);

  size_t size() const { return fragments_.size(); }
  const FragmentRecord& record(size_t i) const { return fragments_[i]->record; }
  bool mapped() const { return mapped_; }

  // The fragment whose range holds `id`, or size().
  size_t Find(RowId id) const;
  size_t FindById(int64_t fragment_id) const;  // size() if there is none

  Result<const FragmentFile*> File(size_t i) const;
  // Opens those of these fragments that are not yet open, in one round trip.
  Status Open(std::span<const size_t> positions) const;

  // Where the rows are, neighbours joined; ids that no fragment holds give nulls.
  Result<std::vector<Stretch>> Locate(std::span<const RowId> ids) const;

 private:
  struct Fragment {
    explicit Fragment(FragmentRecord stored) : record(std::move(stored)) {}
    ~Fragment() { delete file.load(); }

    FragmentRecord record;
    std::atomic<const FragmentFile*> file = nullptr;  // owned, and set once
  };

  Status Add(std::shared_ptr<Fragment> fragment);
  Status AddRecords(std::vector<FragmentRecord> records, const FragmentSet* relative);
  Status AddList(const FragmentList& list, const FragmentSet* relative);
  Status OpenFiles(std::span<Fragment* const> fragments) const;

  std::shared_ptr<Store> store_;
  bool mapped_ = false;
  int64_t version_ = 0;
  std::vector<StoredColumn> columns_;
  std::vector<FragmentList> lists_;
  std::vector<std::shared_ptr<Fragment>> fragments_;
  std::vector<RowId> ends_;  // of each fragment's range
};

}  // namespace pilum
