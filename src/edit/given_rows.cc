#include "edit/given_rows.h"

#include <arrow/array/builder_primitive.h>
#include <arrow/record_batch.h>
#include <arrow/table.h>
#include <arrow/util/byte_size.h>

#include <algorithm>
#include <deque>

#include "filter/arrow_functions.h"
#include "ingest/conform.h"
#include "table/take.h"
#include "table/vector_types.h"

namespace pilum {
namespace {

// Given rows up to this size are written only once, and more of them twice.
constexpr int64_t kMaxHeldBytes = int64_t{64} << 20;
constexpr int64_t kHeldArrayOverheadBytes = 512;

}  // namespace

int64_t VectorBytesOf(const arrow::Schema& schema) {
  int64_t bytes = 0;
  for (const auto& field : schema.fields()) {
    if (const auto type = VectorTypeOf(*field->type())) bytes += type->vector_bytes();
  }
  return bytes;
}

GivenRows::GivenRows(const std::shared_ptr<Store>& store, SchemaPtr columns)
    : columns_(std::move(columns)),
      schema_(arrow::schema(arrow::FieldVector())),
      absent_(columns_->num_fields()),
      files_(store) {}

Result<std::unique_ptr<GivenRows>> GivenRows::Read(const std::shared_ptr<Store>& store,
                                                   const SchemaPtr& columns,
                                                   const UpsertStream& data) {
  auto given = std::make_unique<GivenRows>(store, columns);
  const auto next = [&]() -> Result<BatchPtr> {
    ARROW_ASSIGN_OR_RAISE(UpsertBatch batch, data());
    if (batch.rows != nullptr) given->Note(batch);
    return std::move(batch.rows);
  };
  std::deque<BatchPtr> held;
  for (int64_t bytes = 0; std::max(bytes, given->count_ * given->vector_bytes_) <= kMaxHeldBytes;) {
    ARROW_ASSIGN_OR_RAISE(const BatchPtr batch, next());
    if (batch == nullptr) {
      if (held.empty()) return given;
      for (BatchPtr& some : held) {
        ARROW_ASSIGN_OR_RAISE(some, Widened(some, given->schema_));
      }
      ARROW_ASSIGN_OR_RAISE(given->held_,
                            arrow::ConcatenateRecordBatches({held.begin(), held.end()}));
      return given;
    }
    bytes += kHeldArrayOverheadBytes * batch->num_columns() +
             given->batch_sizes_.back().second * batch->num_rows();
    held.push_back(batch);
  }
  const ReaderPtr all = MakeBatchStream(given->schema_, [&]() -> Result<BatchPtr> {
    ARROW_ASSIGN_OR_RAISE(const BatchPtr batch, held.empty() ? next() : held.front());
    if (!held.empty()) held.pop_front();
    return batch == nullptr ? batch : Widened(batch, given->schema_);
  });
  RowFiles files(store, given->schema_, given->files_, {});
  ARROW_RETURN_NOT_OK(files.Write(*all));
  ARROW_RETURN_NOT_OK(files.Widen(given->schema_));
  given->spilled_ = files.AsTable();
  return given;
}

void GivenRows::Note(const UpsertBatch& batch) {
  const arrow::RecordBatch& rows = *batch.rows;
  for (size_t column = 0; column < batch.absent.size(); ++column) {
    std::vector<bool>& absent = absent_[column];
    const std::vector<bool>& more = batch.absent[column];
    if (absent.empty() && more.empty()) continue;
    absent.resize(count_);
    absent.insert(absent.end(), more.begin(), more.end());
    absent.resize(count_ + rows.num_rows());
  }
  count_ += rows.num_rows();
  const int64_t bytes =
      arrow::util::ReferencedBufferSize(rows).ValueOr(arrow::util::TotalBufferSize(rows));
  batch_sizes_.emplace_back(count_, bytes / std::max<int64_t>(rows.num_rows(), 1) + 1);

  const auto is_known = [&](const std::shared_ptr<arrow::Field>& field) {
    const auto known = schema_->GetFieldByName(field->name());
    return known != nullptr && known->type()->Equals(field->type());
  };
  if (std::ranges::all_of(rows.schema()->fields(), is_known)) return;
  arrow::FieldVector all = columns_->fields();
  arrow::FieldVector given;
  for (auto& field : all) {
    const auto own = rows.schema()->GetFieldByName(field->name());
    if (own != nullptr) field = field->WithType(own->type());
    if (own != nullptr || schema_->GetFieldIndex(field->name()) >= 0) {
      given.push_back(field->WithNullable(true));
    }
  }
  columns_ = arrow::schema(std::move(all), columns_->metadata());
  schema_ = arrow::schema(std::move(given));
  vector_bytes_ = VectorBytesOf(*schema_);
}

bool GivenRows::LacksAny(int64_t row) const {
  for (int column = 0; column < std::ssize(absent_); ++column) {
    if (Lacks(row, column)) return true;
  }
  return false;
}

int64_t GivenRows::BytesOf(int64_t row) const {
  if (row < 0) return vector_bytes_ + 1;
  const auto batch =
      std::ranges::upper_bound(batch_sizes_, row, {}, &std::pair<int64_t, int64_t>::first);
  return std::max(batch->second, vector_bytes_);
}

Result<BatchPtr> GivenRows::Take(const std::vector<int64_t>& rows) const {
  if (spilled_ == nullptr) {
    arrow::ArrayVector columns(schema_->num_fields());
    for (int i = 0; i < std::ssize(columns); ++i) {
      ARROW_ASSIGN_OR_RAISE(columns[i], TakeOrNull(*held_->column(i), rows));
    }
    return arrow::RecordBatch::Make(schema_, std::ssize(rows), std::move(columns));
  }
  ARROW_ASSIGN_OR_RAISE(const auto table, TakeRows(*spilled_, rows, {}));
  return table->CombineChunksToBatch();
}

ReaderPtr GivenRows::Replay() const {
  return MakeBatchStream(schema_, [this, next = int64_t{0}]() mutable -> Result<BatchPtr> {
    std::vector<int64_t> rows;
    for (int64_t bytes = 0; next < count_ && bytes < kRewriteBytes; ++next) {
      rows.push_back(next);
      bytes += BytesOf(next);
    }
    if (rows.empty()) return nullptr;
    ARROW_ASSIGN_OR_RAISE(BatchPtr batch, Take(rows));
    for (const auto& field : schema_->fields()) {
      const int column = columns_->GetFieldIndex(field->name());
      if (absent_[column].empty()) continue;
      arrow::BooleanBuilder marks;
      for (const int64_t row : rows) ARROW_RETURN_NOT_OK(marks.Append(Lacks(row, column)));
      ARROW_ASSIGN_OR_RAISE(const auto array, marks.Finish());
      ARROW_ASSIGN_OR_RAISE(batch, batch->AddColumn(batch->num_columns(),
                                                    Concat(kAbsentPrefix, field->name()), array));
    }
    return batch;
  });
}

}  // namespace pilum
