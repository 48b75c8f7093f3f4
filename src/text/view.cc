#include "text/view.h"

#include <algorithm>

#include "base/fork_safe_lock.h"
#include "text/segment.h"
#include "text/unindexed.h"

namespace pilum {
namespace {

// Damage is left for the ranking to report, which reads the same bytes.
int64_t CountDeleted(const TextView::Part& viewed, const Postings& postings) {
  PostingsCursor cursor(postings, viewed.part->num_docs());
  int64_t count = 0;
  for (auto next = viewed.deleted.begin(); next != viewed.deleted.end();) {
    const Doc doc = cursor.Seek(*next);
    if (doc == *next) {
      ++count;
      ++next;
    } else {
      next = std::lower_bound(next, viewed.deleted.end(), doc);
    }
  }
  return count;
}

}  // namespace

Result<std::shared_ptr<const TextView>> TextView::Open(const Snapshot& snapshot,
                                                       const std::string& column,
                                                       bool indexed_only) {
  const auto load = [&]() -> Result<std::shared_ptr<const TextView>> {
    ARROW_RETURN_NOT_OK(CheckTextColumn(snapshot, column));
    ARROW_ASSIGN_OR_RAISE(const int32_t field_id, snapshot.FieldId(column));
    ARROW_ASSIGN_OR_RAISE(const RowSet live, snapshot.LiveRows());
    const IndexRecord* record = FindTextIndex(snapshot, field_id);
    auto view = std::make_shared<TextView>();
    view->column_ = column;
    TextIndex index;
    if (record == nullptr) {
      ARROW_ASSIGN_OR_RAISE(index.settings, TextSettings::Resolve({}));
    } else {
      ARROW_ASSIGN_OR_RAISE(index, TextIndex::Open(snapshot, *record));
      view->index_name_ = record->name;
      view->has_other_stems_ = 2 * index.segments.size() < record->files.size();
    }
    view->settings_ = index.settings;
    std::vector<TextPartPtr> parts;
    for (const auto& segment : index.segments)
      parts.insert(parts.end(), segment->parts.begin(), segment->parts.end());
    if (!indexed_only || !view->index_name_ || view->has_other_stems_) {
      ARROW_ASSIGN_OR_RAISE(const auto newer,
                            UnindexedParts(snapshot, column, index.end_row_id(), index.settings));
      parts.insert(parts.end(), newer.begin(), newer.end());
      view->num_unindexed_rows_ = live.count() - live.Rank(index.end_row_id());
    }
    ARROW_RETURN_NOT_OK(view->AddParts(parts, live));
    return view;
  };
  return snapshot.Memo<TextView>((indexed_only ? "indexed text of " : "text of ") + column, load);
}

Status TextView::AddParts(std::span<const TextPartPtr> parts, const RowSet& live) {
  PartReads reads;
  std::vector<std::span<const uint8_t>> bytes(parts.size());
  for (size_t i = 0; i < parts.size(); ++i) {
    const RowSet& rows = parts[i]->rows;
    Part& viewed = parts_.emplace_back(Part{parts[i]});
    for (const RowId row : rows.Subtract(live).ToVector())
      viewed.deleted.push_back(static_cast<Doc>(rows.Rank(row)));
    if (!viewed.deleted.empty()) reads.Add(*parts[i], parts[i]->lengths, bytes[i]);
  }
  ARROW_RETURN_NOT_OK(reads.Run());
  for (size_t i = 0; i < parts.size(); ++i) {
    num_texts_ += parts[i]->num_texts;
    total_length_ += parts[i]->total_length;
    const PackedValues lengths = {bytes[i].data(), parts[i]->length_bits};
    for (const Doc doc : parts_[i].deleted) {
      has_deleted_ = true;
      if (lengths[doc] == 0) continue;
      --num_texts_;
      total_length_ -= lengths[doc] - 1;
    }
  }
  return Status::OK();
}

double TextView::average_length() const {
  return total_length_ > 0 && num_texts_ > 0
             ? static_cast<double>(total_length_) / static_cast<double>(num_texts_)
             : 1;
}

int64_t TextView::CountRows(const std::string& term, std::span<const Postings> postings) const {
  int64_t count = 0;
  for (const Postings& list : postings) count += list.num_docs;
  if (!has_deleted_) return count;
  const bool is_kept = count > kBlockDocs;  // few terms are that common, and they cost the most
  if (is_kept) {
    const auto lock = ForkSafeLock(this);
    if (const auto known = counts_.find(term); known != counts_.end()) return known->second;
  }
  for (size_t i = 0; i < parts_.size(); ++i) count -= CountDeleted(parts_[i], postings[i]);
  if (!is_kept) return count;
  const auto lock = ForkSafeLock(this);
  return counts_[term] = count;
}

}  // namespace pilum
