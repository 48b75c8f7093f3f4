// The way vectors are read.
#pragma once

#include <arrow/type_fwd.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "base/row_set.h"
#include "base/vector_type.h"
#include "store/checked_file.h"
#include "table/vector_types.h"

namespace pilum {

class FragmentSet;

// Thread-safe. It does not need its snapshot to stay alive.
class VectorColumn {
 public:
  VectorColumn(std::string name, int32_t field_id, VectorType type,
               std::shared_ptr<const FragmentSet> fragments, int column)
      : name_(std::move(name)),
        field_id_(field_id),
        type_(type),
        fragments_(std::move(fragments)),
        column_(column) {}

  const std::string& name() const { return name_; }
  int32_t field_id() const { return field_id_; }
  VectorType type() const { return type_; }
  bool mapped() const;  // if not, each Fetch is a round trip

  // Points out[i] at the vectors of row ids[i], valid while this column and `pins` live. Ids may
  // come in any order. On local disk it takes a few ns a row and, once they are verified, does not
  // touch the vectors' bytes. Null rows and ids that no fragment holds give a count of 0. Deletions
  // are ignored.
  Status Fetch(std::span<const RowId> ids, std::span<VectorRef> out, Pins& pins,
               Access access = Access::kRows) const;

 private:
  Status FetchMapped(std::span<const RowId> ids, std::span<VectorRef> out, Pins& pins) const;
  Status FetchByRanges(std::span<const RowId> ids, std::span<VectorRef> out, Pins& pins,
                       Access access) const;

  std::string name_;
  int32_t field_id_;
  VectorType type_;
  std::shared_ptr<const FragmentSet> fragments_;
  int column_;  // in the schema
};

}  // namespace pilum
