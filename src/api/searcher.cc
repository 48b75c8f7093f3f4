#include "pilum/searcher.h"

#include <arrow/array/array_primitive.h>
#include <arrow/buffer.h>
#include <arrow/table.h>

#include "search/plan.h"
#include "table/computed_columns.h"
#include "table/take.h"

namespace pilum {
namespace {

constexpr char kDistanceColumn[] = "_distance";
constexpr char kQueryIndexColumn[] = "query_index";

template <typename ArrayType, typename T>
std::shared_ptr<arrow::ChunkedArray> MakeColumn(std::vector<T> values) {
  const int64_t length = std::ssize(values);
  return std::make_shared<arrow::ChunkedArray>(
      std::make_shared<ArrayType>(length, arrow::Buffer::FromVector(std::move(values))));
}

// Moves the result's own columns out of the list of those to read.
Projection StoredColumns(Projection projection, bool& with_row_id) {
  with_row_id = std::exchange(projection.with_row_id, false);
  if (projection.columns) {
    std::erase(*projection.columns, kDistanceColumn);
    with_row_id = std::erase(*projection.columns, kRowIdColumn) > 0 || with_row_id;
  }
  return projection;
}

// The projected columns of the rows that were found. SQL may read their distances.
Result<std::shared_ptr<arrow::Table>> ReadFoundRows(const Snapshot& snapshot,
                                                    std::span<const RowId> rows,
                                                    const std::vector<float>& distances,
                                                    const Projection& projection) {
  if (!ComputedColumns::AreNeeded(snapshot, projection))
    return TakeRows(snapshot, rows, projection);
  const auto distance = arrow::field(kDistanceColumn, arrow::float32(), false);
  ARROW_ASSIGN_OR_RAISE(const auto columns,
                        ComputedColumns::Make(snapshot, projection, {distance}));
  ARROW_ASSIGN_OR_RAISE(auto stored, TakeRows(snapshot, rows, columns.stored()));
  ARROW_ASSIGN_OR_RAISE(stored,
                        stored->AddColumn(0, distance, MakeColumn<arrow::FloatArray>(distances)));
  return columns.Compute(*stored);
}

}  // namespace

Result<SearchWork> Searcher::Search(const Queries& queries, std::span<float> distances,
                                    std::span<int64_t> row_ids) const {
  struct Output {
    size_t k;
    std::span<float> distances;
    std::span<int64_t> row_ids;
  };
  const Output out = {static_cast<size_t>(k()), distances, row_ids};
  if (distances.size() != row_ids.size() || distances.size() % out.k != 0 ||
      static_cast<int64_t>(distances.size() / out.k) != queries.count) {
    return InvalidInput("distances and row_ids must each hold k values for every query");
  }
  return plan_->Run(queries, [&out](int64_t number, std::span<const Hit> hits) {
    for (size_t i = 0; i < out.k; ++i) {
      out.distances[number * out.k + i] = i < hits.size() ? hits[i].distance : INFINITY;
      out.row_ids[number * out.k + i] = i < hits.size() ? hits[i].row : -1;
    }
  });
}

Result<std::shared_ptr<arrow::Table>> Searcher::SearchTable(const Queries& queries,
                                                            const Projection& projection,
                                                            bool with_query_index) const {
  std::vector<std::vector<Hit>> answers(
      std::clamp<int64_t>(queries.count, 0, std::ssize(queries.values)));
  ARROW_RETURN_NOT_OK(plan_->Run(queries, [&](int64_t number, std::span<const Hit> hits) {
    answers[number].assign(hits.begin(), hits.end());
  }));
  std::vector<int32_t> numbers;
  std::vector<float> distances;
  std::vector<RowId> rows;
  for (size_t number = 0; number < answers.size(); ++number) {
    for (const Hit& hit : answers[number]) {
      numbers.push_back(static_cast<int32_t>(number));
      distances.push_back(hit.distance);
      rows.push_back(hit.row);
    }
  }

  bool with_row_id = false;
  ARROW_ASSIGN_OR_RAISE(const auto stored, ReadFoundRows(plan_->snapshot(), rows, distances,
                                                         StoredColumns(projection, with_row_id)));
  arrow::FieldVector fields = stored->schema()->fields();
  arrow::ChunkedArrayVector columns = stored->columns();
  if (with_query_index) {
    if (stored->schema()->GetFieldIndex(kQueryIndexColumn) >= 0) {
      return InvalidInput("a batch's result has its own column '", kQueryIndexColumn,
                          "'; leave the dataset's out of columns");
    }
    fields.insert(fields.begin(), arrow::field(kQueryIndexColumn, arrow::int32(), false));
    columns.insert(columns.begin(), MakeColumn<arrow::Int32Array>(std::move(numbers)));
  }
  const int64_t length = std::ssize(rows);
  fields.push_back(arrow::field(kDistanceColumn, arrow::float32(), false));
  columns.push_back(MakeColumn<arrow::FloatArray>(std::move(distances)));
  if (with_row_id) {
    fields.push_back(arrow::field(kRowIdColumn, arrow::int64(), false));
    columns.push_back(MakeColumn<arrow::Int64Array>(std::move(rows)));
  }
  return arrow::Table::Make(arrow::schema(std::move(fields)), std::move(columns), length);
}

int64_t Searcher::k() const { return plan_->options().k; }
int Searcher::dimension() const { return plan_->column().type().dimension; }
bool Searcher::multi_vector() const { return plan_->column().type().multi; }
const std::vector<std::string>& Searcher::warnings() const { return plan_->warnings(); }

}  // namespace pilum
