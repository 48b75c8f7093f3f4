#include <algorithm>
#include <charconv>
#include <unordered_map>
#include <utility>

#include "base/parallel.h"
#include "ivf/table_file.h"

namespace pilum {
namespace {

// One row of a table file's "runs".
struct StoredRun {
  int64_t id, centroid, anchor, segment, file, offset, size, count, digest, moment_count, changes;
};
constexpr size_t kRunFields = sizeof(StoredRun) / sizeof(int64_t);

Result<size_t> NumTableFiles(const IndexRecord& record) {
  const std::string& details = record.details;
  size_t count = 0;
  std::from_chars(details.data() + details.find(' ') + 1, details.data() + details.size(), count);
  if (count == 0 || count >= record.files.size()) {
    return Corrupt("the manifest does not list the files of index '", record.name, "'");
  }
  return count;
}

Result<Upkeep> GetUpkeep(const Record& record) {
  Upkeep upkeep;
  ARROW_ASSIGN_OR_RAISE(upkeep.first_later_row, record.GetInt("first_later_row"));
  ARROW_ASSIGN_OR_RAISE(upkeep.uncalibrated, record.GetInt("uncalibrated"));
  ARROW_ASSIGN_OR_RAISE(upkeep.ungrouped, record.GetInt("ungrouped"));
  ARROW_ASSIGN_OR_RAISE(upkeep.deferred, record.GetInt("deferred"));
  if (record.Has("rehomed")) {
    ARROW_ASSIGN_OR_RAISE(upkeep.rehomed, record.GetInt("rehomed"));
  }
  return upkeep;
}

class TableLoader {
 public:
  explicit TableLoader(ModelPtr model)
      : table_(PartitionTable::Empty(std::move(model))), trained_(std::move(table_.partitions)) {
    table_.partitions.clear();
  }

  Status AddFile(const FileRef& ref, const std::shared_ptr<const Record>& record) {
    TableFile file = {.ref = ref};
    ARROW_ASSIGN_OR_RAISE(file.first_run, record->GetInt("first_run"));
    ARROW_ASSIGN_OR_RAISE(file.first_point, record->GetInt("first_point"));
    ARROW_ASSIGN_OR_RAISE(file.skipped, GetRowSet(*record, "skipped"));
    ARROW_ASSIGN_OR_RAISE(file.retired, GetRowSet(*record, "retired"));
    ARROW_ASSIGN_OR_RAISE(const auto ids, record->Get<int64_t>("point_ids"));
    ARROW_ASSIGN_OR_RAISE(const auto groups, record->Get<int32_t>("point_groups"));
    ARROW_ASSIGN_OR_RAISE(const auto values, record->Get<float>("point_values"));
    if (groups.size() != ids.size() || values.size() != ids.size() * dimension())
      return Bad(*record);
    for (size_t i = 0; i < ids.size(); ++i) {
      if (groups[i] < 0 || groups[i] >= kMaxPartitions) return Bad(*record);
      added_[ids[i]] = {ids[i], groups[i], SharedVector(record, &values[i * dimension()])};
    }
    file.num_described = std::ssize(ids);
    table_.skipped = table_.skipped.Union(file.skipped);
    table_.retired = table_.retired.Union(file.retired);
    table_.files.push_back(file);
    records_.push_back(record);
    return Status::OK();
  }

