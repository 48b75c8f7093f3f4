// The terms of a filter that an index can serve, other than Predicate::Kind::kKeys.
#pragma once

#include <arrow/type_fwd.h>

#include <cstdint>
#include <optional>

#include "filter/column_path.h"
#include "filter/predicate.h"
#include "scalar/entries.h"
#include "scalar/key_test.h"
#include "scalar/tagged_keys.h"

namespace pilum {

// It refers to the nodes of the filter.
class IndexTerm {
 public:
  // Nothing if a kOther leaf has no form that an index knows.
  static std::optional<IndexTerm> Of(const Predicate& leaf, const arrow::Schema& schema);

  const ColumnPath& path() const { return path_; }  // that it reads

  // For a LABEL_LIST on the path or, if not `labels`, a BTREE. Nothing if that cannot serve it, or
  // if the term is mistaken: a scan then reports it.
  std::optional<KeyTest> TestFor(bool labels) const;

 private:
  enum class Form : uint8_t {
    kComparison,
    kIsNull,
    kLike,
    kStartsWith,
    kHas,          // also = ANY
    kHasSpelling,  // json_array_contains
  };

  IndexTerm(const Node& node, bool negated) : node_(node), negated_(negated) {}

  bool ReadForm();
  bool ReadPath(const arrow::Schema& schema);

  std::optional<KeyTest> TestOfValues() const;
  std::optional<KeyTest> TestOfTyped(const arrow::DataType& type, bool loose) const;
  std::optional<KeyTest> TestOfPrefix() const;
  std::optional<KeyTest> TestOfLabels() const;
  std::optional<KeyTest> TestOfSpelling() const;

  const Node& node_;
  bool negated_;
  Form form_ = Form::kComparison;
  const Node* subject_ = nullptr;
  const std::string* text_ = nullptr;  // the pattern, the prefix or the spelling
  ColumnPath path_;
  std::optional<KeyTag> converted_to_;  // by json_get_int or its like
};

}  // namespace pilum
