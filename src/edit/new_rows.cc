#include "edit/new_rows.h"

#include <arrow/record_batch.h>
#include <arrow/type.h>

#include <algorithm>
#include <utility>

#include "base/log.h"
#include "ingest/stored_types.h"
#include "table/columns.h"
#include "table/fragment_lists.h"
#include "table/grown_types.h"
#include "table/scan.h"

namespace pilum {
namespace {

// Each takes another change of the columns, and a struct can widen a few dozen times.
constexpr int kMaxRestarts = 100;

std::vector<int32_t> FieldIdsWhenWidened(const Manifest& base, const arrow::Schema& schema) {
  std::vector<int32_t> ids = base.field_ids;
  auto next = static_cast<int32_t>(base.next_field_id);
  for (int i = 0; i < schema.num_fields(); ++i) {
    const arrow::DataType& narrow = *base.schema->field(i)->type();
    const arrow::DataType& wide = *schema.field(i)->type();
    // A column of nulls needs no feature of the format: files that lack the new id read the same.
    const bool keeps_id = narrow.id() == arrow::Type::NA ? wide.id() == arrow::Type::NA
                                                         : GrowsInto(narrow, wide, true);
    if (!keeps_id) ids[i] = next++;
  }
  return ids;
}

}  // namespace

Result<Written> CommitOrRestart(const SnapshotPtr& base, CommitPlan plan) {
  Written written;
  const auto must_restart = [&](const Manifest& latest) {
    return !HaveSameColumns(base->manifest(), latest) ||
           base->manifest().erasures != latest.erasures;
  };
  plan.change = [&, change = std::move(plan.change)](Attempt& attempt) -> Result<bool> {
    ARROW_RETURN_NOT_OK(CheckSameEpoch(*base, attempt.latest));
    written.must_restart = must_restart(attempt.latest.manifest());
    return written.must_restart ? false : change(attempt);
  };
  if (plan.queueing) {
    auto& catch_up = plan.queueing->catch_up;
    catch_up = [&, own = std::move(catch_up)](const Snapshot& latest) -> Result<bool> {
      ARROW_RETURN_NOT_OK(CheckSameEpoch(*base, latest));
      return must_restart(latest.manifest()) ? false : own(latest);
    };
  }
  ARROW_ASSIGN_OR_RAISE(written.snapshot, Commit(base, plan));
  return written;
}

Result<Written> Restarting(const SnapshotPtr& base,
                           const std::function<Result<Written>(const SnapshotPtr& base)>& write) {
  const auto conflict = [&](const auto&... why) {
    return CommitConflict("another writer changed the columns of '", base->store()->uri(),
                          "', or erased rows, during this write: ", why...);
  };
  ARROW_ASSIGN_OR_RAISE(Written written, write(base));
  for (int restart = 0; written.must_restart; ++restart) {
    if (restart == kMaxRestarts) return conflict("it did so ", kMaxRestarts, " times");
    Log(LogTopic::kCommit, LogLevel::kInfo, "restarting a write to ", Quoted{base->store()->uri()},
        " on version ", written.snapshot->version(),
        ": another writer changed the columns or erased rows");
    const Result<Written> again = write(written.snapshot);
    const ErrorKind kind = KindOf(again.status());
    if (kind == ErrorKind::kInvalidInput || kind == ErrorKind::kNotFound) {
      return conflict(again.status().message());
    }
    ARROW_ASSIGN_OR_RAISE(written, again);
  }
  return written;
}

Status CheckSameVectorColumn(const Snapshot& seen, const Snapshot& latest,
                             const std::string& name) {
  const std::shared_ptr<arrow::Field> field = seen.schema()->GetFieldByName(name);
  if (field == nullptr || !VectorTypeOf(*field->type())) return Status::OK();
  const int32_t id = *seen.FieldId(name);
  if (latest.FieldId(name).ValueOr(id) == id) return Status::OK();
  return CommitConflict("the vector column '", name, "' was replaced or converted after version ",
                        seen.version(), ": check out the latest version (", latest.version(),
                        "), and make sure that the write still fits it");
}

ReaderPtr CheckSameVectorColumns(const ReaderPtr& data, const SnapshotPtr& seen,
                                 const SnapshotPtr& latest) {
  if (data == nullptr || seen->manifest().field_ids == latest->manifest().field_ids) return data;
  return MapBatches(data, data->schema(), [=](const BatchPtr& batch) -> Result<BatchPtr> {
    for (const auto& field : batch->schema()->fields()) {
      ARROW_RETURN_NOT_OK(CheckSameVectorColumn(*seen, *latest, field->name()));
    }
    return batch;
  });
}

NewRows::NewRows(SnapshotPtr base, int64_t max_rows_per_file)
    : base_(std::move(base)),
      files_(base_->store()),
      rows_(base_->store(), base_->schema(), files_,
            {max_rows_per_file, [table = base_](const arrow::Schema& schema) {
               return FieldIdsWhenWidened(table->manifest(), schema);
             }}) {}

bool NewRows::IsWider() const { return !rows_.schema()->Equals(*base_->schema()); }

CommitPlan NewRows::Plan(std::string operation, std::function<Result<bool>(Attempt&)> change,
                         std::function<Status(const Snapshot&)> catch_up,
                         decltype(Queueing::is_affected_by) is_affected_by) {
  const auto is_quick = [this,
                         catch_up = std::move(catch_up)](const Snapshot& latest) -> Result<bool> {
    if (catch_up) ARROW_RETURN_NOT_OK(catch_up(latest));
    return !IsWider();
  };
  return {.operation = std::move(operation),
          .change = std::move(change),
          .files = &files_,
          .is_slow = [this] { return IsWider() || rows_.count() >= kRowsOfSlowWrite; },
          .queueing = Queueing{is_quick, std::move(is_affected_by)}};
}

Status NewRows::AppendTo(Attempt& attempt) {
  ARROW_RETURN_NOT_OK(WidenColumns(attempt));
  return AppendFragments(attempt, rows_.records());
}

Status NewRows::WidenColumns(Attempt& attempt) {
  if (!IsWider()) return Status::OK();
  const std::vector<int32_t> ids = FieldIdsWhenWidened(base_->manifest(), *rows_.schema());
  std::vector<TableColumn> columns = ColumnsOf(attempt.next);
  for (int i = 0; i < std::ssize(columns); ++i) {
    TableColumn& column = columns[i];
    const TypePtr narrow = column.field->type();
    column.field = column.field->WithType(rows_.schema()->field(i)->type());
    if (narrow->Equals(column.field->type())) continue;
    if (std::exchange(column.id, ids[i]) == ids[i]) {
      std::vector<int32_t>& grown = attempt.next.grown_field_ids;
      if (std::ranges::count(grown, column.id) == 0) grown.push_back(column.id);
      continue;
    }
    if (narrow->id() == arrow::Type::NA) continue;
    ARROW_ASSIGN_OR_RAISE(const ColumnFiles converted,
                          ConversionTo(column.field).CoverRowsOf(attempt.latest));
    ARROW_RETURN_NOT_OK(AddColumnGroup(attempt, {column.id}, converted.records));
  }
  SetColumns(attempt.next, columns);
  return Status::OK();
}

ColumnValues& NewRows::ConversionTo(const std::shared_ptr<arrow::Field>& field) {
  const SchemaPtr schema = arrow::schema({field});
  std::unique_ptr<ColumnValues>& values = conversions_[field->name()];
  if (values != nullptr && values->files().schema()->Equals(*schema)) return *values;
  if (values != nullptr) values->files().Discard();
  const auto convert = [schema](const Snapshot& latest, const RowSet& rows) -> Result<ReaderPtr> {
    ARROW_ASSIGN_OR_RAISE(const ReaderPtr stored,
                          ScanRows(latest, rows, {.columns = schema->field_names()}));
    return MapBatches(stored, schema, [schema](const BatchPtr& batch) -> Result<BatchPtr> {
      Result<BatchPtr> wide = Widened(batch, schema);
      if (KindOf(wide.status()) != ErrorKind::kInvalidInput) return wide;
      return InvalidInput("the new rows need a wider type, which cannot hold a stored row: ",
                          wide.status().message());
    });
  };
  values = std::make_unique<ColumnValues>(base_->store(), schema, files_, convert);
  return *values;
}

Result<ReaderPtr> NewRows::Scan(int64_t count) const {
  return ScanRows(*rows_.AsTable(), RowSet::Range(0, count), {});
}

}  // namespace pilum
