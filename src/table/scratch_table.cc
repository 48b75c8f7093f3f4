#include "table/scratch_table.h"

#include <arrow/type.h>

#include <numeric>
#include <utility>

namespace pilum {

SnapshotPtr ScratchTable(const std::shared_ptr<Store>& store,
                         const std::shared_ptr<arrow::Schema>& schema,
                         std::vector<FragmentRecord> fragments, std::vector<int32_t> field_ids) {
  if (field_ids.empty()) {
    field_ids.resize(schema->num_fields());
    std::iota(field_ids.begin(), field_ids.end(), 0);
  }
  const RowId end = fragments.empty() ? 0 : fragments.back().end_row_id;
  Manifest manifest{.schema = schema,
                    .field_ids = std::move(field_ids),
                    .next_field_id = schema->num_fields(),
                    .next_row_id = end,
                    .recent_fragments = std::move(fragments)};
  return std::make_shared<Snapshot>(store, std::move(manifest), nullptr);
}

}  // namespace pilum
