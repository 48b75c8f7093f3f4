#include "table/restore.h"

#include <algorithm>
#include <set>
#include <utility>

#include "store/trailer.h"
#include "table/commit.h"
#include "table/deletions.h"
#include "table/fragment_set.h"
#include "table/pins.h"
#include "table/versions.h"

namespace pilum {
namespace {

// What the last word of a fragment file's layout says, unverified; 0 if that is no plausible count.
Result<int64_t> ClaimedRows(Store& store, const ListedFile& file) {
  int64_t rows = 0;
  const int64_t end = ContentSize(file.size, file.path).ValueOr(0);
  if (end < 8) return 0;
  const ReadRequest request{file.path, end - 8, {reinterpret_cast<uint8_t*>(&rows), 8}};
  const Status read = store.Read({&request, 1});
  if (KindOf(read) != ErrorKind::kNotFound) ARROW_RETURN_NOT_OK(read);
  return rows > 0 && rows <= 8 * file.size + kMaxBatchRows ? rows : 0;
}

// Stands in for a damaged latest version. The ids which that gave out are unknown, so this skips
// enough for every fragment file that the last good version does not have.
Result<SnapshotPtr> Salvage(const std::shared_ptr<Store>& store, int64_t damaged) {
  ARROW_ASSIGN_OR_RAISE(Manifest good, LastGoodManifest(*store, damaged));
  if (IsStub(good)) return NotFound("no sound version of '", store->uri(), "' is left");
  ARROW_ASSIGN_OR_RAISE(const auto fragments, FragmentSet::Load(store, good, nullptr));
  std::set<std::string_view> known;
  for (size_t i = 0; i < fragments->size(); ++i) known.insert(fragments->record(i).file.path);
  ARROW_ASSIGN_OR_RAISE(const std::vector<ListedFile> files, store->List(kDataFolder));
  for (const ListedFile& file : files) {
    if (!HasRandomName(file.path) || known.contains(file.path)) continue;
    ARROW_ASSIGN_OR_RAISE(const int64_t rows, ClaimedRows(*store, file));
    good.next_row_id = std::min(good.next_row_id + rows, kRowIdLimit);
    ++good.next_fragment_id;
  }
  good.version = damaged;
  return std::make_shared<Snapshot>(store, std::move(good), nullptr);
}

Result<SnapshotPtr> OpenLatestOrSalvage(const SnapshotPtr& known) {
  Store& store = *known->store();
  ARROW_ASSIGN_OR_RAISE(const int64_t latest, FindLatestVersion(store, known->version()));
  if (KindOf(ReadManifest(store, latest).status()) == ErrorKind::kCorrupt) {
    return Salvage(known->store(), latest);
  }
  return OpenLatest(known->store(), known);
}

}  // namespace

void StartEpochWith(Manifest& next, const Manifest& contents) {
  const Manifest own = std::exchange(next, contents);
  next.version = own.version;
  next.epoch = next.commit_id = own.commit_id;
  next.timestamp_us = own.timestamp_us;
  next.operation = own.operation;
  next.erasures = own.erasures;
  next.turn_us = 0;
}

Result<SnapshotPtr> RestoreVersion(const SnapshotPtr& source) {
  Pin pin(source);
  ARROW_RETURN_NOT_OK(pin.Take());

  const auto change = [&](Attempt& attempt) -> Result<bool> {
    Manifest& next = attempt.next;
    const Manifest& newest = attempt.latest.manifest();
    StartEpochWith(next, source->manifest());
    next.next_field_id = std::max(next.next_field_id, newest.next_field_id);
    next.erased_rows += newest.next_row_id - next.next_row_id;
    next.next_row_id = newest.next_row_id;
    next.next_fragment_id = newest.next_fragment_id;
    ARROW_RETURN_NOT_OK(
        AddDeletions(attempt, RowSet::Range(source->next_row_id(), next.next_row_id)));
    ARROW_RETURN_NOT_OK(pin.CheckHeld());
    return true;
  };
  Result<SnapshotPtr> restored = Commit(
      source, {.operation = "restore", .change = change, .open_latest = OpenLatestOrSalvage});
  pin.KeepIfUnknown(restored.status());
  return restored;
}

}  // namespace pilum
