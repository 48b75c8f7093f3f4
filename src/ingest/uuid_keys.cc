#include "ingest/uuid_keys.h"

#include <arrow/array/builder_binary.h>
#include <arrow/record_batch.h>
#include <arrow/table.h>

#include <cstddef>
#include <optional>
#include <string_view>
#include <utility>

#include "base/status.h"
#include "filter/extension_types.h"
#include "filter/keys.h"
#include "ingest/batch_stream.h"
#include "ingest/convert_values.h"
#include "ingest/stored_types.h"
#include "scalar/key_lookup.h"

namespace pilum {
namespace {

constexpr int64_t kSpellingsPerLookup = int64_t{1} << 20;

// Collects the other spellings of one column's keys, and looks them up.
class OtherSpellings {
 public:
  OtherSpellings(SnapshotPtr table, std::shared_ptr<arrow::Field> column)
      : table_(std::move(table)),
        column_(std::move(column)),
        kind_(KeyTypeOf(*column_->type())->kind) {}

  Status Add(const arrow::RecordBatch& batch) {
    const ArrayPtr given = batch.GetColumnByName(column_->name());
    if (given == nullptr) return Status::OK();
    const TypePtr given_type = Unwrap(given->type());
    if (const auto type = KeyTypeOf(*given_type); type && type->kind == kind_) return Status::OK();
    ARROW_RETURN_NOT_OK(given->Validate());
    const Result<ArrayPtr> stored = ConvertValues(given, *column_, 0);
    if (!stored.ok()) return Status::OK();  // the write refuses it, and knows the row
    const Keys keys(*(*stored)->data());
    for (size_t i = 0; i < keys.size(); ++i) {
      if (keys.is_valid(i)) ARROW_RETURN_NOT_OK(AddKey(keys.views()[i]));
    }
    return Status::OK();
  }

  Status LookUp() {
    if (spellings_.length() == 0) return Status::OK();
    ARROW_ASSIGN_OR_RAISE(ArrayPtr spellings, spellings_.Finish());
    ARROW_ASSIGN_OR_RAISE(spellings, ConvertValues(spellings, *column_, 0));
    const auto keys = arrow::Table::Make(arrow::schema({column_}), {spellings});
    ARROW_ASSIGN_OR_RAISE(const RowSet rows, FindRowsWithAnyKey(*table_, keys));
    if (rows.empty()) return Status::OK();
    return InvalidInput(
        "column '", column_->name(),
        "' holds the UUID of a key in another spelling; give the keys as they are stored");
  }

 private:
  Status AddKey(std::string_view key) {
    const std::optional<std::string> uuid =
        key.size() == kUuidBytes ? std::string(key) : ParseUuid(key);
    if (!uuid) return Status::OK();
    for (const std::string& spelling : UuidSpellings(*uuid)) {
      if (spelling == key || (kind_ == KeyType::Kind::kText && spelling == *uuid)) continue;
      ARROW_RETURN_NOT_OK(spellings_.Append(spelling));
    }
    return spellings_.length() < kSpellingsPerLookup ? Status::OK() : LookUp();
  }

  SnapshotPtr table_;
  std::shared_ptr<arrow::Field> column_;
  KeyType::Kind kind_;
  arrow::BinaryBuilder spellings_;
};

}  // namespace

ReaderPtr CheckUuidKeys(ReaderPtr data, const SnapshotPtr& table,
                        const std::vector<std::string>& on) {
  for (const std::string& name : on) {
    const auto column = table->schema()->GetFieldByName(name);
    if (!data || !column || !arrow::is_base_binary_like(column->type()->id())) continue;
    const auto others = std::make_shared<OtherSpellings>(table, column);
    data = MakeBatchStream(data->schema(), [data, others]() -> Result<BatchPtr> {
      ARROW_ASSIGN_OR_RAISE(BatchPtr batch, data->Next());
      ARROW_RETURN_NOT_OK(batch ? others->Add(*batch) : others->LookUp());
      return batch;
    });
  }
  return data;
}

}  // namespace pilum
