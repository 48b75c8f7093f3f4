#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "store/features.h"
#include "store/store.h"

namespace pilum {

// Says which IndexKind reads an index. These values are stored, so none may change.
enum class IndexFamily { kVector = 0, kScalar = 1, kText = 2, kLast = kText };

// Index files go in this folder: NewFilePath(kIndexFolder).
inline constexpr char kIndexFolder[] = "indexes";

// What a manifest knows of an index.
struct IndexRecord {
  std::string name;
  IndexFamily family = IndexFamily::kVector;
  std::string index_type;
  int32_t field_id = 0;
  std::vector<FileRef> files;  // everything it uses; clean-up and validation go by this
  std::string details;         // a few opaque bytes for the index's own layer
  FeatureSet features;         // what a version that has this index requires

  bool operator==(const IndexRecord&) const = default;
};

}  // namespace pilum
