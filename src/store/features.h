// Required features: what a reader must understand, or it would misread a file. See docs/format.md.
#pragma once

#include <functional>
#include <set>
#include <string>

#include "base/status.h"

namespace pilum {

using FeatureSet = std::set<std::string, std::less<>>;

// InvalidInput, naming the features that this release does not know. `name` is the file's.
Status CheckFeaturesKnown(const FeatureSet& features, const std::string& name);

}  // namespace pilum
