#include "ingest/nested_path.h"

#include <arrow/array/array_nested.h>
#include <arrow/array/builder_primitive.h>
#include <arrow/array/concatenate.h>
#include <arrow/array/util.h>
#include <arrow/compute/api_vector.h>

#include <algorithm>
#include <numeric>

#include "ingest/infer_schema.h"
#include "ingest/list_rows.h"
#include "ingest/text.h"

namespace pilum {
namespace {

using PathSteps = std::vector<NestedPath::Step>;

void FindNestedVectors(const arrow::Field& field, PathSteps steps, std::vector<PathSteps>& found) {
  steps.push_back({field.name()});
  const arrow::DataType* type = field.type().get();
  const bool named = std::any_of(steps.begin(), steps.end(),
                                 [](const auto& step) { return IsVectorName(step.field); });
  if (IsAnyList(*type) && named && MayHoldVectors(field)) {
    found.push_back(steps);
    return;
  }
  for (; IsAnyList(*type); type = &ItemType(*type)) steps.emplace_back();
  for (const auto& inner : type->fields()) FindNestedVectors(*inner, steps, found);
}

ArrayPtr WithChild(const arrow::Array& array, int index, const arrow::Array& child) {
  const auto data = array.data()->Copy();
  data->child_data[static_cast<size_t>(index)] = child.data();
  return arrow::MakeArray(data);
}

}  // namespace

Result<NestedPath> NestedPath::Parse(std::string_view text) {
  NestedPath path;
  for (std::string_view rest = text; !rest.empty();) {
    const bool item = rest.starts_with('[') && !path.steps_.empty();
    if (item || (rest.starts_with('.') && !path.steps_.empty())) rest.remove_prefix(1);
    const std::string_view word = rest.substr(0, rest.find_first_of(item ? "]" : ".["));
    if (item ? !AllDigits(word) || !ParsePlainInteger(word) || word.size() == rest.size()
             : word.empty()) {
      return InvalidInput("vector_column ", Quoted(text),
                          " is no path such as 'data[0].embedding'");
    }
    path.steps_.push_back(item ? Step{.item = ParsePlainInteger(word)} : Step{std::string(word)});
    rest.remove_prefix(word.size() + (item ? 1 : 0));
  }
  return path;
}

std::optional<NestedPath> NestedPath::ToOnlyVectors(const arrow::Schema& schema) {
  std::vector<PathSteps> found;
  for (const auto& field : schema.fields()) FindNestedVectors(*field, {}, found);
  if (found.size() != 1) return std::nullopt;
  NestedPath path;
  path.steps_ = found[0];
  return path;
}

std::string NestedPath::last_name() const {
  return std::find_if(steps_.rbegin(), steps_.rend(),
                      [](const Step& step) { return !step.field.empty(); })
      ->field;
}

std::string NestedPath::ToString() const {
  std::string text;
  for (const Step& step : steps_) {
    text += step.field.empty() ? Concat('[', step.item.value_or(0), ']')
                               : (text.empty() ? "" : ".") + step.field;
  }
  return text;
}

Result<TypePtr> NestedPath::TypeIn(const arrow::Schema& schema) const {
  TypePtr type = arrow::struct_(schema.fields());
  for (const Step& step : steps_) {
    if (type->id() == arrow::Type::NA) return type;
    std::shared_ptr<arrow::Field> next;
    if (step.field.empty() && IsAnyList(*type)) next = type->field(0);
    if (type->id() == arrow::Type::STRUCT) {
      next = static_cast<const arrow::StructType&>(*type).GetFieldByName(step.field);
    }
    if (next == nullptr) {
      return InvalidInput("vector_column '", ToString(), "' leads nowhere: there is no ",
                          step.field.empty() ? "list" : Quoted(step.field), " in ", *type);
    }
    type = next->type();
  }
  return type;
}

Result<ArrayPtr> NestedPath::MoveOutOf(ArrayPtr& column) const {
  ARROW_ASSIGN_OR_RAISE(column, arrow::Concatenate({column}));  // so that it has no offset
  return Move(column, 1);
}

Result<ArrayPtr> NestedPath::Move(ArrayPtr& values, size_t step) const {
  if (step == steps_.size() || values->type_id() == arrow::Type::NA) {
    ARROW_ASSIGN_OR_RAISE(ArrayPtr nulls, arrow::MakeArrayOfNull(values->type(), values->length()));
    return std::exchange(values, std::move(nulls));
  }
  if (steps_[step].field.empty()) return MoveItems(values, step);
  const auto& records = static_cast<const arrow::StructArray&>(*values);
  const int index = records.struct_type()->GetFieldIndex(steps_[step].field);
  ARROW_ASSIGN_OR_RAISE(ArrayPtr child, records.GetFlattenedField(index));
  ARROW_ASSIGN_OR_RAISE(ArrayPtr moved, Move(child, step + 1));
  if (values->type()->field(index)->nullable()) values = WithChild(*values, index, *child);
  return moved;
}

Result<ArrayPtr> NestedPath::MoveItems(ArrayPtr& lists, size_t step) const {
  const ListRows rows(*lists->data());
  const ArrayPtr items = arrow::MakeArray(lists->data()->child_data[0]);
  const int64_t wanted = steps_[step].item.value_or(0);
  arrow::Int64Builder picks;
  // Where each item comes from afterwards: the old ones, then the picked ones as Move leaves them.
  std::vector<int64_t> sources(static_cast<size_t>(items->length()));
  std::iota(sources.begin(), sources.end(), 0);
  for (int64_t row = 0; row < rows.size(); ++row) {
    const ListRows::Range range = rows.IsNull(row) ? ListRows::Range{} : rows[row];
    if (range.size > 1 && !steps_[step].item) {
      return InvalidInput("a row has ", range.size,
                          " items that may hold its vector; set vector_column ",
                          "to the one that is meant, such as '", ToString(), "'");
    }
    const bool present = wanted < range.size;
    ARROW_RETURN_NOT_OK(present ? picks.Append(range.begin + wanted) : picks.AppendNull());
    if (present) sources[static_cast<size_t>(range.begin + wanted)] = items->length() + row;
  }
  ARROW_ASSIGN_OR_RAISE(const ArrayPtr positions, picks.Finish());
  ARROW_ASSIGN_OR_RAISE(ArrayPtr picked, arrow::compute::Take(*items, *positions));
  ARROW_ASSIGN_OR_RAISE(ArrayPtr moved, Move(picked, step + 1));
  if (!lists->type()->field(0)->nullable()) return moved;
  ARROW_ASSIGN_OR_RAISE(const ArrayPtr both, arrow::Concatenate({items, picked}));
  const arrow::Int64Array order(items->length(), arrow::Buffer::Wrap(sources));
  ARROW_ASSIGN_OR_RAISE(const ArrayPtr left, arrow::compute::Take(*both, order));
  lists = WithChild(*lists, 0, *left);
  return moved;
}

}  // namespace pilum
