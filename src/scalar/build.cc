#include "scalar/build.h"

#include <algorithm>
#include <numeric>
#include <queue>
#include <utility>

namespace pilum {
namespace {

using ScalarSegments = std::vector<std::shared_ptr<const ScalarSegment>>;

// Entries in memory. They arrive in row id order.
class ScalarSorter {
 public:
  explicit ScalarSorter(size_t key_width) : is_word_(key_width == kWordBytes) {}

  size_t bytes() const {
    return entries_.size() * sizeof(Entry) + rows_.size() * sizeof(Row) + keys_.size();
  }

  void Add(std::string_view key, RowId id) {
    if (is_word_) {
      entries_.emplace_back(LeadingWord(key), id);
    } else {
      entries_.emplace_back(0, rows_.size());
      rows_.push_back({id, keys_.size(), key.size()});
      keys_ += key;
    }
  }

  // Leaves the sorter empty.
  Status WriteTo(ScalarSegmentWriter& writer) {
    if (is_word_) {
      std::sort(entries_.begin(), entries_.end());
    } else {
      SortByPieces();
    }
    for (const Entry& entry : entries_) {
      const WordBytes word = WordToBytes(entry.first);
      ARROW_RETURN_NOT_OK(is_word_ ? writer.Add({word.data(), word.size()}, entry.second)
                                   : writer.Add(KeyOf(entry), rows_[entry.second].id));
    }
    entries_.clear();
    rows_.clear();
    keys_.clear();
    return Status::OK();
  }

 private:
  // A word and its row id, or a piece of another key and its place in `rows_`.
  using Entry = std::pair<uint64_t, int64_t>;
  struct Row {
    RowId id;
    size_t key_offset;
    size_t key_size;
  };

  std::string_view KeyOf(const Entry& entry) const {
    const Row& row = rows_[entry.second];
    return {keys_.data() + row.key_offset, row.key_size};
  }

  // Sorts by seven bytes of each key, then each tie by the next seven, so that no comparison has to
  // follow a pointer. The eighth byte of a piece counts the bytes that are left, up to eight.
  void SortByPieces() {
    std::vector<std::pair<std::span<Entry>, size_t>> ties = {{entries_, 0}};
    while (!ties.empty()) {
      const auto [tie, offset] = ties.back();
      ties.pop_back();
      for (Entry& entry : tie) {
        const std::string_view rest = KeyOf(entry).substr(offset);
        entry.first = (LeadingWord(rest) & ~uint64_t{0xFF}) | std::min(rest.size(), kWordBytes);
      }
      if (!std::is_sorted(tie.begin(), tie.end())) std::sort(tie.begin(), tie.end());
      for (size_t begin = 0, end = 0; begin < tie.size(); begin = end) {
        while (end < tie.size() && tie[end].first == tie[begin].first) ++end;
        if (end - begin > 1 && (tie[begin].first & 0xFF) == kWordBytes) {
          ties.emplace_back(tie.subspan(begin, end - begin), offset + kWordBytes - 1);
        }
      }
    }
  }

  bool is_word_;
  std::vector<Entry> entries_;
  std::vector<Row> rows_;
  std::string keys_;
};

// Walks a segment key by key. A key whose rows fill several blocks comes up once for each.
class ScalarCursor {
 public:
  explicit ScalarCursor(const ScalarSegment& segment) : segment_(&segment) {}

  std::string_view key() const { return blocks_[block_].key(key_); }
  std::span<const RowId> rows() const { return blocks_[block_].RowsOfKeys(key_, key_ + 1); }

  // Moves to the first or next key; false at the end.
  Result<bool> Next() {
    if (!blocks_.empty() && ++key_ < blocks_[block_].num_keys()) return true;
    key_ = 0;
    if (++block_ < blocks_.size()) return true;
    constexpr size_t kBlocksPerRead = 64;
    std::vector<size_t> numbers(std::min(kBlocksPerRead, segment_->num_blocks() - num_read_));
    std::iota(numbers.begin(), numbers.end(), num_read_);
    num_read_ += numbers.size();
    block_ = 0;
    pins_.clear();
    ARROW_ASSIGN_OR_RAISE(blocks_, segment_->ReadBlocks(numbers, pins_));
    return !blocks_.empty();
  }

