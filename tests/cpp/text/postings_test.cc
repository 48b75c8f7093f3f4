#include "text/postings.h"

#include <gtest/gtest.h>

#include <map>

#include "base/hash.h"
#include "text/bm25.h"

namespace pilum::testing {
namespace {

TEST(Packing, KeepsValuesOfEveryWidth) {
  Random random(1);
  for (int bits = 0; bits <= kMaxPackedBits; ++bits) {
    std::vector<uint32_t> values(77);
    for (uint32_t& value : values) value = random.Below(uint64_t{1} << bits);
    std::string bytes;
    AppendPacked(values, bits, bytes);
    ASSERT_EQ(bytes.size(), PackedBytes(values.size(), bits));
    bytes.append(8, '\xFF');
    const PackedValues packed = {reinterpret_cast<const uint8_t*>(bytes.data()), bits};
    for (size_t i = 0; i < values.size(); ++i) ASSERT_EQ(packed[i], values[i]) << bits;
  }
}

// Random postings, as positions by document and as bytes.
struct MadeUpPostings {
  static constexpr Doc kDocs = 100000;

  MadeUpPostings(Random& random, size_t count) {
    while (positions.size() < count) {
      const auto doc = static_cast<Doc>(random.Below(kDocs));
      std::vector<uint32_t>& own = positions[doc];
      own.clear();
      const uint64_t times =
          positions.size() == 130 ? 70000 : 1 + random.Below(1 + random.Below(9));
      for (uint32_t at = 0; own.size() < times; ++at) own.push_back(at += random.Below(40));
      lengths[doc] = 1 + own.size() + random.Below(random.Below(2) == 0 ? 5 : 100000);
    }
    PostingsWriter writer(lengths);
    for (const auto& [doc, own] : positions) {
      for (const uint32_t position : own) writer.Add(doc, position);
    }
    const Postings written = writer.Finish();
    bytes.assign(written.docs.begin(), written.docs.end());
    bytes.insert(bytes.end(), written.positions.begin(), written.positions.end());
    bytes.resize(bytes.size() + 8);
    const std::span<const uint8_t> all = bytes;
    postings = {written.num_docs, all.first(written.docs.size()),
                all.subspan(written.docs.size(), written.positions.size())};
  }

  std::map<Doc, std::vector<uint32_t>> positions;
  std::vector<uint32_t> lengths = std::vector<uint32_t>(kDocs);
  std::vector<uint8_t> bytes;
  Postings postings;
};

constexpr size_t kPostingCounts[] = {1, 127, 128, 129, 256, 1000};

TEST(Postings, SeekingFindsEachDocumentAndItsPositions) {
  Random random(2);
  for (const size_t count : kPostingCounts) {
    const MadeUpPostings made(random, count);
    for (const uint64_t stride : {50, 20000}) {
      PostingsCursor cursor(made.postings, MadeUpPostings::kDocs);
      std::vector<uint32_t> positions;
      for (Doc target = 0;; target += random.Below(stride)) {
        const auto next = made.positions.lower_bound(target);
        ASSERT_EQ(cursor.Seek(target), next == made.positions.end() ? kNoDoc : next->first);
        if (next == made.positions.end()) break;
        cursor.ReadPositions(positions);
        ASSERT_EQ(positions, next->second);
        target = next->first;
      }
      EXPECT_FALSE(cursor.damaged());
    }
  }
}

TEST(Postings, NoScoreExceedsItsBlocksBoundAtAnyAverageLength) {
  Random random(3);
  for (const size_t count : kPostingCounts) {
    const MadeUpPostings made(random, count);
    for (const double average : {0.01, 7.0, 1e6}) {
      const Bm25 bm25(MadeUpPostings::kDocs, average);
      PostingsCursor cursor(made.postings, MadeUpPostings::kDocs);
      for (uint32_t block = 0; block < cursor.num_blocks(); ++block) {
        const std::span<const Doc> docs = cursor.Load(block);
        for (size_t i = 0; i < docs.size(); ++i) {
          ASSERT_LE(bm25.Score(3, cursor.CountAt(i), made.lengths[docs[i]] - 1),
                    bm25.Bound(3, cursor.head(block)));
        }
      }
    }
  }
}

TEST(Postings, ThoseThatAreCutShortOrTooHighAreDamaged) {
  Random random(4);
  const MadeUpPostings made(random, 300);
  Postings cut = made.postings;
  cut.docs = cut.docs.first(cut.docs.size() - 1);
  const Doc last = made.positions.rbegin()->first;
  for (PostingsCursor cursor :
       {PostingsCursor(cut, MadeUpPostings::kDocs), PostingsCursor(made.postings, last)}) {
    EXPECT_EQ(cursor.Seek(last), kNoDoc);
    EXPECT_TRUE(cursor.damaged());
  }
}

TEST(Postings, ACountNeedsBytesForItsPositions) {
  const std::vector<uint32_t> lengths = {4};
  PostingsWriter writer(lengths);
  for (const uint32_t position : {0, 1, 2}) writer.Add(0, position);
  const Postings written = writer.Finish();
  const auto padded = [](std::span<const uint8_t> bytes) {
    std::vector<uint8_t> copy(bytes.size() + 8);
    std::ranges::copy(bytes, copy.begin());
    return copy;
  };
  const std::vector<uint8_t> docs = padded(written.docs);
  std::vector<uint8_t> positions = padded(written.positions);
  for (const bool has_bits : {true, false}) {
    if (!has_bits) positions[0] = 0;
    PostingsCursor cursor({1, docs, positions}, 1);
    ASSERT_EQ(cursor.Seek(0), 0);
    std::vector<uint32_t> found;
    cursor.ReadPositions(found);
    EXPECT_EQ(cursor.damaged(), !has_bits);
    EXPECT_EQ(found.size(), has_bits ? 3 : 0);
  }
}

}  // namespace
}  // namespace pilum::testing
