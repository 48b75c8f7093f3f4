#include "maintain/cleanup.h"

#include <algorithm>
#include <unordered_set>

#include "base/interrupt.h"
#include "store/posix_file.h"
#include "store/record_file.h"
#include "store/trailer.h"
#include "table/commit.h"
#include "table/restore.h"
#include "table/versions.h"

namespace pilum {
namespace {

using PathSet = std::unordered_set<std::string>;

// A version or file that is damaged or gone, as against a store that is failing.
bool IsLost(const Status& status) {
  return KindOf(status) == ErrorKind::kCorrupt || KindOf(status) == ErrorKind::kNotFound;
}

// Whether Pilum gave the file, and every folder between it and the top one, its name.
bool IsOwnFile(std::string_view path) {
  if (!HasRandomName(path)) return false;
  path.remove_prefix(path.find('/') + 1);
  for (size_t slash = path.find('/'); slash != path.npos; slash = path.find('/')) {
    if (!HasRandomName(Concat(path.substr(0, slash), ".arrow"))) return false;
    path.remove_prefix(slash + 1);
  }
  return true;
}

Result<std::string> SerializeCutoff(int64_t version) {
  RecordWriter record("cutoff");
  record.PutInt("version", version);
  return record.Serialize();
}

class Cleaner {
 public:
  Cleaner(std::shared_ptr<Store> store, std::chrono::microseconds older_than,
          bool delete_unverified)
      : store_(std::move(store)),
        older_than_(older_than),
        abandoned_after_(delete_unverified
                             ? older_than
                             : std::max<std::chrono::microseconds>(older_than, kUncommittedGrace)) {
  }

  // Each step is safe to stop at, and a later clean-up finishes the work.
  Result<CleanupReport> Run() {
    ARROW_ASSIGN_OR_RAISE(const SnapshotPtr latest, OpenLatest(store_, nullptr));
    ARROW_ASSIGN_OR_RAISE(const int64_t previous, ReadCutoff(*store_));
    ARROW_ASSIGN_OR_RAISE(const int64_t cutoff, ChooseCutoff(previous, latest->version()));
    if (cutoff > previous) {
      Status created = CreateCutoff(cutoff);
      if (IsOutOfSpace(created)) {
        // Not even a name fits. What is garbage under the previous cut-off may make room.
        ARROW_RETURN_NOT_OK(DeleteGarbage(previous));
        created = CreateCutoff(cutoff);
      }
      ARROW_RETURN_NOT_OK(created);
      report_.versions_removed = cutoff - previous;
    }
    ARROW_RETURN_NOT_OK(DeleteGarbage(cutoff));
    ARROW_RETURN_NOT_OK(RemoveCutoffsBelow(cutoff));
    // The disk may still be full, as while readers have the deleted files mapped.
    Status written = WriteStubs();
    if (written.ok()) written = FillCutoff(cutoff);
    if (!IsOutOfSpace(written)) ARROW_RETURN_NOT_OK(written);
    return report_;
  }

 private:
  Status DeleteGarbage(int64_t cutoff) {
    kept_.clear();
    unstubbed_.clear();
    ARROW_ASSIGN_OR_RAISE(const int64_t first_kept, LowerToPins(cutoff));
    ARROW_ASSIGN_OR_RAISE(const std::vector<ListedFile> files, ListOwnFiles());
    ARROW_RETURN_NOT_OK(CollectKept(first_kept));
    ARROW_RETURN_NOT_OK(CollectExpired(first_kept));
    for (const ListedFile& file : files) {
      ARROW_ASSIGN_OR_RAISE(const bool garbage, IsGarbage(file));
      if (!garbage) continue;
      ARROW_RETURN_NOT_OK(store_->Delete(file.path));
      ++report_.files_removed;
      report_.bytes_removed += file.size;
    }
    return Status::OK();
  }

