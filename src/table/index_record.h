#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "store/features.h"
#include "store/store.h"

namespace pilum {

enum class IndexKind { kVector, kScalar };

// Index files go in this folder: NewFilePath(kIndexFolder).
inline constexpr char kIndexFolder[] = "indexes";

// What a manifest knows of an index.
struct IndexRecord {
  std::string name;
  IndexKind kind = IndexKind::kVector;
  std::string index_type;
  int32_t field_id = 0;
  std::vector<FileRef> files;  // everything it uses; clean-up and validation go by this
  std::string details;         // a few opaque bytes for the index's own layer
  FeatureSet features;         // what a version that has this index requires

  bool operator==(const IndexRecord&) const = default;
};

}  // namespace pilum
