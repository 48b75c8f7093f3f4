#include "text/rank.h"

#include <algorithm>
#include <array>
#include <bit>
#include <memory>

#include "base/interrupt.h"

namespace pilum {
namespace {

// Windows start small, so that there is soon a score to beat, and double up to what fits the cache.
constexpr Doc kFirstWindow = 1024;
constexpr Doc kLargestWindow = 16384;

// Sums of scores for the documents of a window. All zero between windows.
class WindowSums {
 public:
  void Add(Doc offset, float score) {
    sums_[offset] += score;
    touched_[offset / 64] |= uint64_t{1} << (offset % 64);
    touched_words_[offset / 4096] |= uint64_t{1} << (offset / 64 % 64);
  }

  // Calls take(offset, sum) in order.
  template <typename Take>
  void Drain(const Take& take) {
    for (size_t top = 0; top < touched_words_.size(); ++top) {
      for (uint64_t words = std::exchange(touched_words_[top], 0); words != 0; words &= words - 1) {
        const size_t word = top * 64 + std::countr_zero(words);
        for (uint64_t bits = std::exchange(touched_[word], 0); bits != 0; bits &= bits - 1) {
          const auto offset = static_cast<Doc>(word * 64 + std::countr_zero(bits));
          take(offset, std::exchange(sums_[offset], 0));
        }
      }
    }
  }

 private:
  std::array<double, kLargestWindow> sums_ = {};
  std::array<uint64_t, kLargestWindow / 64> touched_ = {};
  std::array<uint64_t, kLargestWindow / 4096> touched_words_ = {};
};

struct ScoredDoc {
  Doc doc;
  double score;
};

// Each thread keeps one.
struct RankBuffers {
  WindowSums sums;
  std::array<ScoredDoc, kLargestWindow> candidates;
};

class PartRanker {
 public:
  PartRanker(const PartQuery& query, BestRows& best, RankBuffers& buffers)
      : query_(query),
        best_(best),
        buffers_(buffers),
        lengths_{query.lengths.data(), query.part.length_bits},
        first_row_(query.part.rows.Select(0)),
        has_gaps_(query.part.rows.end() - first_row_ != query.part.rows.count()) {
    terms_.reserve(query.postings.size());
    for (size_t i = 0; i < query.postings.size(); ++i) {
      if (query.postings[i].num_docs == 0 || query.weights[i] == 0) continue;
      order_.push_back(
          &terms_.emplace_back(query.postings[i], query.part.num_docs(), query.weights[i]));
    }
  }

  Result<int64_t> Run() {
    constexpr int kWindowsPerPoll = 64;
    std::span<const Doc> given = query_.docs ? std::span(*query_.docs) : std::span<const Doc>();
    Doc size = kFirstWindow;
    for (int windows = 1; !order_.empty() && (!query_.docs || !given.empty()); ++windows) {
      begin_ = query_.docs ? given.front() : end_;
      end_ = begin_ + size;
      size = std::min(2 * size, kLargestWindow);
      const double total = BoundTerms();
      size_t optional = order_.size();
      num_candidates_ = 0;
      if (query_.docs) {
        for (; !given.empty() && given.front() < end_; given = given.subspan(1)) {
          buffers_.candidates[num_candidates_++] = {given.front(), 0};
        }
      } else {
        optional = ScoreEssentialTerms(total);
      }
      while (optional > 0 && num_candidates_ > 0) LookUp(*order_[--optional]);
      OfferCandidates();
      if (windows % kWindowsPerPoll == 0) ARROW_RETURN_NOT_OK(CheckInterrupt());
    }
    const auto is_damaged = [](const Term& term) { return term.cursor.damaged(); };
    if (std::ranges::any_of(terms_, is_damaged)) return query_.part.Damaged();
    return scored_;
  }

 private:
  struct Term {
    Term(const Postings& postings, Doc part_docs, float term_weight)
        : cursor(postings, part_docs), weight(term_weight) {}

    PostingsCursor cursor;
    float weight;
    float bound = 0;       // in this window
    double bounds_to = 0;  // the sum of that and those before it in `order_`
  };

  RowId RowOf(Doc doc) const { return has_gaps_ ? query_.part.rows.Select(doc) : first_row_ + doc; }