  Result<PartitionTable> Finish() {
    const Record& head = *records_.back();
    ARROW_ASSIGN_OR_RAISE(table_.covered, GetRowSet(head, "covered"));
    if (head.Has("long_rows")) {
      ARROW_ASSIGN_OR_RAISE(table_.long_rows, GetRowSet(head, "long_rows"));
    }
    ARROW_ASSIGN_OR_RAISE(table_.baseline_loss, head.GetDouble("baseline_loss"));
    ARROW_ASSIGN_OR_RAISE(table_.next_segment, head.GetInt("next_segment"));
    ARROW_ASSIGN_OR_RAISE(table_.next_point, head.GetInt("next_point"));
    ARROW_ASSIGN_OR_RAISE(table_.next_run, head.GetInt("next_run"));
    ARROW_ASSIGN_OR_RAISE(table_.calibration, Calibration::FromRecord(head));
    ARROW_ASSIGN_OR_RAISE(table_.upkeep, GetUpkeep(head));
    ARROW_ASSIGN_OR_RAISE(live_runs_, GetRowSet(head, "live_runs"));
    ARROW_ASSIGN_OR_RAISE(centroids_, GetRowSet(head, "live_centroids"));
    table_.first_unsaved_point = table_.next_point;
    if (centroids_.empty() || centroids_.count() > kMaxPartitions) return Bad(head);
    for (const int64_t id : centroids_.ToVector()) {
      const Point* centroid = FindPoint(id);
      if (centroid == nullptr) return Bad(head);
      table_.partitions.push_back({*centroid, {}});
    }
    for (size_t i = 0; i < records_.size(); ++i) {
      ARROW_RETURN_NOT_OK(AddRuns(records_[i], table_.files[i]));
    }
    if (runs_found_ != live_runs_.count()) return Bad(head);
    for (Partition& partition : table_.partitions) {
      std::sort(partition.runs.begin(), partition.runs.end(), [](const Run& a, const Run& b) {
        return std::pair(a.segment, a.id) < std::pair(b.segment, b.id);
      });
    }
    return std::move(table_);
  }

 private:
  size_t dimension() const { return table_.model->dimension(); }

  static Status Bad(const Record& record) {
    return Corrupt(record.source(), ": the partition table does not fit together");
  }

  const Point* FindPoint(int64_t id) const {
    if (id >= 0 && id < std::ssize(trained_)) return &trained_[id].centroid;
    const auto found = added_.find(id);
    return found == added_.end() ? nullptr : &found->second;
  }

  bool IsSound(const StoredRun& run, int64_t guests, size_t num_files) const {
    if (run.file < 0 || run.file >= static_cast<int64_t>(num_files) || run.count < 1 ||
        run.count > INT32_MAX || guests < 0 || run.moment_count < 0 ||
        run.moment_count > run.count - guests ||
        run.offset % static_cast<int64_t>(kCacheLine) != 0 ||
        run.size < static_cast<int64_t>(BodyOffset(run.count))) {
      return false;
    }
    return centroids_.Contains(run.centroid) && FindPoint(run.anchor) != nullptr &&
           table_.model->sub_index().FitsSize(run.count, run.size - BodyOffset(run.count));
  }

  Status AddRuns(const std::shared_ptr<const Record>& record, TableFile& file) {
    ARROW_ASSIGN_OR_RAISE(std::vector<FileRef> refs, GetFileRefs(*record, "run_file"));
    ARROW_ASSIGN_OR_RAISE(const auto fields, record->Get<int64_t>("runs"));
    ARROW_ASSIGN_OR_RAISE(const auto squares, record->Get<double>("run_squares"));
    ARROW_ASSIGN_OR_RAISE(const auto sums, record->Get<float>("run_sums"));
    const std::vector<int64_t> no_guests(squares.size());
    std::span<const int64_t> guests = no_guests;
    if (table_.model->spec().partitions_per_row > 1) {
      ARROW_ASSIGN_OR_RAISE(guests, record->Get<int64_t>("run_guests"));
    }
    if (fields.size() != squares.size() * kRunFields || guests.size() != squares.size() ||
        sums.size() != squares.size() * dimension()) {
      return Bad(*record);
    }
    const auto files = std::make_shared<const std::vector<FileRef>>(std::move(refs));
    file.num_described += std::ssize(squares);
    for (size_t i = 0; i < squares.size(); ++i) {
      const auto run =
          LoadUnaligned<StoredRun>(reinterpret_cast<const uint8_t*>(&fields[i * kRunFields]));
      if (!live_runs_.Contains(run.id)) continue;
      if (!IsSound(run, guests[i], files->size())) return Bad(*record);
      ++runs_found_;
      Partition& partition = table_.partitions[centroids_.Rank(run.centroid)];
      const auto older = [&](const Run& other) { return other.id < run.id; };
      if (std::all_of(partition.runs.begin(), partition.runs.end(), older)) {
        partition.changes = run.changes;
      }
      partition.runs.push_back(
          {.id = run.id,
           .segment = run.segment,
           .file = {files, &(*files)[run.file]},
           .range = {run.offset, run.size},
           .count = run.count,
           .digest = static_cast<uint64_t>(run.digest),
           .anchor = *FindPoint(run.anchor),
           .moments = {run.moment_count, squares[i], SharedVector(record, &sums[i * dimension()])},
           .guests = guests[i]});
    }
    return Status::OK();
  }

