#include "table/pins.h"

#include <utility>
#include <vector>

#include "table/commit.h"
#include "table/tags.h"
#include "table/version_files.h"
#include "table/versions.h"

namespace pilum {
namespace {

std::string NewVersionedPath(std::string_view folder, int64_t version) {
  return VersionedPath(folder, version, Concat("-", RandomName()));
}

// A handle may outlive its version, or its whole dataset.
Status CheckStillStored(const Snapshot& version) {
  ARROW_ASSIGN_OR_RAISE(const auto stored,
                        OpenVersion(version.store(), version.version(), nullptr));
  if (stored->manifest().commit_id == version.manifest().commit_id) return Status::OK();
  return CommitConflict("'", version.store()->uri(), "' is no longer the dataset that was opened");
}

Status CheckHasAllFiles(const Snapshot& version) {
  VersionFiles files;
  ARROW_RETURN_NOT_OK(files.Add(version.store(), version.manifest()));
  for (const auto& [path, file] : files.by_path()) {
    ARROW_ASSIGN_OR_RAISE(const bool found, version.store()->Exists(path));
    if (!found) return RemovedByCleanUp(*version.store(), version.version());
  }
  return Status::OK();
}

}  // namespace

int64_t PinnedVersion(std::string_view path) {
  return VersionInPath(kPinFolder, path, kRandomSuffixSize);
}

Pin::Pin(SnapshotPtr version)
    : version_(std::move(version)),
      path_(NewVersionedPath(kPinFolder, version_->version())),
      file_(version_->store()) {}

Status Pin::Create() {
  file_.Add({path_});
  return VersionRecord("pin", version_->version()).Write(*version_->store(), path_).status();
}

Status Pin::Take() {
  Store& store = *version_->store();
  ARROW_RETURN_NOT_OK(Create());
  ARROW_RETURN_NOT_OK(CheckStillStored(*version_));
  ARROW_ASSIGN_OR_RAISE(const int64_t cutoff, ReadCutoff(store));
  if (version_->version() >= cutoff) return Status::OK();

  ARROW_RETURN_NOT_OK(CreateExemption(store, version_->version()));
  ARROW_ASSIGN_OR_RAISE(const TaggedVersions tagged, ReadTaggedVersions(store));
  if (tagged.certain.contains(version_->version())) return Status::OK();
  // No clean-up starts while a tag is damaged, but an earlier one may have begun on this version.
  if (tagged.all.contains(version_->version())) return CheckHasAllFiles(*version_);
  return RemovedByCleanUp(store, version_->version());
}

Status Pin::CheckHeld() const { return CheckStillThere(*version_->store(), path_); }

void Pin::KeepIfUnknown(const Status& commit) {
  if (!commit.ok()) file_.Settle(commit);
}

Result<std::vector<ListedFile>> ListPins(Store& store) {
  ARROW_ASSIGN_OR_RAISE(std::vector<ListedFile> files, store.List(kPinFolder));
  std::erase_if(files, [](const ListedFile& file) { return PinnedVersion(file.path) == 0; });
  return files;
}

Result<std::map<std::string, int64_t>> ListExemptions(Store& store) {
  ARROW_ASSIGN_OR_RAISE(const std::vector<ListedFile> files, store.List(kCutoffFolder));
  std::map<std::string, int64_t> exemptions;
  for (const ListedFile& file : files) {
    const int64_t version = VersionInPath(kCutoffFolder, file.path, kRandomSuffixSize);
    if (version > 0) exemptions[file.path] = version;
  }
  return exemptions;
}

Status CreateExemption(Store& store, int64_t version) {
  return CreateMarker(store, NewVersionedPath(kCutoffFolder, version),
                      VersionRecord("exemption", version));
}

}  // namespace pilum
