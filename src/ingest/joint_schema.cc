#include "ingest/joint_schema.h"

#include <arrow/extension/json.h>
#include <arrow/type.h>

#include <algorithm>
#include <map>

#include "filter/extension_types.h"
#include "ingest/file_formats.h"
#include "ingest/json_keys.h"
#include "ingest/list_rows.h"
#include "ingest/widen.h"

namespace pilum {
namespace {

// Null if there is none.
TypePtr MergedType(const TypePtr& a, const TypePtr& b) {
  if (a->Equals(*b) || b->id() == arrow::Type::NA) return a;
  if (a->id() == arrow::Type::NA) return b;
  if (IsAnyList(*a) && IsAnyList(*b)) {
    // Whole numbers in one file do not make the vectors of the others wider.
    const TypePtr &x = a->field(0)->type(), &y = b->field(0)->type();
    if (arrow::is_floating(x->id()) && arrow::is_integer(y->id())) return arrow::list(x);
    if (arrow::is_integer(x->id()) && arrow::is_floating(y->id())) return arrow::list(y);
    const TypePtr item = MergedType(x, y);
    return item ? arrow::list(item) : nullptr;
  }
  if (a->id() == arrow::Type::TIMESTAMP && arrow::is_date(b->id())) return a;
  if (b->id() == arrow::Type::TIMESTAMP && arrow::is_date(a->id())) return b;
  const auto plain_a = PlainType(a, "");
  const auto plain_b = PlainType(b, "");
  if (!plain_a.ok() || !plain_b.ok()) return nullptr;
  const auto merged =
      arrow::field("", *plain_a)
          ->MergeWith(arrow::field("", *plain_b), arrow::Field::MergeOptions::Permissive());
  return merged.ok() ? (*merged)->type() : nullptr;
}

// Structs that disagree, or that share too few of their keys, are JSON together.
TypePtr JointType(const TypePtr& a, const TypePtr& b) {
  const auto holds_objects = [](const TypePtr& type) { return HasStruct(*type) || IsJson(*type); };
  if (IsUntyped(*a) && IsJson(*b)) return b;
  if (IsUntyped(*b) && IsJson(*a)) return a;
  TypePtr merged = MergedType(a, b);
  if (!holds_objects(a) || !holds_objects(b)) return merged;
  if (merged == nullptr) return arrow::extension::json();
  const int64_t num_fields = CountStructFields(*merged);
  const int64_t before = CountStructFields(*a);
  const int64_t fewest = std::min(before, CountStructFields(*b));
  const bool too_wide =
      num_fields > before && fewest > 0 &&
      IsTooWide(num_fields, static_cast<double>(fewest) / static_cast<double>(num_fields));
  return too_wide ? arrow::extension::json() : merged;
}

class SchemaJoiner {
 public:
  explicit SchemaJoiner(const ImportOptions& options) : options_(options) {}

  Status Add(const SurveyedFile& next) {
    const size_t known = fields_.size();
    size_t shared = 0;
    for (const auto& field : next.survey.schema->fields()) {
      const auto [place, is_new] = places_.emplace(field->name(), fields_.size());
      if (is_new) {
        fields_.push_back(field->WithNullable(true));
      } else if (place->second >= known) {
        return InvalidInput("two columns are named '", field->name(), "'");
      } else {
        ++shared;
        ARROW_RETURN_NOT_OK(Join(fields_[place->second], *field, next.survey.is_csv));
      }
    }
    most_in_a_file_ = std::max<int64_t>(most_in_a_file_, next.survey.schema->num_fields());
    ARROW_RETURN_NOT_OK(CheckKeysAreColumns(std::ssize(fields_), most_in_a_file_, options_));
    all_csv_ = all_csv_ && next.survey.is_csv;
    // The keys of JSON come and go, but elsewhere this is one column under two names.
    const bool renamed = shared < known && fields_.size() > known;
    if (renamed && (shared == 0 || FamilyOf(next.file.format) != "json")) {
      const auto lacking = std::find_if(fields_.begin(), fields_.end(), [&](const auto& field) {
        return next.survey.schema->GetFieldByName(field->name()) == nullptr;
      });
      return InvalidInput("it has a column '", fields_[known]->name(),
                          "' that the files before it ", "lack, and lacks their '",
                          (*lacking)->name(), "'; import it on its own");
    }
    return Status::OK();
  }

  const arrow::FieldVector& fields() const { return fields_; }

 private:
  Status Join(std::shared_ptr<arrow::Field>& joint, const arrow::Field& field, bool is_csv) const {
    if (joint->type()->Equals(*field.type())) return Status::OK();
    TypePtr type = StoredType(options_, field.name());
    if (type == nullptr || VectorTypeOf(*type)) type = JointType(joint->type(), field.type());
    // Plain lists take the precision that an earlier file declares for the vectors. That converts
    // them here, which must not get ahead of a write that drops bad vectors.
    const auto declared = VectorTypeOf(*joint->type());
    if (declared && declared->value_type == ValueType::kFloat32 && !VectorTypeOf(*field.type()) &&
        type && options_.on_bad_vectors == BadVectors::kError) {
      return Status::OK();
    }
    const bool lists = IsAnyList(*joint->type()) || IsAnyList(*field.type());
    if (type == nullptr && is_csv && all_csv_ && !lists) type = arrow::utf8();
    if (type == nullptr) {
      return InvalidInput("column '", field.name(), "' has type ", *field.type(), ", but ",
                          *joint->type(), " in the files before it; give a schema");
    }
    joint = joint->WithType(type);
    return Status::OK();
  }

  const ImportOptions& options_;
  arrow::FieldVector fields_;
  std::map<std::string, size_t> places_;
  int64_t most_in_a_file_ = 0;
  bool all_csv_ = true;
};

}  // namespace

Result<std::shared_ptr<arrow::Schema>> JointSchema(std::span<const SurveyedFile> files,
                                                   const ImportOptions& options) {
  arrow::FieldVector fields = files[0].survey.schema->fields();
  if (files.size() > 1) {
    SchemaJoiner joiner(options);
    for (const SurveyedFile& next : files) ARROW_RETURN_NOT_OK(next.file.Blame(joiner.Add(next)));
    fields = joiner.fields();
  }
  const bool has_csv =
      std::any_of(files.begin(), files.end(), [](const auto& f) { return f.survey.is_csv; });
  for (auto& field : fields) {
    if (has_csv && field->type()->id() == arrow::Type::NA) field = field->WithType(arrow::utf8());
  }
  return arrow::schema(std::move(fields), files[0].survey.schema->metadata());
}

}  // namespace pilum
