// What happens to one column, or to one field of a struct in it.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>

#include "ingest/stored_types.h"

namespace pilum {

struct FieldEdit {
  bool drop = false;
  std::optional<std::string> name;
  TypePtr type;
  std::optional<bool> nullable;
  std::map<int, FieldEdit> children;  // by position in the struct
};

// The edit of the field that `path` names, such as "meta.year", which is added to `root` if need
// be. `root` stands for a struct of all columns. A name that has dots itself is found too.
Result<FieldEdit*> EditAt(FieldEdit& root, const arrow::FieldVector& columns,
                          std::string_view path);

// The fields that are left of a struct's. InvalidInput if none is, or two have one name.
Result<arrow::FieldVector> EditedChildren(const arrow::FieldVector& fields, const FieldEdit& edit);
Result<std::shared_ptr<arrow::Field>> EditedField(const std::shared_ptr<arrow::Field>& field,
                                                  const FieldEdit& edit);

// Whether the stored bytes change, and whether the values need at least to be looked at.
bool ChangesLayout(const arrow::Field& field, const FieldEdit& edit);
bool ForbidsNulls(const arrow::Field& field, const FieldEdit& edit);

// The values of `field` as those of EditedField. InvalidInput if one does not fit.
Result<ArrayPtr> EditedValues(const ArrayPtr& values, const std::shared_ptr<arrow::Field>& field,
                              const FieldEdit& edit);

}  // namespace pilum