  // An age of 0 takes in everything, whatever the clocks of other machines say.
  bool IsOlder(std::chrono::microseconds time, std::chrono::microseconds age) const {
    return age.count() == 0 || now_ - time >= age;
  }

  bool IsAbandoned(const ListedFile& file) const {
    const auto time = file.modified.time_since_epoch();
    return IsOlder(std::chrono::duration_cast<std::chrono::microseconds>(time), abandoned_after_);
  }

  Result<bool> IsGarbage(const ListedFile& file) {
    if (kept_.contains(file.path)) return false;
    if (expired_.contains(file.path)) return true;
    if (!IsAbandoned(file)) return false;
    // Other tools name their Arrow files by UUID too.
    const Result<bool> foreign = IsForeignArrowFile(*store_, file);
    if (IsLost(foreign.status())) return false;  // another clean-up, or its writer, is at it
    ARROW_RETURN_NOT_OK(foreign);
    return !*foreign;
  }

  // A version expires once the next one is old enough.
  Result<int64_t> ChooseCutoff(int64_t previous, int64_t latest) {
    int64_t cutoff = previous;
    for (int64_t version = previous + 1; version <= latest; ++version) {
      ARROW_RETURN_NOT_OK(CheckInterrupt());
      const Result<Manifest> manifest = ReadManifest(*store_, version);
      if (IsLost(manifest.status())) continue;
      ARROW_RETURN_NOT_OK(manifest);
      if (!IsOlder(std::chrono::microseconds(manifest->timestamp_us), older_than_)) break;
      cutoff = version;
    }
    ARROW_RETURN_NOT_OK(CheckInterruptNow());
    return cutoff;
  }

  // Only its name counts, so on a full disk it starts as an empty file, which takes no block.
  Status CreateCutoff(int64_t cutoff) {
    const std::string path = VersionedPath(kCutoffFolder, cutoff);
    ARROW_ASSIGN_OR_RAISE(const std::string bytes, SerializeCutoff(cutoff));
    const Status status = store_->CreateIfAbsent(path, bytes).status();
    return IsOutOfSpace(status) ? store_->CreateIfAbsent(path, "").status() : status;
  }

  Status FillCutoff(int64_t cutoff) {
    if (!is_cutoff_empty_) return Status::OK();
    ARROW_ASSIGN_OR_RAISE(const std::string bytes, SerializeCutoff(cutoff));
    return store_->Replace(VersionedPath(kCutoffFolder, cutoff), bytes, Durability::kSynced);
  }

  // The files of a version that is being restored must stay.
  Result<int64_t> LowerToPins(int64_t cutoff) {
    ARROW_ASSIGN_OR_RAISE(const std::vector<ListedFile> pins, store_->List(kPinFolder));
    for (const ListedFile& pin : pins) {
      const int64_t version = PinnedVersion(pin.path);
      if (version == 0) continue;
      if (IsAbandoned(pin)) {
        ARROW_RETURN_NOT_OK(store_->Delete(pin.path));
      } else {
        cutoff = std::min(cutoff, version);
      }
    }
    return cutoff;
  }

  // Lists come after fragments, so that a clean-up which is cut short can still be followed.
  Result<std::vector<ListedFile>> ListOwnFiles() {
    std::vector<ListedFile> own;
    for (const char* folder : {kDataFolder, kIndexFolder, kDeletionFolder, kListFolder,
                               kManifestFolder, kCutoffFolder}) {
      ARROW_ASSIGN_OR_RAISE(std::vector<ListedFile> files, store_->List(folder));
      for (ListedFile& file : files) {
        if (IsOwnFile(file.path)) own.push_back(std::move(file));
      }
    }
    return own;
  }

