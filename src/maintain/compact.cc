#include "maintain/compact.h"

#include <arrow/record_batch.h>

#include "table/commit.h"
#include "table/fragment_lists.h"
#include "table/fragment_set.h"
#include "table/fragment_writer.h"
#include "table/scan.h"

namespace pilum {
namespace {

// Decides which fragments go, and which ranges of row ids are written anew.
class CompactionPlan {
 public:
  CompactionPlan(const FragmentSet& fragments, const RowSet& live, int64_t target, double threshold)
      : target_(target) {
    for (size_t i = 0; i < fragments.size(); ++i) {
      const FragmentRecord& fragment = fragments.record(i);
      const int64_t rows = live.Rank(fragment.end_row_id) - live.Rank(fragment.first_row_id);
      const bool stale = static_cast<double>(fragment.num_rows - rows) >
                         threshold * static_cast<double>(fragment.num_rows);
      if (rows == 0) {
        removed.push_back(fragment.id);
      } else if (stale || rows < target) {
        group_.push_back({&fragment, stale});
        group_rows_ += rows;
      } else {
        CloseGroup();
      }
    }
    CloseGroup();
  }

  std::vector<int64_t> removed;
  std::vector<std::pair<RowId, RowId>> ranges;

 private:
  struct Candidate {
    const FragmentRecord* fragment;
    bool stale;  // has too many deleted rows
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

Result<Compacted> CompactFragments(const SnapshotPtr& base, const CompactOptions& options) {
  const int64_t target =
      options.target_rows_per_fragment.value_or(WriteOptions().max_rows_per_file);
  const double threshold = options.materialize_deletions_threshold;
  if (target <= 0) return InvalidInput("target_rows_per_fragment must be positive, not ", target);
  if (!(threshold >= 0 && threshold <= 1)) {
    return InvalidInput("materialize_deletions_threshold must be from 0 to 1, not ", threshold);
  }
  ARROW_ASSIGN_OR_RAISE(const auto fragments, base->Fragments());
  ARROW_ASSIGN_OR_RAISE(const RowSet live, base->LiveRows());
  const CompactionPlan plan(*fragments, live, target, threshold);
  if (plan.removed.empty()) return Compacted{base, {}};

  NewFiles files(base->store());
  std::vector<FragmentRecord> added;
  for (const auto& [begin, end] : plan.ranges) {
    const RowSet rows = live.Intersect(RowSet::Range(begin, end));
    ARROW_ASSIGN_OR_RAISE(const auto reader, ScanRows(*base, rows, {}));
    ARROW_ASSIGN_OR_RAISE(const auto written,
                          WriteFragments(*base, *reader, {target, rows}, files));
    added.insert(added.end(), written.begin(), written.end());
  }
  const auto change = [&](Attempt& attempt) -> Result<bool> {
    ARROW_RETURN_NOT_OK(CheckSameEpoch(*base, attempt.latest));
    ARROW_RETURN_NOT_OK(ReplaceFragments(attempt, plan.removed, added));
    return true;
  };
  Compacted done{nullptr, {std::ssize(plan.removed), std::ssize(added)}};
  ARROW_ASSIGN_OR_RAISE(done.snapshot, Commit(base, {"compact", change, &files}));
  for (const FragmentRecord& fragment : added) {
    done.report.rows_rewritten += fragment.num_rows;
    done.report.bytes_written += fragment.file.size;
  }
  return done;
}

}  // namespace pilum
