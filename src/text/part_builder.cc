#include "text/part_builder.h"

#include <algorithm>
#include <queue>
#include <utility>

#include "base/interrupt.h"
#include "base/machine.h"
#include "base/parallel.h"
#include "filter/keys.h"

namespace pilum {
namespace {

// How a build shares out its memory: half for runs, a quarter for the chunks of text that threads
// work on, and an eighth for what they remember of words.
struct TextBudget {
  static constexpr int64_t kLeastBytes = int64_t{1} << 20;
  static constexpr int64_t kBytesPerRow = 12;  // its length, in a vector that grows
  static constexpr int64_t kBytesPerThread = int64_t{4} << 20;
  static constexpr int64_t kWorkPerTextByte = 24;  // at worst, when each character is two terms
  static constexpr int64_t kMaxChunkBytes = int64_t{2} << 20;  // larger ones fall out of the cache
  static constexpr int64_t kMaxVocabularyBytes = int64_t{64} << 20;

  int threads = 1;
  int64_t run_bytes = 0;
  int64_t chunk_bytes = 0;
  int64_t vocabulary_bytes = 0;

  static Result<TextBudget> Make(const Resources& resources, int64_t part_rows) {
    const int64_t limit = resources.memory_limit ? *resources.memory_limit : AvailableMemory() / 2;
    const int64_t needed = std::max(kLeastBytes, 2 * kBytesPerRow * part_rows);
    if (limit < needed) {
      return InvalidInput("memory_limit is ", limit,
                          " bytes, but building this inverted index needs ", needed);
    }
    const int64_t spare = limit - kBytesPerRow * part_rows;
    ARROW_ASSIGN_OR_RAISE(const int most, ResolveThreads(resources.num_threads));
    const int64_t threads =
        std::clamp<int64_t>(std::min(spare / kBytesPerThread, part_rows), 1, most);
    return TextBudget{static_cast<int>(threads), spare / 2,
                      std::min(kMaxChunkBytes, spare / 4 / threads / kWorkPerTextByte),
                      std::min(kMaxVocabularyBytes, spare / 8 / threads)};
  }
};

// The next term of one run. Runs are in order of documents, so among equal terms the earlier wins.
struct RunHead {
  uint64_t prefix;
  std::string_view term;
  size_t run;

