#include <algorithm>
#include <map>
#include <utility>

#include "ivf/table_file.h"

namespace pilum {
namespace {

// The points in use that the model does not hold, by id.
std::map<int64_t, const Point*> AddedPoints(const PartitionTable& table) {
  std::map<int64_t, const Point*> points;
  const auto add = [&](const Point& point) {
    if (point.id >= std::ssize(table.model->centroids())) points.emplace(point.id, &point);
  };
  for (const Partition& partition : table.partitions) {
    add(partition.centroid);
    for (const Run& run : partition.runs) add(run.anchor);
  }
  return points;
}

// How many of the table's files stay as they are. `fresh` marks where the new ids begin.
size_t FilesToKeep(const PartitionTable& table, const TableFile& fresh, const RowSet& runs,
                   const RowSet& points) {
  const auto in_use_from = [&](size_t i) {
    const TableFile& file = i < table.files.size() ? table.files[i] : fresh;
    return runs.count() - runs.Rank(file.first_run) + points.count() -
           points.Rank(file.first_point);
  };
  const auto in_use = [&](size_t i) { return in_use_from(i) - in_use_from(i + 1); };
  size_t keep = 0;
  while (keep < table.files.size() && 2 * in_use(keep) >= table.files[keep].num_described) ++keep;
  // Each run has a sum of the size of a vector, so these files are most of what a small update
  // writes. One is absorbed only into a file of three times its size, which keeps them few enough.
  while (keep > 0 && 2 * in_use(keep - 1) <= in_use_from(keep)) --keep;
  return keep;
}

int64_t PutPoints(const std::map<int64_t, const Point*>& points, int64_t first, size_t dimension,
                  RecordWriter& record) {
  std::vector<int64_t> ids;
  std::vector<int32_t> groups;
  std::vector<const float*> values;
  for (auto at = points.lower_bound(first); at != points.end(); ++at) {
    ids.push_back(at->first);
    groups.push_back(at->second->group);
    values.push_back(at->second->values.get());
  }
  record.Put<int64_t>("point_ids", ids);
  record.Put<int32_t>("point_groups", groups);
  record.PutRows("point_values", values, dimension);
  return std::ssize(ids);
}

int64_t PutRuns(const PartitionTable& table, int64_t first, RecordWriter& record) {
  std::vector<FileRef> files;
  std::map<std::string, int64_t> file_numbers;
  std::vector<int64_t> fields;
  std::vector<int64_t> guests;
  std::vector<double> squares;
  std::vector<const float*> sums;
  for (const Partition& partition : table.partitions) {
    for (const Run& run : partition.runs) {
      if (run.id < first) continue;
      const auto [file, added] = file_numbers.try_emplace(run.file->path, std::ssize(files));
      if (added) files.push_back(*run.file);
      fields.insert(fields.end(),
                    {run.id, partition.centroid.id, run.anchor.id, run.segment, file->second,
                     run.range.offset, run.range.size, run.count, static_cast<int64_t>(run.digest),
                     run.moments.count, partition.changes});
      guests.push_back(run.guests);
      squares.push_back(run.moments.squares);
      sums.push_back(run.moments.sum.get());
    }
  }
  PutFileRefs(record, "run_file", files);
  record.Put<int64_t>("runs", fields);
  if (table.model->spec().partitions_per_row > 1) record.Put<int64_t>("run_guests", guests);
  record.Put<double>("run_squares", squares);
  record.PutRows("run_sums", sums, table.model->dimension());
  return std::ssize(squares);
}

void PutHead(const PartitionTable& table, const RowSet& runs, RecordWriter& record) {
  std::vector<int64_t> centroids;
  for (const Partition& partition : table.partitions) centroids.push_back(partition.centroid.id);
  record.PutString("live_centroids", RowSet::FromSorted(centroids).Serialize());
  record.PutString("live_runs", runs.Serialize());
  record.PutString("covered", table.covered.Serialize());
  if (!table.long_rows.empty()) record.PutString("long_rows", table.long_rows.Serialize());
  record.PutDouble("baseline_loss", table.baseline_loss);
  record.PutInt("next_segment", table.next_segment);
  record.PutInt("next_point", table.next_point);
  record.PutInt("next_run", table.next_run);
  record.PutInt("first_later_row", table.upkeep.first_later_row);
  record.PutInt("uncalibrated", table.upkeep.uncalibrated);
  record.PutInt("ungrouped", table.upkeep.ungrouped);
  if (table.upkeep.rehomed > 0) record.PutInt("rehomed", table.upkeep.rehomed);
  record.PutInt("deferred", static_cast<int64_t>(table.upkeep.deferred));
  table.calibration.PutInto(record);
}

// Gives the unsaved runs their ids, and returns those of all runs.
RowSet NumberRuns(PartitionTable& table) {
  std::vector<int64_t> ids;
  for (Partition& partition : table.partitions) {
    for (Run& run : partition.runs) {
      if (run.id == Run::kUnsaved) run.id = table.next_run++;
      ids.push_back(run.id);
    }
  }
  return RowSet::FromUnsorted(std::move(ids));
}

// Returns how many runs and points the file describes.
int64_t PutFile(const PartitionTable& table, const TableFile& file, const RowSet& runs,
                const std::map<int64_t, const Point*>& points, RecordWriter& record) {
  record.PutInt("first_run", file.first_run);
  record.PutInt("first_point", file.first_point);
  record.PutString("skipped", file.skipped.Serialize());
  record.PutString("retired", file.retired.Serialize());
  int64_t described = PutRuns(table, file.first_run, record);
  described += PutPoints(points, file.first_point, table.model->dimension(), record);
  PutHead(table, runs, record);
  return described;
}

// Its files are the model, the table's files and then the run files.
IndexRecord Describe(const PartitionTable& table, std::string name, int32_t field_id) {
  IndexRecord record = {
      .name = std::move(name),
      .family = IndexFamily::kVector,
      .index_type = table.model->spec().index_type(),
      .field_id = field_id,
      .files = {*table.model_file},
      .details = Concat(MetricName(table.model->space().metric()), ' ', table.files.size()),
      .features = table.model->Features()};
  for (const TableFile& file : table.files) record.files.push_back(file.ref);
  std::map<std::string_view, const FileRef*> run_files;
  for (const Partition& partition : table.partitions) {
    for (const Run& run : partition.runs) run_files.try_emplace(run.file->path, run.file.get());
  }
  for (const auto& entry : run_files) record.files.push_back(*entry.second);
  return record;
}

}  // namespace

Result<IndexRecord> SaveTable(PartitionTable& table, std::string name, int32_t field_id,
                              Store& store, NewFiles& new_files) {
  if (!table.model_file) {
    ARROW_ASSIGN_OR_RAISE(table.model_file,
                          table.model->ToRecord().Write(store, NewFilePath(kIndexFolder)));
    new_files.Add(*table.model_file);
  }
  TableFile file = {.first_run = table.next_run, .first_point = table.first_unsaved_point};
  const RowSet runs = NumberRuns(table);
  const std::map<int64_t, const Point*> points = AddedPoints(table);
  std::vector<int64_t> point_ids;
  point_ids.reserve(points.size());
  for (const auto& entry : points) point_ids.push_back(entry.first);

  const size_t keep = FilesToKeep(table, file, runs, RowSet::FromSorted(point_ids));
  if (keep < table.files.size() || keep == 0) file = keep == 0 ? TableFile() : table.files[keep];
  table.files.resize(keep);
  file.skipped = table.skipped;
  file.retired = table.retired;
  for (const TableFile& kept : table.files) {
    file.skipped = file.skipped.Subtract(kept.skipped);
    file.retired = file.retired.Subtract(kept.retired);
  }

  RecordWriter record(kTableRecordKind);
  file.num_described = PutFile(table, file, runs, points, record);
  ARROW_ASSIGN_OR_RAISE(file.ref, record.Write(store, NewFilePath(kIndexFolder)));
  new_files.Add(file.ref);
  table.files.push_back(file);
  table.first_unsaved_point = table.next_point;
  return Describe(table, std::move(name), field_id);
}

void PutTable(PartitionTable table, RecordWriter& record) {
  const RowSet runs = NumberRuns(table);
  PutFile(table, {.skipped = table.skipped, .retired = table.retired}, runs, AddedPoints(table),
          record);
}

}  // namespace pilum
