#include "scalar/entries.h"

#include <arrow/array/array_base.h>
#include <arrow/array/data.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>

#include <algorithm>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/interrupt.h"
#include "base/json_scan.h"
#include "filter/extension_types.h"
#include "filter/paths.h"
#include "scalar/tagged_keys.h"
#include "table/index_path.h"
#include "table/scan.h"
#include "table/vector_types.h"

namespace pilum {
namespace {

// Following a path copies values, and their keys take room too, so batches are cut to this size.
constexpr int64_t kRowsPerEntryBatch = 2048;

Result<Subexpression> PathReader(const std::shared_ptr<arrow::DataType>& type,
                                 std::span<const PathStep> steps, bool any_case) {
  const std::vector<Operand> column = Subexpression::StandIns({NullOperand(type)});
  Operand value = column[0];
  for (const PathStep& step : steps) {
    const Constant key{.kind = Constant::Kind::kText, .text = step.key};
    ARROW_ASSIGN_OR_RAISE(
        value, step.field < 0 ? MemberOf(value, key, any_case) : StructField(value, step.field));
  }
  return Subexpression::Make(value, column);
}

class EntryMaker {
 public:
  EntryMaker(const IndexedValues& values, const EntrySink& sink) : values_(values), sink_(sink) {}

  Status Prepare(const std::shared_ptr<arrow::DataType>& column_type) {
    const std::vector<PathStep>& steps = values_.path.steps;
    if (steps.empty()) return Status::OK();
    ARROW_RETURN_NOT_OK(LoadFunctions());
    ARROW_ASSIGN_OR_RAISE(exact_, PathReader(column_type, steps, /*any_case=*/false));
    if (!values_.is_json()) return Status::OK();
    ARROW_ASSIGN_OR_RAISE(any_case_, PathReader(column_type, steps, /*any_case=*/true));
    return Status::OK();
  }

  Status Add(const std::shared_ptr<arrow::Array>& column, const RowId* ids) {
    ARROW_ASSIGN_OR_RAISE(const auto found, exact_ ? exact_->Evaluate({column}) : column);
    if (!values_.is_json()) return values_.labels ? AddLists(*found, ids) : AddValues(*found, ids);
    // `meta.year` finds the key "Year", and `meta['year']` does not. Such rows are left to a scan.
    const bool may_differ = any_case_ && found->null_count() > 0;
    ARROW_ASSIGN_OR_RAISE(const auto similar, may_differ ? any_case_->Evaluate({column}) : found);
    const Keys texts(*found->data());
    for (int64_t row = 0; row < found->length(); ++row) {
      if (texts.is_valid(row)) {
        ARROW_RETURN_NOT_OK(AddJson(json::Trimmed(texts.views()[row]), ids[row]));
      } else {
        ARROW_RETURN_NOT_OK(similar->IsValid(row) ? AddTagged(KeyTag::kUnsure, {}, ids[row])
                                                  : AddJson("null", ids[row]));
      }
    }
    return Status::OK();
  }

 private:
  Status AddTagged(KeyTag tag, std::string_view key, RowId id) {
    return sink_(key_.assign(1, static_cast<char>(tag)) += key, id);
  }

  Status AddValues(const arrow::Array& values, const RowId* ids) const {
    const Keys keys(*values.data());
    WordBytes scratch;
    for (size_t row = 0; row < keys.size(); ++row) {
      if (keys.is_valid(row)) ARROW_RETURN_NOT_OK(sink_(keys.Get(row, scratch), ids[row]));
    }
    return Status::OK();
  }

  Status AddLists(const arrow::Array& values, const RowId* ids) {
    const arrow::ArraySpan lists(*values.data());
    arrow::ArraySpan items = lists.child_data[0];
    const int64_t first = ElementsOf(lists, 0).first;
    items.SetSlice(items.offset + first, ElementsOf(lists, lists.length - 1).second - first);
    // Lists that were all empty may have grown into lists of structs, which no lookup asks for.
    const std::optional<Keys> keys =
        KeyTypeOf(*items.type) ? std::optional(Keys(items)) : std::nullopt;
    WordBytes scratch;
    for (int64_t row = 0; row < lists.length; ++row) {
      if (lists.IsNull(row)) {
        ARROW_RETURN_NOT_OK(AddTagged(KeyTag::kNoList, {}, ids[row]));
        continue;
      }
      for (auto [i, end] = ElementsOf(lists, row); keys && i < end; ++i) {
        ARROW_RETURN_NOT_OK(keys->is_valid(i - first)
                                ? AddTagged(KeyTag::kItem, keys->Get(i - first, scratch), ids[row])
                                : AddTagged(KeyTag::kNullItem, {}, ids[row]));
      }
    }
    return Status::OK();
  }

