// Finds and opens the versions of a dataset.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "pilum/table_options.h"
#include "store/record_file.h"
#include "table/manifest.h"
#include "table/snapshot.h"

namespace pilum {

inline constexpr char kManifestFolder[] = "manifests";
inline constexpr char kCutoffFolder[] = "cutoffs";

inline constexpr size_t kRandomSuffixSize = 33;  // a dash and a random name

// "<folder>/<version, 12 digits or more><suffix>.arrow", and back; 0 for any other name.
std::string VersionedPath(std::string_view folder, int64_t version, std::string_view suffix = "");
int64_t VersionInPath(std::string_view folder, std::string_view path, size_t suffix_size = 0);

// A record that holds only a version.
RecordWriter VersionRecord(std::string kind, int64_t version);
// Creates a file of which only the name counts. On a full disk it is empty, which takes no block.
Status CreateMarker(Store& store, const std::string& path, const RecordWriter& record);

Status NoDataset(const Store& store);                          // NotFound
Status RemovedByCleanUp(const Store& store, int64_t version);  // NotFound

// The newest version that has a manifest, or 0. `known` is one that was seen to exist, or 0. It
// takes a few probes, however many versions there are.
Result<int64_t> FindLatestVersion(Store& store, int64_t known);

// Call after committing `version`. Now and then it notes where the search can start.
void NoteLatestVersion(Store& store, int64_t version);

Result<Manifest> ReadManifest(Store& store, int64_t version);  // may be a stub, or NotFound
// The newest sound version below `version`, which is a stub if there is none.
Result<Manifest> LastGoodManifest(Store& store, int64_t version);

// Clean-up has removed, or is removing, the versions below this one that have no tag.
Result<int64_t> ReadCutoff(Store& store);
Status CheckNotCleanedUp(Store& store, int64_t version);  // NotFound if it is

// Turns the NotFound of a file that `version` refers to into Corrupt, unless clean-up removed it.
Status ExplainMissingFile(Store& store, int64_t version, const Status& status);

// The result shares the caches of `relative`, which may be null.
Result<SnapshotPtr> OpenLatest(const std::shared_ptr<Store>& store, const SnapshotPtr& relative);
Result<SnapshotPtr> OpenVersion(const std::shared_ptr<Store>& store, int64_t version,
                                const SnapshotPtr& relative);

// Those that can be opened, oldest first.
Result<std::vector<VersionInfo>> ListVersions(Store& store, int64_t known);

}  // namespace pilum
