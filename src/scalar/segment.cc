#include "scalar/segment.h"

#include <algorithm>
#include <bit>
#include <numeric>
#include <utility>

#include "base/interrupt.h"
#include "store/record_file.h"
#include "table/index_record.h"

namespace pilum {
namespace {

constexpr char kScalarDirectoryKind[] = "scalar_directory";
constexpr size_t kMaxScalarKeyBytes = size_t{1} << 30;

}  // namespace

Result<std::shared_ptr<const ScalarSegment>> ScalarSegment::Open(
    const std::shared_ptr<Store>& store, const ScalarSegmentFiles& files, size_t key_width) {
  ARROW_ASSIGN_OR_RAISE(const Record record,
                        Record::Read(store, files.directory, kScalarDirectoryKind));
  auto segment = std::make_shared<ScalarSegment>();
  segment->key_width_ = key_width;
  ARROW_ASSIGN_OR_RAISE(segment->coverage_, Coverage::Get(record));
  ARROW_ASSIGN_OR_RAISE(segment->first_keys_, record.GetStrings("first_keys"));
  ARROW_ASSIGN_OR_RAISE(const auto offsets, record.Get<int64_t>("block_offsets"));
  ARROW_ASSIGN_OR_RAISE(const auto sizes, record.Get<int64_t>("block_sizes"));
  const std::vector<std::string>& keys = segment->first_keys_;
  if (offsets.size() != keys.size() || sizes.size() != keys.size() ||
      !std::is_sorted(keys.begin(), keys.end()) ||
      std::any_of(offsets.begin(), offsets.end(), [](int64_t at) { return at % 8 != 0; })) {
    return Corrupt(record.source(), " is not a valid directory of a scalar index");
  }
  for (size_t i = 0; i < keys.size(); ++i) segment->ranges_.push_back({offsets[i], sizes[i]});
  ARROW_ASSIGN_OR_RAISE(segment->file_, CheckedFile::Open(store, files.blocks));
  return segment;
}

Status ScalarSegment::Damaged(std::string_view what) const {
  return Corrupt(file_->name(), " of a scalar index has ", what);
}

std::vector<size_t> ScalarSegment::BlocksFor(const KeySet& keys) const {
  const std::vector<std::string>& cuts = keys.cuts();
  const auto starting_below = [&](size_t cut) -> size_t {
    if (cut == cuts.size()) return first_keys_.size();
    return std::lower_bound(first_keys_.begin(), first_keys_.end(), cuts[cut]) -
           first_keys_.begin();
  };
  std::vector<size_t> numbers;
  size_t next = 0;
  for (size_t cut = 0; cut < cuts.size(); cut += 2) {
    next = std::max(next + 1, starting_below(cut)) - 1;
    for (const size_t end = starting_below(cut + 1); next < end; ++next) numbers.push_back(next);
  }
  return numbers;
}

int64_t ScalarSegment::EstimateRows(const KeySet& keys) const {
  return std::min(static_cast<int64_t>(BlocksFor(keys).size() * kScalarBlockRows),
                  coverage_.num_rows);
}

Result<std::vector<ScalarBlock>> ScalarSegment::ReadBlocks(std::span<const size_t> numbers,
                                                           Pins& pins) const {
  std::vector<FileRange> ranges(numbers.size());
  for (size_t i = 0; i < numbers.size(); ++i) ranges[i] = {file_.get(), ranges_[numbers[i]]};
  std::vector<const uint8_t*> bytes(numbers.size());
  ARROW_RETURN_NOT_OK(ReadRanges(ranges, bytes, pins, Access::kIndex));
  std::vector<ScalarBlock> blocks;
  blocks.reserve(numbers.size());
  for (size_t i = 0; i < numbers.size(); ++i) {
    const std::optional<ScalarBlock> block =
        ScalarBlock::Parse({bytes[i], static_cast<size_t>(ranges[i].range.size)}, key_width_);
    if (!block) return Damaged("a block whose sizes do not add up");
    blocks.push_back(*block);
  }
  return blocks;
}

Status ScalarSegment::Find(const KeySet& keys, std::vector<RowId>& ids, int64_t& bytes) const {
  return FindIn(BlocksFor(keys), keys, ids, bytes);
}

Result<RowSet> ScalarSegment::ReadRows(int64_t& bytes) const {
  constexpr size_t kBlocksPerRead = 1024;
  constexpr size_t kIdsPerUnion = size_t{1} << 20;
  std::vector<uint64_t> bits((coverage_.end - coverage_.begin + 63) / 64);
  std::vector<RowId> ids;
  for (size_t first = 0; first < num_blocks(); first += kBlocksPerRead) {
    ARROW_RETURN_NOT_OK(CheckInterrupt());
    std::vector<size_t> numbers(std::min(kBlocksPerRead, num_blocks() - first));
    std::iota(numbers.begin(), numbers.end(), first);
    ARROW_RETURN_NOT_OK(FindIn(numbers, KeySet::From(""), ids, bytes));
    for (const RowId id : ids) {
      bits[(id - coverage_.begin) / 64] |= uint64_t{1} << ((id - coverage_.begin) % 64);
    }
    ids.clear();
  }
  RowSet rows;
  for (int64_t i = 0; i < std::ssize(bits); ++i) {
    for (uint64_t word = bits[i]; word != 0; word &= word - 1) {
      ids.push_back(coverage_.begin + 64 * i + std::countr_zero(word));
    }
    if (ids.size() < kIdsPerUnion) continue;
    rows = rows.Union(RowSet::FromSorted(ids));
    ids.clear();
  }
  return rows.Union(RowSet::FromSorted(ids));
}

Status ScalarSegment::FindIn(std::span<const size_t> numbers, const KeySet& keys,
                             std::vector<RowId>& ids, int64_t& bytes) const {
  if (numbers.empty()) return Status::OK();
  Pins pins;
  ARROW_ASSIGN_OR_RAISE(const std::vector<ScalarBlock> blocks, ReadBlocks(numbers, pins));
  for (const size_t number : numbers) bytes += ranges_[number].size;
  const std::vector<std::string>& cuts = keys.cuts();
  std::vector<std::span<const RowId>> found;
  size_t count = 0;
  size_t cut = 0;
  for (const ScalarBlock& block : blocks) {
    for (; cut < cuts.size(); cut += 2) {
      const size_t end = cut + 1 < cuts.size() ? block.LowerBound(cuts[cut + 1]) : block.num_keys();
      count += found.emplace_back(block.RowsOfKeys(block.LowerBound(cuts[cut]), end)).size();
      if (end == block.num_keys()) break;  // the range may go on in the next block
    }
  }
  ids.reserve(ids.size() + count);
  uint64_t outside = 0;  // its sign bit is set by any id outside the coverage
  const auto first = static_cast<uint64_t>(coverage_.begin);
  const auto last = static_cast<uint64_t>(coverage_.end - 1);
  for (const std::span<const RowId> rows : found) {
    for (const uint64_t id : rows) outside |= (id - first) | (last - id);
    ids.insert(ids.end(), rows.begin(), rows.end());
  }
  return outside >> 63 != 0 ? Damaged("a row id outside its segment") : Status::OK();
}

Result<ScalarSegmentWriter> ScalarSegmentWriter::Create(std::shared_ptr<Store> store,
                                                        size_t key_width) {
  ARROW_ASSIGN_OR_RAISE(auto blocks, BlobWriter::Create(store, NewFilePath(kIndexFolder)));
  return ScalarSegmentWriter(std::move(store), std::move(blocks), key_width);
}

Status ScalarSegmentWriter::Add(std::string_view key, RowId id) {
  if (key.size() > kMaxScalarKeyBytes) {
    return InvalidInput("row ", id, " has a value of more than 1 GiB, which cannot be indexed");
  }
  if (block_.empty()) first_keys_.emplace_back(key);
  block_.Add(key, id);
  return block_.full() ? FlushBlock() : Status::OK();
}

Status ScalarSegmentWriter::FlushBlock() {
  ARROW_ASSIGN_OR_RAISE(const ByteRange range, blocks_->Append(AsBytes(block_.Finish())));
  offsets_.push_back(range.offset);
  sizes_.push_back(range.size);
  return CheckInterrupt();
}

Result<ScalarSegmentFiles> ScalarSegmentWriter::Finish(const Coverage& coverage,
                                                       NewFiles& new_files) {
  if (!block_.empty()) ARROW_RETURN_NOT_OK(FlushBlock());
  ScalarSegmentFiles files;
  ARROW_ASSIGN_OR_RAISE(files.blocks, blocks_->Finish());
  new_files.Add(files.blocks);
  RecordWriter record(kScalarDirectoryKind);
  coverage.Put(record);
  record.PutStrings("first_keys", first_keys_);
  record.Put<int64_t>("block_offsets", offsets_);
  record.Put<int64_t>("block_sizes", sizes_);
  ARROW_ASSIGN_OR_RAISE(files.directory, record.Write(*store_, NewFilePath(kIndexFolder)));
  new_files.Add(files.directory);
  return files;
}

}  // namespace pilum