  Status AddJson(std::string_view value, RowId id) {
    if (value == "null") return values_.labels ? AddTagged(KeyTag::kNoList, {}, id) : Status::OK();
    if (!values_.labels) {
      MakeJsonKey(value, key_);
      return sink_(key_, id);
    }
    if (!value.starts_with('[')) return AddTagged(KeyTag::kNotList, {}, id);
    for (json::PartReader items(value); items.Next();) {
      MakeJsonKey(items.value(), key_);
      ARROW_RETURN_NOT_OK(sink_(key_, id));
    }
    return Status::OK();
  }

  const IndexedValues& values_;
  const EntrySink& sink_;
  std::optional<Subexpression> exact_;
  std::optional<Subexpression> any_case_;
  std::string key_;
};

}  // namespace

bool IndexedValues::is_json() const {
  return IsJson(*path.type) && (labels || !path.steps.empty());
}

size_t IndexedValues::key_width() const {
  const std::optional<KeyType> key = KeyTypeOf(*path.type);
  return key && !labels ? key->width : 0;
}

Status IndexedValues::Check(std::string_view name) const {
  const arrow::DataType& type = *path.type;
  const arrow::DataType* item = ElementTypeOf(type);
  const bool has_labels = item != nullptr && KeyTypeOf(*item) && !VectorTypeOf(type);
  std::string_view advice =
      "a scalar index takes numbers, booleans, dates, times, strings or bytes";
  if (!path.steps.empty() && type.id() == arrow::Type::NA) {
    advice = "index it once a row has given it a value";
  } else if (labels ? has_labels || IsJson(type) : KeyTypeOf(type).has_value()) {
    return Status::OK();
  } else if (labels) {
    advice = "LABEL_LIST takes lists of plain values, such as strings, but no vectors";
  } else if (has_labels) {
    advice = "for a list, use the index_type LABEL_LIST";
  } else if (type.id() == arrow::Type::STRUCT || type.id() == arrow::Type::MAP) {
    advice = "index a path into it, such as meta.year";
  }
  return InvalidInput(path.steps.empty() ? "column '" : "'", name, "' has type ", type.ToString(),
                      "; ", advice);
}

Result<IndexedValues> ValuesOfIndex(const Snapshot& snapshot, const IndexRecord& record) {
  ARROW_ASSIGN_OR_RAISE(const int column,
                        snapshot.FindColumn(snapshot.ColumnName(record.field_id)));
  const std::shared_ptr<arrow::DataType>& type = snapshot.schema()->field(column)->type();
  const std::optional<std::vector<PathStep>> steps = StepsOfIndex(record);
  const auto keys = steps ? KeysOfSteps(type, *steps) : std::nullopt;
  if (std::optional<ColumnPath> path = keys ? PathOfKeys(type, *keys) : std::nullopt) {
    path->column = column;
    const bool labels = record.index_type == kLabelListType;
    const bool fits = labels ? ElementTypeOf(*path->type) != nullptr || IsJson(*path->type)
                             : KeyTypeOf(*path->type).has_value();
    if (fits && record.files.size() % 2 == 0) return IndexedValues{*std::move(path), labels};
  }
  return Corrupt("version ", snapshot.version(), " of ", snapshot.store()->uri(),
                 " has an invalid record of the scalar index '", record.name, "'");
}

Status ReadEntries(const Snapshot& snapshot, const IndexedValues& values, const RowSet& rows,
                   const EntrySink& sink) {
  const arrow::Field& field = *snapshot.schema()->field(values.path.column);
  EntryMaker maker(values, sink);
  ARROW_RETURN_NOT_OK(maker.Prepare(field.type()));
  ARROW_ASSIGN_OR_RAISE(
      auto reader,
      ScanRows(snapshot, rows, {.columns = std::vector{field.name()}, .with_row_id = true}));
  while (true) {
    ARROW_ASSIGN_OR_RAISE(const auto batch, reader->Next());
    if (batch == nullptr) return Status::OK();
    const auto* ids = batch->column_data(1)->GetValues<RowId>(1);
    for (int64_t row = 0; row < batch->num_rows(); row += kRowsPerEntryBatch) {
      ARROW_RETURN_NOT_OK(CheckInterrupt());
      ARROW_RETURN_NOT_OK(maker.Add(batch->column(0)->Slice(row, kRowsPerEntryBatch), ids + row));
    }
  }
}

}  // namespace pilum
