#include "api/handle.h"
#include "pilum/dataset.h"
#include "scalar/scalar_index.h"

namespace pilum {

Status Dataset::CreateScalarIndex(const std::string& column, const std::optional<std::string>& name,
                                  bool replace) {
  ARROW_ASSIGN_OR_RAISE(const SnapshotPtr latest, handle_->Latest());
  ARROW_ASSIGN_OR_RAISE(SnapshotPtr indexed,
                        pilum::CreateScalarIndex(latest, column, name, replace));
  handle_->Advance(std::move(indexed));
  return Status::OK();
}

}  // namespace pilum
