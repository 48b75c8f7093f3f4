// The inverted index: texts and queries, and its stored bytes.
#include <arrow/json/from_string.h>
#include <arrow/record_batch.h>

#include <algorithm>

#include "edit/changes.h"
#include "fuzz.h"
#include "store/record_file.h"
#include "text/phrase.h"
#include "text/rank.h"
#include "text/segment.h"

namespace pilum::fuzz {
namespace {

struct StoredSegment {
  std::string directory;
  std::shared_ptr<const CheckedFile> file;
};

StoredSegment ValidSegment() {
  const auto store = *OpenScratchStore(std::nullopt);
  const auto texts = *arrow::json::ArrayFromJSONString(
      arrow::struct_({{"text", arrow::utf8()}}), R"([["a wing"], [null], ["wing wing jet"]])");
  const auto rows = *arrow::RecordBatchReader::Make({*arrow::RecordBatch::FromStructArray(texts)});
  const SnapshotPtr snapshot = WriteTable(store, rows, {})->snapshot;
  NewFiles new_files(store);
  const auto files = *WriteTextSegment({snapshot, {}, new_files}, "text", 0,
                                       *TextSettings::Resolve({}), {.rows = 2});
  return {*store->ReadAll(files[0].path), *CheckedFile::Open(store, files[1])};
}

}  // namespace

// The input is both a row and a query.
void FuzzKeywords(std::string_view text) {
  static const TextSettings settings = *TextSettings::Resolve({});
  std::vector<uint32_t> lengths = {1};
  const std::string run = *Inverter(*Analyzer::Make(settings), 0).Invert({text}, 0, lengths);
  std::vector<std::string_view> terms;
  for (RunReader reader(AsBytes(run)); !reader.done();) {
    terms.push_back(reader.term());
    PostingsWriter postings(lengths);
    reader.MoveTermTo(postings);
  }
  Require(std::ranges::is_sorted(terms), "the terms of a run are in order");
  const Result<KeywordQuery> query = KeywordQuery::Parse(text, settings);
  Require(query.ok(), "any text is a query");
  for (const KeywordQuery::Term& term : query->terms) {
    Require(term.text.size() <= kMaxTermBytes, "a term is short");
    Require(std::ranges::binary_search(terms, term.text), "a row has the terms of its own text");
  }
}

// The input is a page whose first byte is the size of its terms.
void FuzzPostings(std::string_view bytes) {
  constexpr Doc kDocs = 40000;
  static const std::vector<uint8_t> lengths(kDocs + 8, 9);
  static const TextPart part = {.rows = RowSet::Range(0, kDocs), .length_bits = 8};
  const std::string padded = std::string(bytes).append(64, '\0');
  const std::span<const uint8_t> page = AsBytes(padded);
  if (size_t{page[0]} >= bytes.size()) return;
  std::vector<Postings> lists;
  KeywordQuery::Phrase phrase;
  for (PageReader reader(page.subspan(1, page[0]), 1); reader.Next();) {
    const auto& [num_docs, docs, positions] = reader.entry();
    if (positions.offset + positions.size > std::ssize(bytes)) break;
    const Postings postings = {num_docs, page.subspan(docs.offset, docs.size),
                               page.subspan(positions.offset, positions.size)};
    phrase.push_back({lists.size(), static_cast<uint32_t>(lists.size())});
    lists.push_back(postings);
  }
  if (lists.empty()) return;
  const Bm25 bm25(kDocs, 8);
  const std::vector<float> weights(lists.size(), 1);
  PartQuery query = {part, lengths, bm25, lists, weights, part.rows};
  for (const bool as_phrase : {false, true}) {
    if (as_phrase)
      RequireOkOr(ErrorKind::kCorrupt, KeepWithPhrase(part, phrase, lists, query.docs));
    BestRows best(3);
    RequireOkOr(ErrorKind::kCorrupt, RankPart(query, best).status());
    for (const ScoredRow& row : std::move(best).Finish())
      Require(row.row < kDocs, "a row is the part's");
  }
}

void FuzzTextDirectory(std::string_view edits) {
  static const StoredSegment valid = ValidSegment();
  const std::string bytes = Edited(valid.directory, edits);
  const Result<Record> record = Record::Parse(bytes, "text_directory", "directory");
  Require(record.ok() || bytes != valid.directory, "the directory parses when it is not edited");
  if (!record.ok()) return;
  const Result<TextSegment> segment = TextSegment::Parse(*record, valid.file);
  RequireOkOr(ErrorKind::kCorrupt, segment.status());
  if (!segment.ok()) return;
  for (const TextPartPtr& part : segment->parts)
    RequireOkOr(ErrorKind::kCorrupt, VerifyPart(*part));
}

}  // namespace pilum::fuzz
