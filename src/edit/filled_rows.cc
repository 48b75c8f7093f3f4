#include "edit/filled_rows.h"

#include <arrow/array/array_base.h>
#include <arrow/array/concatenate.h>
#include <arrow/record_batch.h>
#include <arrow/table.h>

#include <algorithm>

#include "filter/arrow_functions.h"
#include "table/fragment_set.h"
#include "table/take.h"

namespace pilum {

Result<PairedRows> ReadPairs(const GivenRows& given, const Snapshot& latest,
                             std::span<const RowPair> pairs,
                             const std::vector<std::string>& stored_columns) {
  ARROW_ASSIGN_OR_RAISE(const auto fragments, latest.Fragments());
  const std::vector<const FragmentSet*> file_sets = fragments->WithGroups();
  const int64_t vector_bytes = VectorBytesOf(*given.columns());
  std::vector<int64_t> rows;
  std::vector<RowId> ids;
  for (int64_t bytes = 0; rows.size() < pairs.size() && bytes < kRewriteBytes;) {
    const RowPair pair = pairs[rows.size()];
    rows.push_back(pair.row);
    ids.push_back(pair.stored);
    int64_t row_bytes = given.BytesOf(pair.row);
    for (const FragmentSet* files : file_sets) {
      const size_t at = files->Find(pair.stored);
      if (at < files->size()) row_bytes += files->record(at).file.size / files->record(at).num_rows;
    }
    bytes += std::max(row_bytes, vector_bytes);
  }
  PairedRows read = {pairs.first(rows.size())};
  ARROW_ASSIGN_OR_RAISE(read.given, given.Take(rows));
  ARROW_ASSIGN_OR_RAISE(const auto stored, TakeRows(latest, ids, {.columns = stored_columns}));
  ARROW_ASSIGN_OR_RAISE(read.stored, stored->CombineChunksToBatch());
  return read;
}

Result<std::vector<int64_t>> FilledRows::Write(const Snapshot& latest,
                                               std::span<const RowPair> pairs) {
  std::vector<RowPair> missing;
  std::vector<int64_t> outdated;
  auto known = written_.begin();
  for (const RowPair& pair : pairs) {
    for (; known != written_.end() && known->first < pair; ++known) {
      outdated.push_back(known->second);
    }
    if (known != written_.end() && known->first == pair) {
      ++known;
    } else {
      missing.push_back(pair);
    }
  }
  for (; known != written_.end(); ++known) outdated.push_back(known->second);
  if (missing.empty()) return outdated;

  int64_t position = out_.count();
  ARROW_RETURN_NOT_OK(WriteNew(latest, missing));
  const auto earlier = std::ssize(written_);
  for (const RowPair& pair : missing) written_.emplace_back(pair, position++);
  std::inplace_merge(written_.begin(), written_.begin() + earlier, written_.end());
  return outdated;
}

Status FilledRows::WriteNew(const Snapshot& latest, std::span<const RowPair> pairs) {
  std::vector<std::string> needed;
  for (int column = 0; column < out_.schema()->num_fields(); ++column) {
    const arrow::Field& field = *out_.schema()->field(column);
    const auto lacks = [&](const RowPair& pair) { return given_.Lacks(pair.row, column); };
    if (std::ranges::any_of(pairs, lacks)) needed.push_back(field.name());
    if (field.nullable()) continue;
    const auto empty = std::ranges::find_if(
        pairs, [&](const RowPair& pair) { return pair.stored < 0 && lacks(pair); });
    if (empty == pairs.end()) continue;
    return InvalidInput("row ", first_row_ + empty->row, " has a new key but no value for column '",
                        field.name(), "', which cannot be null");
  }
  return out_.Write(*MakeBatchStream(out_.schema(), [&]() -> Result<BatchPtr> {
    if (pairs.empty()) return nullptr;
    ARROW_ASSIGN_OR_RAISE(const PairedRows rows, ReadPairs(given_, latest, pairs, needed));
    pairs = pairs.subspan(rows.pairs.size());
    return Fill(rows);
  }));
}

Result<BatchPtr> FilledRows::Fill(const PairedRows& rows) const {
  const int64_t count = std::ssize(rows.pairs);
  arrow::ArrayVector columns;
  for (int column = 0; column < out_.schema()->num_fields(); ++column) {
    const auto& field = out_.schema()->field(column);
    std::shared_ptr<arrow::Array>& values =
        columns.emplace_back(rows.given->GetColumnByName(field->name()));
    const auto lacks = [&](const RowPair& pair) { return given_.Lacks(pair.row, column); };
    const int64_t num_absent = std::ranges::count_if(rows.pairs, lacks);
    if (num_absent == 0) continue;
    ARROW_ASSIGN_OR_RAISE(const BatchPtr kept,
                          Widened(rows.stored, arrow::schema({field->WithNullable(true)})));
    if (num_absent == count) {
      values = kept->column(0);
      continue;
    }
    std::vector<int64_t> picks(count);  // among the given values, followed by the kept ones
    for (int64_t i = 0; i < count; ++i) picks[i] = lacks(rows.pairs[i]) ? count + i : i;
    ARROW_ASSIGN_OR_RAISE(const auto both, arrow::Concatenate({values, kept->column(0)}));
    ARROW_ASSIGN_OR_RAISE(values, TakeOrNull(*both, picks));
  }
  return arrow::RecordBatch::Make(out_.schema(), count, std::move(columns));
}

}  // namespace pilum