  // Adds what it can, and returns the first failure.
  Status CollectFiles(const Manifest& manifest, PathSet& paths, PathSet& lists_read) {
    for (FileRef& file : manifest.DirectFiles()) paths.insert(std::move(file.path));
    Status status;
    for (const FragmentList& list : manifest.fragment_lists) {
      if (lists_read.contains(list.file.path)) continue;
      const Result<std::vector<FragmentRecord>> fragments = ReadFragmentList(store_, list);
      if (!IsLost(fragments.status())) ARROW_RETURN_NOT_OK(fragments);
      status &= fragments.status();
      if (!fragments.ok()) continue;
      for (const FragmentRecord& fragment : *fragments) paths.insert(fragment.file.path);
      lists_read.insert(list.file.path);
    }
    return status;
  }

  // Another clean-up may take versions away meanwhile. That does no harm as long as the one that is
  // the latest at the end is read whole, since later ones can only add new files to it.
  Status CollectKept(int64_t version) {
    PathSet lists_read;
    int64_t latest = version;
    for (;; ++version) {
      ARROW_RETURN_NOT_OK(CheckInterrupt());
      const Result<Manifest> manifest = ReadManifest(*store_, version);
      Status status =
          manifest.ok() ? CollectFiles(*manifest, kept_, lists_read) : manifest.status();
      if (!IsLost(status)) ARROW_RETURN_NOT_OK(status);
      if (version >= latest) {
        ARROW_ASSIGN_OR_RAISE(latest, FindLatestVersion(*store_, version));
      }
      if (version < latest) continue;
      if (status.ok() && IsStub(*manifest)) return Corrupt("the latest manifest is missing");
      return status;
    }
  }

  // Stubs are written oldest first, so the first one met from above ends the search.
  Status CollectExpired(int64_t first_kept) {
    PathSet lists_read;
    for (int64_t version = first_kept - 1; version > 0; --version) {
      ARROW_RETURN_NOT_OK(CheckInterrupt());
      const Result<Manifest> manifest = ReadManifest(*store_, version);
      if (IsLost(manifest.status())) continue;
      ARROW_RETURN_NOT_OK(manifest);
      if (IsStub(*manifest)) break;
      const Status status = CollectFiles(*manifest, expired_, lists_read);
      if (!IsLost(status)) ARROW_RETURN_NOT_OK(status);
      unstubbed_.emplace_back(version, manifest->commit_id);
    }
    return Status::OK();
  }

  // They need no sync: nothing below the cut-off is opened, so only the name must last.
  Status WriteStubs() {
    for (; !unstubbed_.empty(); unstubbed_.pop_back()) {
      const auto& [version, commit_id] = unstubbed_.back();
      ARROW_ASSIGN_OR_RAISE(const std::string bytes, SerializeStub({version, commit_id}));
      ARROW_RETURN_NOT_OK(
          store_->Replace(VersionedPath(kManifestFolder, version), bytes, Durability::kUnsynced));
    }
    return Status::OK();
  }

  Status RemoveCutoffsBelow(int64_t cutoff) {
    ARROW_ASSIGN_OR_RAISE(const std::vector<ListedFile> files, store_->List(kCutoffFolder));
    for (const ListedFile& file : files) {
      const int64_t version = VersionInPath(kCutoffFolder, file.path);
      if (version == cutoff) is_cutoff_empty_ = file.size == 0;
      if (version > 0 && version < cutoff) ARROW_RETURN_NOT_OK(store_->Delete(file.path));
    }
    return Status::OK();
  }

  std::shared_ptr<Store> store_;
  std::chrono::microseconds now_{NowMicroseconds()};
  std::chrono::microseconds older_than_;
  std::chrono::microseconds abandoned_after_;
  PathSet kept_;
  PathSet expired_;
  std::vector<std::pair<int64_t, std::string>> unstubbed_;  // version and commit id, newest first
  bool is_cutoff_empty_ = false;
  CleanupReport report_;
};

}  // namespace

Result<CleanupReport> CleanUp(const std::shared_ptr<Store>& store,
                              std::chrono::microseconds older_than, bool delete_unverified) {
  if (older_than.count() < 0) return InvalidInput("older_than must not be negative");
  return Cleaner(store, older_than, delete_unverified).Run();
}

}  // namespace pilum
