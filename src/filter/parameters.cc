#include "filter/parameters.h"

#include <arrow/array/array_base.h>
#include <arrow/scalar.h>

#include <charconv>

#include "filter/parser.h"

namespace pilum {

Result<std::shared_ptr<arrow::Scalar>> Parameters::Find(std::string_view placeholder) {
  const std::string_view name = placeholder.substr(1);
  size_t number = 0;
  if (name.empty()) {
    number = ++next_;
  } else if (name.find_first_not_of("0123456789") == std::string_view::npos &&
             !filter_.named_params.contains(std::string(name))) {
    std::from_chars(name.data(), name.data() + name.size(), number);
    numbered_ = true;
  } else {
    const auto found = filter_.named_params.find(std::string(name));
    if (found == filter_.named_params.end()) {
      return InvalidInput("params has no value named ", Excerpt(name));
    }
    used_names_.insert(found->first);
    return found->second;
  }
  if (numbered_ && next_ > 0) return InvalidInput("? and numbered placeholders cannot be mixed");
  if (number == 0 || number > used_.size()) {
    return InvalidInput("this placeholder has no value; params holds ", used_.size(), " in order");
  }
  used_[number - 1] = true;
  return filter_.params[number - 1];
}

Result<Node> Parameters::Take(std::string_view placeholder) {
  ARROW_ASSIGN_OR_RAISE(const std::shared_ptr<arrow::Scalar> scalar, Find(placeholder));
  if (scalar == nullptr) return InvalidInput("the value of this placeholder is a null pointer");
  Node node{.op = Op::kScalar, .scalar = scalar};
  if (scalar->is_valid && arrow::is_list_like(scalar->type->id())) {
    const arrow::Array& values = *static_cast<const arrow::BaseListScalar&>(*scalar).value;
    if (values.length() > kMaxFilterTerms) {
      return InvalidInput("it has more than ", kMaxFilterTerms, " terms");
    }
    if (arrow::is_nested(values.type_id()) && !arrow::is_union(values.type_id())) return node;
    node.op = Op::kList;
    ARROW_ASSIGN_OR_RAISE(node.values, ToConstants(values));
  } else if (!scalar->is_valid || scalar->type->id() != arrow::Type::STRUCT) {
    node.op = Op::kConstant;
    ARROW_ASSIGN_OR_RAISE(node.values.emplace_back(), ToConstant(*scalar));
  }
  return node;
}

Status Parameters::CheckAllUsed(std::string_view noun) const {
  for (size_t i = 0; i < used_.size(); ++i) {
    if (!used_[i]) {
      return InvalidInput("invalid ", noun, ": it has no placeholder for value ", i + 1,
                          " of params");
    }
  }
  for (const auto& entry : filter_.named_params) {
    if (!used_names_.contains(entry.first) && entry.first != kNowParameter) {
      return InvalidInput("invalid ", noun, ": it has no placeholder for ", Excerpt(entry.first),
                          " of params");
    }
  }
  return Status::OK();
}

}  // namespace pilum
