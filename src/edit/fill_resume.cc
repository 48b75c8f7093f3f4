#include "edit/fill_resume.h"

#include <arrow/array/array_nested.h>
#include <arrow/compare.h>
#include <arrow/compute/cast.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>
#include <arrow/type_traits.h>

#include <algorithm>
#include <map>
#include <utility>

#include "edit/add_columns.h"
#include "ingest/widen.h"

namespace pilum {
namespace {

constexpr int64_t kMostTrialRows = 16;
constexpr int64_t kFinishedRowsPerTrialRow = 64;
// One model gives a slightly other vector in another batch or on other hardware: by about a
// thousandth in half precision. Two models differ by far more. A lone float may be a time or a
// price, in which every digit counts.
constexpr double kSameVectorTolerance = 0.01;
constexpr double kSameFloatTolerance = 1e-12;

// Whether two arrays of one type are equal. Floats need only be near, as a whole.
Result<bool> AreAlike(const ArrayPtr& a, const ArrayPtr& b, double tolerance) {
  if (a->Equals(b, arrow::EqualOptions().nans_equal(true))) return true;
  if (a->length() != b->length() || a->null_count() != b->null_count()) return false;
  if (a->type_id() == arrow::Type::FIXED_SIZE_LIST) {
    ARROW_ASSIGN_OR_RAISE(const auto x,
                          static_cast<const arrow::FixedSizeListArray&>(*a).Flatten());
    ARROW_ASSIGN_OR_RAISE(const auto y,
                          static_cast<const arrow::FixedSizeListArray&>(*b).Flatten());
    return AreAlike(x, y, kSameVectorTolerance);
  }
  if (a->type_id() == arrow::Type::LIST) {
    ARROW_ASSIGN_OR_RAISE(const auto x, static_cast<const arrow::ListArray&>(*a).Flatten());
    ARROW_ASSIGN_OR_RAISE(const auto y, static_cast<const arrow::ListArray&>(*b).Flatten());
    return AreAlike(x, y, tolerance);
  }
  if (!arrow::is_floating(a->type_id()) || a->null_count() > 0) return false;
  ARROW_ASSIGN_OR_RAISE(const ArrayPtr x, arrow::compute::Cast(*a, arrow::float64()));
  ARROW_ASSIGN_OR_RAISE(const ArrayPtr y, arrow::compute::Cast(*b, arrow::float64()));
  double size = 0;
  double difference = 0;
  for (int64_t i = 0; i < x->length(); ++i) {
    const double value = x->data()->GetValues<double>(1)[i];
    const double error = value - y->data()->GetValues<double>(1)[i];
    size += value * value;
    difference += error * error;
  }
  return difference <= tolerance * tolerance * size;
}

Result<BatchPtr> AsOneBatch(const ReaderPtr& data) {
  ARROW_ASSIGN_OR_RAISE(const arrow::RecordBatchVector batches, data->ToRecordBatches());
  for (const BatchPtr& batch : batches) {
    if (!batch->schema()->Equals(*data->schema())) return InvalidInput("the types differ");
  }
  return arrow::ConcatenateRecordBatches(batches);
}

// InvalidInput unless a run that began with `result` could have come to the same `schema`.
Result<BatchPtr> AsResultOfRun(const ReaderPtr& result, const SchemaPtr& schema, bool declared,
                               int64_t count) {
  ARROW_ASSIGN_OR_RAISE(
      const ReaderPtr conformed,
      ConformNewColumns(result, declared ? schema : nullptr, declared, count, ""));
  ARROW_ASSIGN_OR_RAISE(const BatchPtr batch, AsOneBatch(conformed));
  if (batch->schema()->field_names() != schema->field_names()) return InvalidInput("other names");
  for (int i = 0; i < schema->num_fields(); ++i) {
    // A few rows cannot tell what the types of dicts and nulls widen to.
    const arrow::DataType& type = *batch->schema()->field(i)->type();
    if (!type.Equals(schema->field(i)->type()) && !HasStruct(type) && !IsUntyped(type)) {
      return InvalidInput("other types");
    }
  }
  return Widened(batch, schema);
}

// `pieces` ascend, and `schema` is the widest of theirs.
Result<bool> AgreesWithFunction(const Snapshot& table, const std::vector<FillPiece>& pieces,
                                const SchemaPtr& schema, bool declared, const FillTrial& trial) {
  ARROW_ASSIGN_OR_RAISE(const RowSet live, table.LiveRows());
  int64_t total = 0;
  for (const FillPiece& piece : pieces) total += CountIn(piece.record, live);
  if (total == 0) return false;
  const int64_t count = std::clamp<int64_t>(total / kFinishedRowsPerTrialRow, 1, kMostTrialRows);
  std::vector<RowId> ids;
  std::vector<const FillPiece*> holders;
  int64_t before = 0;  // live rows in earlier pieces
  for (const FillPiece& piece : pieces) {
    const int64_t own = CountIn(piece.record, live);
    for (int64_t rank = 0;
         (rank = (2 * std::ssize(ids) + 1) * total / (2 * count)) < before + own;) {
      ids.push_back(live.Select(live.Rank(piece.record.first_row_id) + rank - before));
      if (holders.empty() || holders.back() != &piece) holders.push_back(&piece);
    }
    before += own;
  }
  const RowSet rows = RowSet::FromSorted(ids);
  ARROW_ASSIGN_OR_RAISE(const BatchPtr kept,
                        AsOneBatch(ScanPieces(table.store(), holders, rows, schema)));
  ARROW_ASSIGN_OR_RAISE(const ReaderPtr result, trial(rows));
  const Result<BatchPtr> fresh = AsResultOfRun(result, schema, declared, count);
  if (KindOf(fresh.status()) == ErrorKind::kInvalidInput) return false;
  ARROW_RETURN_NOT_OK(fresh);
  for (int column = 0; column < kept->num_columns(); ++column) {
    for (int64_t row = 0; row < count; ++row) {
      ARROW_ASSIGN_OR_RAISE(const bool alike,
                            AreAlike(kept->column(column)->Slice(row, 1),
                                     (*fresh)->column(column)->Slice(row, 1), kSameFloatTolerance));
      if (!alike) return false;
    }
  }
  return true;
}

}  // namespace

Result<std::vector<FillPiece>> PiecesToResume(const Snapshot& table,
                                              const std::vector<FillPiece>& left,
                                              const SchemaPtr& declared, const FillTrial& trial) {
  std::map<std::string, std::vector<FillPiece>> runs;
  for (const FillPiece& piece : left) {
    std::vector<FillPiece>& run = runs[piece.run];
    if (run.empty() || run.back().record.end_row_id <= piece.record.first_row_id) {
      run.push_back(piece);
    }
  }
  for (auto& [name, pieces] : runs) {
    const SchemaPtr schema = WidestPiece(pieces).schema;
    if (declared != nullptr && !declared->Equals(*schema)) continue;
    if (!CheckNewNames(table, *schema).ok()) continue;
    const Result<bool> agrees =
        AgreesWithFunction(table, pieces, schema, declared != nullptr, trial);
    if (KindOf(agrees.status()) == ErrorKind::kNotFound) continue;  // that run has just ended
    ARROW_RETURN_NOT_OK(agrees);
    if (*agrees) return std::move(pieces);
  }
  return std::vector<FillPiece>();
}

}  // namespace pilum