 private:
  const ScalarSegment* segment_;
  Pins pins_;
  std::vector<ScalarBlock> blocks_;
  size_t num_read_ = 0;
  size_t block_ = 0;
  size_t key_ = 0;
};

// The segments are in row id order, so among equal keys the earlier segment goes first.
Status MergeScalarSegments(const ScalarSegments& segments, const RowSet& live,
                           ScalarSegmentWriter& writer) {
  std::vector<ScalarCursor> cursors;
  cursors.reserve(segments.size());
  using Head = std::pair<std::string_view, size_t>;
  std::priority_queue<Head, std::vector<Head>, std::greater<>> heads;
  const auto advance = [&](size_t i) -> Status {
    ARROW_ASSIGN_OR_RAISE(const bool more, cursors[i].Next());
    if (more) heads.emplace(cursors[i].key(), i);
    return Status::OK();
  };
  for (size_t i = 0; i < segments.size(); ++i) {
    cursors.emplace_back(*segments[i]);
    ARROW_RETURN_NOT_OK(advance(i));
  }
  while (!heads.empty()) {
    const Head head = heads.top();
    heads.pop();
    for (const RowId id : cursors[head.second].rows()) {
      if (live.Contains(id)) ARROW_RETURN_NOT_OK(writer.Add(head.first, id));
    }
    ARROW_RETURN_NOT_OK(advance(head.second));
  }
  return Status::OK();
}

// Moves the sorter's entries into a segment in `scratch`, which is opened on first use.
Result<std::shared_ptr<const ScalarSegment>> SpillScalarEntries(ScalarSorter& sorter,
                                                                const ScalarBuild& build,
                                                                size_t key_width,
                                                                std::shared_ptr<Store>& scratch) {
  if (scratch == nullptr) {
    ARROW_ASSIGN_OR_RAISE(scratch, OpenScratchStore(build.scratch_dir));
  }
  ARROW_ASSIGN_OR_RAISE(auto writer, ScalarSegmentWriter::Create(scratch, key_width));
  ARROW_RETURN_NOT_OK(sorter.WriteTo(writer));
  NewFiles spilled(scratch);
  ARROW_ASSIGN_OR_RAISE(const ScalarSegmentFiles files, writer.Finish({}, spilled));
  spilled.Settle(Status::OK());
  return ScalarSegment::Open(scratch, files, key_width);
}

}  // namespace

Result<ScalarSegmentFiles> BuildScalarSegment(const Snapshot& snapshot, const ScalarBuild& build,
                                              NewFiles& new_files) {
  const size_t key_width = build.values.key_width();
  const RowId end = snapshot.next_row_id();
  ARROW_ASSIGN_OR_RAISE(const RowSet live, snapshot.LiveRows());
  ScalarSorter sorter(key_width);
  std::shared_ptr<Store> scratch;
  ScalarSegments segments = build.merged;
  const auto spill = [&]() -> Status {
    ARROW_ASSIGN_OR_RAISE(segments.emplace_back(),
                          SpillScalarEntries(sorter, build, key_width, scratch));
    return Status::OK();
  };
  const auto add = [&](std::string_view key, RowId id) {
    sorter.Add(key, id);
    return sorter.bytes() > build.sort_bytes ? spill() : Status::OK();
  };
  const RowSet new_rows = live.Intersect(RowSet::Range(build.first_new_row, end));
  ARROW_RETURN_NOT_OK(ReadEntries(snapshot, build.values, new_rows, add));
  if (!segments.empty() && sorter.bytes() > 0) ARROW_RETURN_NOT_OK(spill());
  ARROW_ASSIGN_OR_RAISE(auto writer, ScalarSegmentWriter::Create(snapshot.store(), key_width));
  ARROW_RETURN_NOT_OK(segments.empty() ? sorter.WriteTo(writer)
                                       : MergeScalarSegments(segments, live, writer));
  const RowId begin =
      build.merged.empty() ? build.first_new_row : build.merged[0]->coverage().begin;
  return writer.Finish({begin, end, live.count() - live.Rank(begin)}, new_files);
}

}  // namespace pilum