  PartitionTable table_;
  std::vector<Partition> trained_;
  std::unordered_map<int64_t, Point> added_;
  std::vector<std::shared_ptr<const Record>> records_;
  RowSet live_runs_;
  RowSet centroids_;
  int64_t runs_found_ = 0;
};

}  // namespace

Result<RowSet> GetRowSet(const Record& record, std::string_view name) {
  ARROW_ASSIGN_OR_RAISE(const std::string bytes, record.GetString(name));
  Result<RowSet> rows = RowSet::Parse(bytes);
  if (!rows.ok()) return Corrupt(record.source(), ": '", name, "': ", rows.status().message());
  return rows;
}

Result<Metric> MetricOf(const IndexRecord& record) {
  Result<Metric> metric =
      ParseMetric(std::string_view(record.details).substr(0, record.details.find(' ')));
  if (!metric.ok()) return Corrupt("index '", record.name, "' has an ", metric.status().message());
  return metric;
}

Result<FileRef> HeadOf(const IndexRecord& record) {
  ARROW_ASSIGN_OR_RAISE(const size_t count, NumTableFiles(record));
  return record.files[count];
}

Result<PartitionTable> LoadTable(const Snapshot& snapshot, const IndexRecord& record) {
  ARROW_ASSIGN_OR_RAISE(const size_t count, NumTableFiles(record));
  const FileRef& model_file = record.files[0];
  const auto read_model = [&]() -> Result<ModelPtr> {
    ARROW_ASSIGN_OR_RAISE(const Record stored,
                          Record::Read(snapshot.store(), model_file, Model::kRecordKind));
    return Model::FromRecord(stored);
  };
  ModelPtr model;
  std::vector<std::shared_ptr<const Record>> parts(count);
  const int threads = snapshot.store()->can_map() ? 1 : 16;  // to share a round trip
  ARROW_RETURN_NOT_OK(ParallelFor(threads, 1 + std::ssize(parts), [&](int64_t i) {
    if (i == 0) return snapshot.Cached<Model>(model_file, "model", read_model).Value(&model);
    const FileRef& file = record.files[i];
    const auto read = [&]() -> Result<std::shared_ptr<const Record>> {
      ARROW_ASSIGN_OR_RAISE(Record stored, Record::Read(snapshot.store(), file, kTableRecordKind));
      return std::make_shared<const Record>(std::move(stored));
    };
    return snapshot.Cached<Record>(file, "record", read).Value(&parts[i - 1]);
  }));
  TableLoader loader(std::move(model));
  for (size_t i = 0; i < count; ++i) {
    ARROW_RETURN_NOT_OK(loader.AddFile(record.files[1 + i], parts[i]));
  }
  ARROW_ASSIGN_OR_RAISE(PartitionTable table, loader.Finish());
  table.model_file = model_file;
  return table;
}

Result<PartitionTable> GetTable(ModelPtr model, const Record& record) {
  TableLoader loader(std::move(model));
  ARROW_RETURN_NOT_OK(loader.AddFile({}, std::make_shared<const Record>(record)));
  ARROW_ASSIGN_OR_RAISE(PartitionTable table, loader.Finish());
  table.files.clear();
  table.next_run = table.first_unsaved_point = 0;
  for (Partition& partition : table.partitions) {
    for (Run& run : partition.runs) run.id = Run::kUnsaved;
  }
  return table;
}

}  // namespace pilum
