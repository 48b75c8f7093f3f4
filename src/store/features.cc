#include "store/features.h"

#include <algorithm>
#include <string_view>

namespace pilum {
namespace {

// These names are stored, so none may change or be removed.
constexpr std::string_view kKnownFeatures[] = {
    "inverted_index",     // an index is of the family for text
    "column_groups",      // some columns of some rows are in other files than their fragments
    "grown_types",        // files have some columns with fewer fields, or null types
    "guest_entries",      // rows are in further partitions than their own
    "dot_row_terms",      // under dot, a code says how much to lengthen its anchor
    "outlier_centroids",  // a model has centroids that are left out of its origin
    "label_lists",        // a scalar index has an entry for each item of a list
    "path_indexes",       // a scalar index is on a path into its column
};

}  // namespace

Status CheckFeaturesKnown(const FeatureSet& features, const std::string& name) {
  std::string unknown;
  for (const std::string& feature : features) {
    if (std::ranges::count(kKnownFeatures, feature) > 0) continue;
    unknown += Concat(unknown.empty() ? "'" : ", '", feature, "'");
  }
  if (unknown.empty()) return Status::OK();
  return InvalidInput("'", name, "' requires features that this release does not know (", unknown,
                      "): upgrade Pilum");
}

}  // namespace pilum