  bool operator>(const RunHead& other) const {
    if (prefix != other.prefix) return prefix > other.prefix;
    const int order = term.compare(other.term);
    return order != 0 ? order > 0 : run > other.run;
  }
};

}  // namespace

PartBuilder::PartBuilder(TextReader reader, const RowSet& rows, PartLimits limits, Spool runs,
                         const Resources& resources)
    : reader_(std::move(reader)),
      rows_(rows),
      limits_(limits),
      runs_(std::move(runs)),
      progress_(resources.progress_callback, "invert", rows.count()) {}

Result<std::unique_ptr<PartBuilder>> PartBuilder::Make(
    const Snapshot& snapshot, const std::string& column, const RowSet& rows,
    const TextSettings& settings, const Resources& resources, PartLimits limits) {
  ARROW_ASSIGN_OR_RAISE(const TextBudget budget,
                        TextBudget::Make(resources, std::min(rows.count(), limits.rows)));
  ARROW_ASSIGN_OR_RAISE(TextReader reader, TextReader::Open(snapshot, column, rows));
  auto builder = std::make_unique<PartBuilder>(
      std::move(reader), rows, limits, Spool(budget.run_bytes, resources.scratch_dir), resources);
  builder->chunk_bytes_ = budget.chunk_bytes;
  for (int i = 0; i < budget.threads; ++i) {
    ARROW_ASSIGN_OR_RAISE(Analyzer analyzer, Analyzer::Make(settings));
    builder->inverters_.emplace_back(std::move(analyzer), budget.vocabulary_bytes);
  }
  return builder;
}

Status PartBuilder::InvertRows(std::vector<uint32_t>& lengths) {
  const int64_t chunk_rows = chunk_bytes_ / 8;  // empty texts take memory too
  for (int64_t bytes = 0;;) {
    std::vector<TextChunk> chunks;
    std::vector<Doc> first_docs;
    while (chunks.size() < inverters_.size()) {
      ARROW_ASSIGN_OR_RAISE(TextChunk chunk,
                            reader_.Read(std::min(chunk_rows, limits_.rows - std::ssize(lengths)),
                                         std::min(chunk_bytes_, limits_.text_bytes - bytes)));
      if (chunk.texts.empty()) break;
      bytes += chunk.bytes;
      first_docs.push_back(static_cast<Doc>(lengths.size()));
      for (const std::string_view text : chunk.texts)
        lengths.push_back(text.data() == nullptr ? 0 : 1);
      chunks.push_back(std::move(chunk));
    }
    if (chunks.empty()) return Status::OK();
    std::vector<std::string> runs(chunks.size());
    ARROW_RETURN_NOT_OK(
        ParallelFor(static_cast<int>(chunks.size()), std::ssize(chunks), [&](int64_t i) {
          return inverters_[i]
              .Invert(std::move(chunks[i].texts), first_docs[i],
                      std::span(lengths).subspan(first_docs[i]))
              .Value(&runs[i]);
        }));
    for (std::string& run : runs) ARROW_RETURN_NOT_OK(runs_.Add(std::move(run)));
    progress_.Advance(std::ssize(lengths) - first_docs[0]);
    ARROW_RETURN_NOT_OK(CheckInterrupt());
  }
}

Status PartBuilder::MergeRuns(std::span<const uint32_t> lengths, const Sink& sink, TextPart& part) {
  const std::vector<Mapping> runs = runs_.Take();
  std::vector<RunReader> readers;
  std::priority_queue<RunHead, std::vector<RunHead>, std::greater<>> heads;
  const auto queue = [&](size_t i) {
    if (!readers[i].done()) heads.push({LeadingWord(readers[i].term()), readers[i].term(), i});
  };
  for (const Mapping& run : runs) {
    readers.emplace_back(run.bytes);
    queue(readers.size() - 1);
  }
  PostingsWriter postings(lengths);
  PageWriter page;
  while (!heads.empty()) {
    const std::string_view term = heads.top().term;
    while (!heads.empty() && heads.top().term == term) {
      const size_t run = heads.top().run;
      heads.pop();
      readers[run].MoveTermTo(postings);
      queue(run);
    }
    if (page.empty()) part.first_terms.emplace_back(term);
    page.Add(term, postings.Finish());
    postings.Clear();
    if (!page.full() && !heads.empty()) continue;
    const int64_t terms_size = page.terms_size();
    ARROW_ASSIGN_OR_RAISE(const ByteRange range, sink(AsBytes(page.Finish())));
    part.pages.push_back({range.offset, terms_size});
    ARROW_RETURN_NOT_OK(CheckInterrupt());
  }
  return Status::OK();
}

Result<TextPart> PartBuilder::Next(const Sink& sink) {
  std::vector<uint32_t> lengths;
  ARROW_RETURN_NOT_OK(InvertRows(lengths));
  TextPart part;
  part.rows =
      rows_.Intersect(RowSet::Range(rows_.Select(0), rows_.Select(std::ssize(lengths) - 1) + 1));
  rows_ = rows_.Subtract(part.rows);
  for (const uint32_t length : lengths) {
    part.num_texts += length > 0 ? 1 : 0;
    part.total_length += length > 0 ? length - 1 : 0;
  }
  part.length_bits = BitsFor(lengths);
  std::string packed;
  AppendPacked(lengths, part.length_bits, packed);
  ARROW_ASSIGN_OR_RAISE(part.lengths, sink(AsBytes(packed)));
  ARROW_RETURN_NOT_OK(MergeRuns(lengths, sink, part));
  if (done()) progress_.Finish();
  return part;
}

}  // namespace pilum
