#include "text/unindexed.h"

#include <utility>

#include "base/fork_safe_lock.h"
#include "text/part_builder.h"

namespace pilum {
namespace {

// A query takes no more memory than this for its runs, nor for the parts that it keeps.
constexpr int64_t kUnindexedMemoryBytes = int64_t{256} << 20;
// Each part is in memory as a whole before it can go to a scratch file.
constexpr PartLimits kUnindexedLimits = {.text_bytes = int64_t{256} << 20};
// A part of fewer bytes is rebuilt with the rows after it once those are half as many as its own.
// That keeps the number of parts, and the times that a row is inverted, to a logarithm.
constexpr size_t kSmallPartBytes = size_t{16} << 20;

struct KeptParts {
  // Under ForkSafeLock(this).
  mutable TextSettings settings;
  mutable std::vector<TextPartPtr> parts;
};

// The first of `parts` that together have all of `rows` up to some id, and no id outside the range.
void KeepUsable(std::vector<TextPartPtr>& parts, const RowSet& rows, RowId begin, RowId end) {
  std::erase_if(parts, [&](const TextPartPtr& part) { return part->rows.Select(0) < begin; });
  size_t usable = 0;
  for (; usable < parts.size(); ++usable) {
    const RowSet& own = parts[usable]->rows;
    if (own.end() > end || !rows.Intersect(RowSet::Range(begin, own.end())).Subtract(own).empty())
      break;
    begin = own.end();
  }
  parts.resize(usable);
}

RowSet RowsAfterParts(const std::vector<TextPartPtr>& parts, const RowSet& rows) {
  return parts.empty() ? rows : rows.Subtract(RowSet::Range(0, parts.back()->rows.end()));
}

Status AddParts(const Snapshot& snapshot, const std::string& column, const RowSet& rows,
                const TextSettings& settings, std::vector<TextPartPtr>& parts) {
  const Resources resources = {.memory_limit = kUnindexedMemoryBytes};
  ARROW_ASSIGN_OR_RAISE(const auto builder, PartBuilder::Make(snapshot, column, rows, settings,
                                                              resources, kUnindexedLimits));
  int64_t room = kUnindexedMemoryBytes;
  for (const TextPartPtr& part : parts) room -= std::ssize(part->memory.bytes);
  while (!builder->done()) {
    std::string all;
    const auto append = [&](std::span<const uint8_t> bytes) -> Result<ByteRange> {
      all.append(reinterpret_cast<const char*>(bytes.data()), bytes.size());
      return ByteRange{std::ssize(all) - std::ssize(bytes), std::ssize(bytes)};
    };
    ARROW_ASSIGN_OR_RAISE(TextPart part, builder->Next(append));
    all.append(64, '\0');  // readers look past the end
    all.shrink_to_fit();
    Spool spool(std::max<int64_t>(room, kSmallPartBytes), std::nullopt);
    room -= std::ssize(all);
    ARROW_RETURN_NOT_OK(spool.Add(std::move(all)));
    part.memory = spool.Take()[0];
    parts.push_back(std::make_shared<const TextPart>(std::move(part)));
  }
  return Status::OK();
}

}  // namespace

Result<std::vector<TextPartPtr>> UnindexedParts(const Snapshot& snapshot, const std::string& column,
                                                RowId begin, const TextSettings& settings) {
  ARROW_ASSIGN_OR_RAISE(const int32_t field_id, snapshot.FieldId(column));
  const auto kept = snapshot.Lasting<KeptParts>(Concat("unindexed text of ", field_id));
  std::vector<TextPartPtr> parts;
  {
    const auto lock = ForkSafeLock(kept.get());
    if (kept->settings == settings) parts = kept->parts;
  }
  ARROW_ASSIGN_OR_RAISE(const RowSet live, snapshot.LiveRows());
  const RowSet rows = live.Intersect(RowSet::Range(begin, snapshot.next_row_id()));
  KeepUsable(parts, rows, begin, snapshot.next_row_id());
  while (!parts.empty() && parts.back()->memory.bytes.size() < kSmallPartBytes &&
         2 * RowsAfterParts(parts, rows).count() >= parts.back()->rows.count()) {
    parts.pop_back();
  }
  if (const RowSet rest = RowsAfterParts(parts, rows); !rest.empty()) {
    ARROW_RETURN_NOT_OK(AddParts(snapshot, column, rest, settings, parts));
  }
  std::vector<TextPartPtr> replaced = parts;  // freed outside the lock
  const auto lock = ForkSafeLock(kept.get());
  kept->settings = settings;
  kept->parts.swap(replaced);
  return parts;
}

}  // namespace pilum