  // Drops the terms that have ended, and puts those first that bring the least for their postings.
  double BoundTerms() {
    std::erase_if(order_, [&](Term* term) {
      PostingsCursor& cursor = term->cursor;
      term->bound = 0;
      uint32_t block = cursor.BlockOf(begin_);
      if (block == cursor.num_blocks() || begin_ >= query_.part.num_docs()) return true;
      for (Doc last = 0; block < cursor.num_blocks() && last < end_ - 1; ++block) {
        const BlockHead head = cursor.head(block);
        term->bound = std::max(term->bound, query_.bm25.Bound(term->weight, head));
        last = head.last_doc;
      }
      return false;
    });
    std::sort(order_.begin(), order_.end(), [](const Term* a, const Term* b) {
      return double{a->bound} * b->cursor.num_docs() < double{b->bound} * a->cursor.num_docs();
    });
    double sum = 0;
    for (Term* term : order_) term->bounds_to = sum += term->bound;
    return sum;
  }

  // Leaves the candidates that the optional terms can still lift. Returns how many those are.
  size_t ScoreEssentialTerms(double total) {
    const double threshold = best_.threshold();
    size_t optional = 0;
    while (optional < order_.size() && order_[optional]->bounds_to <= threshold) ++optional;
    for (size_t i = optional; i < order_.size(); ++i)
      ScoreAll(*order_[i], threshold - (total - order_[i]->bound));
    const double least = threshold - (optional == 0 ? 0 : order_[optional - 1]->bounds_to);
    ScoredDoc* const candidates = buffers_.candidates.data();
    size_t count = 0;
    buffers_.sums.Drain([&](Doc offset, double sum) {
      candidates[count] = {begin_ + offset, sum};
      count += sum > least ? 1 : 0;
    });
    num_candidates_ = count;
    return optional;
  }

  // It skips the blocks that cannot score above `least`. Their rows are out whatever else they
  // have, so it does no harm that their sums come out too low.
  void ScoreAll(Term& term, double least) {
    PostingsCursor& cursor = term.cursor;
    const Bm25 bm25 = query_.bm25;
    const PackedValues lengths = lengths_;
    const Doc begin = begin_;
    const Doc end = end_;
    Doc last = 0;
    for (uint32_t block = cursor.BlockOf(begin); block < cursor.num_blocks() && last < end - 1;
         ++block) {
      const BlockHead head = cursor.head(block);
      last = head.last_doc;
      if (bm25.Bound(term.weight, head) <= least) continue;
      const std::span<const Doc> docs = cursor.Load(block);
      size_t i = docs.empty() || docs[0] >= begin
                     ? 0
                     : std::ranges::lower_bound(docs, begin) - docs.begin();
      const size_t first = i;
      for (; i < docs.size() && docs[i] < end; ++i) {
        buffers_.sums.Add(docs[i] - begin,
                          bm25.Score(term.weight, cursor.CountAt(i), lengths[docs[i]] - 1));
      }
      scored_ += static_cast<int64_t>(i - first);
    }
  }

  // Adds an optional term to the candidates, and drops those that can no longer get in.
  void LookUp(Term& term) {
    const double least = best_.threshold() - (term.bounds_to - term.bound);
    size_t kept = 0;
    for (ScoredDoc candidate : std::span(buffers_.candidates).first(num_candidates_)) {
      if (term.cursor.Seek(candidate.doc) == candidate.doc) {
        candidate.score +=
            query_.bm25.Score(term.weight, term.cursor.count(), lengths_[candidate.doc] - 1);
        ++scored_;
      }
      buffers_.candidates[kept] = candidate;
      kept += candidate.score > least ? 1 : 0;
    }
    num_candidates_ = kept;
  }

  void OfferCandidates() {
    for (const auto& [doc, score] : std::span(buffers_.candidates).first(num_candidates_)) {
      if (score <= best_.threshold()) continue;
      const RowId row = RowOf(doc);
      if (query_.allowed.Contains(row)) best_.Offer({static_cast<float>(score), row});
    }
  }

  const PartQuery& query_;
  BestRows& best_;
  RankBuffers& buffers_;
  const PackedValues lengths_;
  const RowId first_row_;
  const bool has_gaps_;
  std::vector<Term> terms_;
  std::vector<Term*> order_;
  Doc begin_ = 0;  // of the window
  Doc end_ = 0;
  size_t num_candidates_ = 0;
  int64_t scored_ = 0;
};

}  // namespace

Result<int64_t> RankPart(const PartQuery& query, BestRows& best) {
  // Taken out while in use: a signal handler that CheckInterrupt runs may search too.
  thread_local std::unique_ptr<RankBuffers> spare;
  std::unique_ptr<RankBuffers> buffers = spare ? std::move(spare) : std::make_unique<RankBuffers>();
  Result<int64_t> scored = PartRanker(query, best, *buffers).Run();
  spare = std::move(buffers);
  return scored;
}

}  // namespace pilum
