#include "table/partial_rows.h"

#include <arrow/array/array_primitive.h>
#include <arrow/array/concatenate.h>
#include <arrow/array/util.h>
#include <arrow/compute/api_vector.h>
#include <arrow/record_batch.h>
#include <arrow/table.h>
#include <arrow/util/byte_size.h>
#include <arrow/util/iterator.h>

#include <algorithm>
#include <utility>

#include "table/fragment_set.h"
#include "table/fragment_writer.h"
#include "table/scan.h"
#include "table/take.h"
#include "table/vector_types.h"

namespace pilum {
namespace {

// Given rows up to this size are written only once, and those beyond it twice.
constexpr int64_t kMaxHeldBytes = int64_t{64} << 20;
constexpr int64_t kHeldArrayOverheadBytes = 512;
// About how much of the stored rows is read at a time.
constexpr int64_t kFillBytes = int64_t{16} << 20;

// A table with the given columns of `table`, whose rows are those of uncommitted fragments and
// count from 0. Any of their values may be null.
SnapshotPtr ScratchTable(const Snapshot& table, const std::vector<bool>& columns,
                         std::vector<FragmentRecord> fragments) {
  Manifest manifest{.version = table.version()};
  arrow::FieldVector fields;
  for (int i = 0; i < table.schema()->num_fields(); ++i) {
    if (!columns[i]) continue;
    fields.push_back(table.schema()->field(i)->WithNullable(true));
    manifest.field_ids.push_back(table.manifest().field_ids[i]);
  }
  manifest.schema = arrow::schema(std::move(fields));
  for (FragmentRecord& fragment : fragments) {
    fragment.id = manifest.next_fragment_id++;
    fragment.first_row_id = manifest.next_row_id;
    fragment.end_row_id = manifest.next_row_id += fragment.num_rows;
  }
  manifest.recent_fragments = std::move(fragments);
  return std::make_shared<Snapshot>(table.store(), std::move(manifest), nullptr);
}

Result<std::vector<FragmentRecord>> WriteBatches(
    const Snapshot& table, const std::function<Result<std::shared_ptr<arrow::RecordBatch>>()>& next,
    int64_t max_rows_per_file, NewFiles& files) {
  ARROW_ASSIGN_OR_RAISE(const auto reader, arrow::RecordBatchReader::MakeFromIterator(
                                               arrow::MakeFunctionIterator(next), table.schema()));
  return WriteFragments(table, *reader, {.max_rows_per_file = max_rows_per_file}, files);
}

// How many of the first rows to fill in at once: at least one.
int64_t RowsToFillAtOnce(const arrow::Schema& schema, const FragmentSet& fragments,
                         std::span<const RowId> sources) {
  int64_t new_row_bytes = 1;  // a null vector is as large as any other
  for (const auto& field : schema.fields()) {
    if (const auto type = VectorTypeOf(*field->type())) new_row_bytes += type->vector_bytes();
  }
  int64_t count = 0;
  for (int64_t bytes = 0; count < std::ssize(sources) && bytes < kFillBytes; ++count) {
    const size_t at = sources[count] < 0 ? fragments.size() : fragments.Find(sources[count]);
    bytes += at == fragments.size()
                 ? new_row_bytes
                 : fragments.record(at).file.size / fragments.record(at).num_rows;
  }
  return count;
}

}  // namespace

bool UpsertBatch::is_whole() const {
  return std::ranges::all_of(absent, [](const auto& column) { return column.empty(); });
}

PartialRows::PartialRows(const Snapshot& table, int64_t max_rows_per_file, NewFiles& files)
    : table_(table),
      max_rows_per_file_(max_rows_per_file),
      files_(files),
      absent_(table.schema()->num_fields()),
      given_(absent_.size()),
      spill_files_(table.store()) {}

Status PartialRows::Add(const UpsertBatch& batch) {
  const arrow::RecordBatch& rows = *batch.rows;
  if (rows.num_rows() == 0) return Status::OK();
  for (size_t column = 0; column < absent_.size(); ++column) {
    std::vector<bool>& absent = absent_[column];
    const std::vector<bool>& more = batch.absent[column];
    if (absent.empty() && more.empty()) continue;
    absent.resize(count_);
    absent.insert(absent.end(), more.begin(), more.end());
    absent.resize(count_ + rows.num_rows());
  }
  for (const auto& field : rows.schema()->fields()) {
    given_[table_.schema()->GetFieldIndex(field->name())] = true;
  }
  count_ += rows.num_rows();
  held_.push_back(batch.rows);
  held_bytes_ +=
      kHeldArrayOverheadBytes * rows.num_columns() +
      arrow::util::ReferencedBufferSize(rows).ValueOr(arrow::util::TotalBufferSize(rows));
  return held_bytes_ > kMaxHeldBytes ? Spill() : Status::OK();
}

Status PartialRows::Spill() {
  const SnapshotPtr scratch = ScratchTable(table_, given_, {});
  size_t next = 0;
  const auto widened = [&]() -> Result<Batch> {
    if (next == held_.size()) return nullptr;
    const Batch batch = std::move(held_[next++]);
    arrow::ArrayVector columns;
    for (const auto& field : scratch->schema()->fields()) {
      if (columns.emplace_back(batch->GetColumnByName(field->name()))) continue;
      ARROW_ASSIGN_OR_RAISE(columns.back(),
                            arrow::MakeArrayOfNull(field->type(), batch->num_rows()));
    }
    return arrow::RecordBatch::Make(scratch->schema(), batch->num_rows(), std::move(columns));
  };
  ARROW_ASSIGN_OR_RAISE(const auto fragments,
                        WriteBatches(*scratch, widened, count_, spill_files_));
  spilled_.insert(spilled_.end(), fragments.begin(), fragments.end());
  spilled_rows_ = count_;
  held_.clear();
  held_bytes_ = 0;
  return Status::OK();
}

Result<PartialRows::Batches> PartialRows::ReadGiven(const std::vector<FragmentRecord>& fragments,
                                                    const RowSet& rows) const {
  ARROW_ASSIGN_OR_RAISE(const auto reader,
                        ScanRows(*ScratchTable(table_, given_, fragments), rows, {}));
  return [reader] { return reader->Next(); };
}

bool PartialRows::LacksAny(int64_t row) const {
  for (size_t column = 0; column < absent_.size(); ++column) {
    if (Lacks(row, column)) return true;
  }
  return false;
}

Status PartialRows::CheckNewRow(int64_t row, int64_t first) const {
  for (int column = 0; column < table_.schema()->num_fields(); ++column) {
    const arrow::Field& field = *table_.schema()->field(column);
    if (field.nullable() || !Lacks(row, column)) continue;
    return InvalidInput("row ", first + row, " has a new key but no value for column '",
                        field.name(), "', which cannot be null");
  }
  return Status::OK();
}

Status PartialRows::FillFrom(const Snapshot& latest, std::span<const RowId> sources,
                             int64_t first) {
  const bool is_first_fill = filled_.empty();
  std::vector<int64_t> rows;  // those to write
  std::vector<RowId> row_sources;
  for (int64_t row = 0; row < count_; ++row) {
    const RowId source = LacksAny(row) ? sources[first + row] : -1;
    if (!is_first_fill && source == sources_[row]) continue;
    if (source < 0) ARROW_RETURN_NOT_OK(CheckNewRow(row, first));
    rows.push_back(row);
    row_sources.push_back(source);
  }
  if (rows.empty()) return Status::OK();

  // A row's first copy has its given values too, so what was held is needed only once.
  ARROW_ASSIGN_OR_RAISE(const Batches written,
                        is_first_fill ? ReadGiven(spilled_, RowSet::Range(0, spilled_rows_))
                                      : ReadGiven(filled_, RowSet::FromSorted(rows)));
  size_t next_held = 0;
  const auto given = [&]() -> Result<Batch> {
    ARROW_ASSIGN_OR_RAISE(Batch batch, written());
    return batch || next_held == held_.size() ? batch : held_[next_held++];
  };
  ARROW_RETURN_NOT_OK(WriteFilled(latest, given, rows, row_sources));
  held_.clear();

  sources_.resize(count_);
  positions_.resize(count_);
  for (size_t i = 0; i < rows.size(); ++i) {
    if (!is_first_fill) outdated_.push_back(positions_[rows[i]]);
    sources_[rows[i]] = row_sources[i];
    positions_[rows[i]] = filled_rows_++;
  }
  return Status::OK();
}

// If it fails, it leaves nothing behind and can be tried again.
Status PartialRows::WriteFilled(const Snapshot& latest, const Batches& given,
                                std::span<const int64_t> rows, std::span<const RowId> sources) {
  ARROW_ASSIGN_OR_RAISE(const auto stored, latest.Fragments());
  Batch rest;
  const auto filled = [&]() -> Result<Batch> {
    if (rows.empty()) return nullptr;
    if (rest == nullptr || rest->num_rows() == 0) {
      ARROW_ASSIGN_OR_RAISE(rest, given());
    }
    const int64_t count =
        RowsToFillAtOnce(*table_.schema(), *stored, sources.first(rest->num_rows()));
    Result<Batch> batch =
        Fill(latest, *rest->Slice(0, count), rows.first(count), sources.first(count));
    rest = rest->Slice(count);
    rows = rows.subspan(count);
    sources = sources.subspan(count);
    return batch;
  };
  NewFiles files(table_.store());
  ARROW_ASSIGN_OR_RAISE(const auto fragments,
                        WriteBatches(table_, filled, max_rows_per_file_, files));
  files.Settle(Status::OK());
  for (const FragmentRecord& fragment : fragments) {
    files_.Add(fragment.file);
    filled_.push_back(fragment);
  }
  return Status::OK();
}

Result<PartialRows::Batch> PartialRows::Fill(const Snapshot& latest,
                                             const arrow::RecordBatch& given,
                                             std::span<const int64_t> rows,
                                             std::span<const RowId> sources) const {
  const std::shared_ptr<arrow::Schema>& schema = table_.schema();
  const int64_t count = given.num_rows();
  std::vector<int64_t> num_absent(absent_.size());
  std::vector<std::string> needed;
  for (int column = 0; column < schema->num_fields(); ++column) {
    num_absent[column] =
        std::ranges::count_if(rows, [&](int64_t row) { return Lacks(row, column); });
    if (num_absent[column] > 0) needed.push_back(schema->field(column)->name());
  }
  ARROW_ASSIGN_OR_RAISE(const auto stored, TakeRows(latest, sources, {.columns = needed}));

  arrow::ArrayVector columns;
  for (int column = 0; column < schema->num_fields(); ++column) {
    const std::string& name = schema->field(column)->name();
    std::shared_ptr<arrow::Array>& values = columns.emplace_back(given.GetColumnByName(name));
    if (num_absent[column] == 0) continue;
    const std::shared_ptr<arrow::Array> kept = stored->GetColumnByName(name)->chunk(0);
    if (num_absent[column] == count) {
      values = kept;
      continue;
    }
    std::vector<int64_t> picks(count);  // among the given values, followed by the kept ones
    for (int64_t i = 0; i < count; ++i) picks[i] = Lacks(rows[i], column) ? count + i : i;
    ARROW_ASSIGN_OR_RAISE(const auto both, arrow::Concatenate({values, kept}));
    ARROW_ASSIGN_OR_RAISE(
        values, arrow::compute::Take(*both, arrow::Int64Array(count, arrow::Buffer::Wrap(picks))));
  }
  return arrow::RecordBatch::Make(schema, count, std::move(columns));
}

RowSet PartialRows::OutdatedRows(RowId first) const {
  std::vector<RowId> ids;
  ids.reserve(outdated_.size());
  for (const int64_t position : outdated_) ids.push_back(first + position);
  return RowSet::FromUnsorted(std::move(ids));
}

}  // namespace pilum
