#include "table/compact.h"

#include <arrow/record_batch.h>

#include "base/log.h"
#include "table/commit.h"
#include "table/compact_groups.h"
#include "table/fragment_lists.h"
#include "table/fragment_set.h"
#include "table/fragment_writer.h"
#include "table/scan.h"

namespace pilum {
namespace {

// Whether more than `threshold` of the file is deleted rows and dropped columns.
class Staleness {
 public:
  Staleness(const Manifest& manifest, const RowSet& live, double threshold)
      : has_dropped_columns_(manifest.next_field_id > std::ssize(manifest.field_ids)),
        live_(live),
        threshold_(threshold) {}

  Result<std::vector<bool>> Of(const FragmentSet& files) const {
    if (has_dropped_columns_) ARROW_RETURN_NOT_OK(files.OpenAll());
    std::vector<bool> stale;
    for (size_t i = 0; i < files.size(); ++i) {
      const FragmentRecord& record = files.record(i);
      const auto rows = static_cast<double>(CountIn(record, live_));
      double unused = static_cast<double>(record.num_rows) - rows;  // in rows
      if (has_dropped_columns_) {
        ARROW_ASSIGN_OR_RAISE(const FragmentFile* file, files.File(i));
        unused += rows * static_cast<double>(file->DroppedBytes()) /
                  static_cast<double>(record.file.size);
      }
      stale.push_back(unused > threshold_ * static_cast<double>(record.num_rows));
    }
    return stale;
  }

 private:
  bool has_dropped_columns_;
  RowSet live_;
  double threshold_;
};

// Decides which fragments go, and which ranges of row ids are written anew.
class CompactionPlan {
 public:
  CompactionPlan(const FragmentSet& fragments, const RowSet& live, int64_t target,
                 const std::vector<bool>& is_stale, SmallFragments small)
      : target_(target) {
    for (size_t i = 0; i < fragments.size(); ++i) {
      const FragmentRecord& fragment = fragments.record(i);
      const int64_t rows = CountIn(fragment, live);
      const bool stale = is_stale[i];
      if (rows == 0) {
        removed.push_back(fragment.id);
      } else if (stale || (rows < target && small == SmallFragments::kJoin)) {
        group_.push_back({&fragment, stale});
        group_rows_ += rows;
      } else {
        CloseGroup();
      }
    }
    CloseGroup();
  }

  std::vector<int64_t> removed;
  RowRanges ranges;

 private:
  struct Candidate {
    const FragmentRecord* fragment;
    bool stale;
  };

  // Neighbours are joined only if that leaves fewer fragments.
  void CloseGroup() {
    const bool join = !group_.empty() && (group_rows_ - 1) / target_ + 1 < std::ssize(group_);
    if (join) {
      ranges.emplace_back(group_.front().fragment->first_row_id,
                          group_.back().fragment->end_row_id);
    }
    for (const auto& [fragment, stale] : group_) {
      if (join || stale) removed.push_back(fragment->id);
      if (!join && stale) ranges.emplace_back(fragment->first_row_id, fragment->end_row_id);
    }
    group_.clear();
    group_rows_ = 0;
  }

  int64_t target_;
  std::vector<Candidate> group_;
  int64_t group_rows_ = 0;
};

}  // namespace

Result<Compacted> CompactFragments(const SnapshotPtr& base, const CompactOptions& options,
                                   SmallFragments small) {
  const int64_t target =
      options.target_rows_per_fragment.value_or(WriteOptions().max_rows_per_file);
  const double threshold = options.materialize_deletions_threshold;
  if (target <= 0) return InvalidInput("target_rows_per_fragment must be positive, not ", target);
  if (!(threshold >= 0 && threshold <= 1)) {
    return InvalidInput("materialize_deletions_threshold must be from 0 to 1, not ", threshold);
  }
  LoggedWork work(LogTopic::kMaintain, "compacting ", Quoted{base->store()->uri()});
  ARROW_ASSIGN_OR_RAISE(const auto fragments, base->Fragments());
  ARROW_ASSIGN_OR_RAISE(const RowSet live, base->LiveRows());
  const Staleness staleness(base->manifest(), live, threshold);
  ARROW_ASSIGN_OR_RAISE(const std::vector<bool> is_stale, staleness.Of(*fragments));
  const CompactionPlan plan(*fragments, live, target, is_stale, small);

  NewFiles files(base->store());
  std::vector<FragmentRecord> added;
  for (const auto& [begin, end] : plan.ranges) {
    const RowSet rows = live.Intersect(RowSet::Range(begin, end));
    ARROW_ASSIGN_OR_RAISE(const auto reader, ScanRows(*base, rows, {}));
    ARROW_ASSIGN_OR_RAISE(const auto written,
                          WriteFragments(*base, *reader, {target, rows}, files));
    added.insert(added.end(), written.begin(), written.end());
  }
  Compacted done{base, {std::ssize(plan.removed), std::ssize(added)}};
  std::vector<TrimmedGroup> groups;
  for (size_t i = 0; i < fragments->groups().size(); ++i) {
    ARROW_ASSIGN_OR_RAISE(const std::vector<bool> stale, staleness.Of(*fragments->groups()[i]));
    ARROW_ASSIGN_OR_RAISE(auto group, TrimGroup(*base, i, plan.ranges, stale, files));
    if (group) groups.push_back(std::move(*group));
  }
  if (plan.removed.empty() && groups.empty()) {
    work.Finish("nothing to do");
    return done;
  }

  const auto change = [&](Attempt& attempt) -> Result<bool> {
    ARROW_RETURN_NOT_OK(CheckFilesStillFit(*base, attempt.latest));
    ARROW_RETURN_NOT_OK(ReplaceFragments(attempt, plan.removed, added));
    for (const TrimmedGroup& group : groups) ARROW_RETURN_NOT_OK(ReplaceGroup(attempt, group));
    return true;
  };
  ARROW_ASSIGN_OR_RAISE(done.snapshot, Commit(base, {"compact", change, &files}));
  for (const FragmentRecord& fragment : added) {
    done.report.rows_rewritten += fragment.num_rows;
    done.report.bytes_written += fragment.file.size;
  }
  for (const TrimmedGroup& group : groups) done.report.bytes_written += group.bytes_written;
  work.Finish(plan.removed.size(), " fragments replaced by ", added.size(), "; ",
              done.report.rows_rewritten, " rows rewritten, ", done.report.bytes_written,
              " bytes written");
  return done;
}

}  // namespace pilum
