// Keeps clean-up away from a version while it is restored, tagged or copied.
//
// Whoever needs a version creates a pin and then reads the cut-off; clean-up creates its cut-off
// and then reads the pins and the tags. So one of the two always sees the other.
//
// A version below the cut-off lives on while a tag names it. It then has an exemption: a file
// that says so even while the tag is damaged. Whoever relies on such a tag adds an exemption
// before reading it, and clean-up spares a version that gains one while it looks. So the version
// is safe even if its tags are replaced faster than clean-up can read them.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "store/new_files.h"
#include "table/snapshot.h"

namespace pilum {

inline constexpr char kPinFolder[] = "pins";
int64_t PinnedVersion(std::string_view path);  // 0 if it is no pin
Result<std::vector<ListedFile>> ListPins(Store& store);

// The pin is removed when this goes out of scope. For one thread.
class Pin {
 public:
  explicit Pin(SnapshotPtr version);

  // After this, the version stays whole. NotFound if clean-up has removed it, and CommitConflict if
  // another dataset has taken the place of its own.
  Status Take();
  // Only creates the pin, for a reader that notices by itself if it came too late.
  Status Create();

  // CommitConflict if a clean-up took the pin for abandoned. Call it last before a commit.
  Status CheckHeld() const;
  // Leaves the pin in place if `commit` may yet land.
  void KeepIfUnknown(const Status& commit);

 private:
  SnapshotPtr version_;
  std::string path_;
  NewFiles file_;
};

// The version of each, by its path. They lie beside the cut-offs, whose folder a full disk has too.
Result<std::map<std::string, int64_t>> ListExemptions(Store& store);
Status CreateExemption(Store& store, int64_t version);

}  // namespace pilum
