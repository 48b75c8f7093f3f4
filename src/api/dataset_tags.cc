// The methods of Dataset that keep a version: by a tag, or as a copy.
#include "api/handle.h"
#include "api/preload.h"
#include "pilum/dataset.h"
#include "table/copy.h"
#include "table/tags.h"

namespace pilum {

Status Dataset::CreateTag(const std::string& tag, int64_t version) {
  return pilum::CreateTag(handle_->snapshot()->store(), tag, version);
}

Status Dataset::UpdateTag(const std::string& tag, int64_t version) {
  return MoveTag(handle_->snapshot()->store(), tag, version);
}

Status Dataset::DeleteTag(const std::string& tag) {
  return pilum::DeleteTag(*handle_->snapshot()->store(), tag);
}

Result<std::vector<TagInfo>> Dataset::ListTags() const {
  return pilum::ListTags(*handle_->snapshot()->store());
}

Result<Dataset> Dataset::CheckoutTag(const std::string& tag) const {
  const SnapshotPtr current = handle_->snapshot();
  ARROW_ASSIGN_OR_RAISE(SnapshotPtr snapshot, OpenTag(current->store(), tag, current));
  ARROW_RETURN_NOT_OK(Preload(*snapshot));
  return Dataset(std::make_shared<Handle>(std::move(snapshot)));
}

Result<Dataset> Dataset::CopyTo(const std::string& uri, const CopyOptions& options) const {
  const SnapshotPtr source = handle_->snapshot();
  ARROW_ASSIGN_OR_RAISE(const auto store,
                        OpenCopyDestination(*source, uri, options.storage_options));
  ARROW_ASSIGN_OR_RAISE(SnapshotPtr copy, CopyVersion(source, store, options.progress_callback));
  return Dataset(std::make_shared<Handle>(std::move(copy)));
}

}  // namespace pilum
