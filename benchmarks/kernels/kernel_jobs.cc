// Each kernel, on a shape that a build or a search gives it. The data is in the nearest cache that
// holds it, unless the name says otherwise.
#include <memory>
#include <numeric>

#include "../../tests/cpp/support/random_values.h"
#include "jobs.h"
#include "kernels/crc32c.h"

namespace pilum::benchmarks {
namespace {

constexpr size_t kDimension = 768;
constexpr size_t kPositions = 32;  // rows in one call of a kernel that takes positions

class JobList {
 public:
  explicit JobList(const Kernels& table) : k_(table) {}

  void AddDistances() {
    const size_t n = kDimension;
    Add("`dot`, 768 dimensions", kCacheBytes, 8 * n,
        [k = k_, a = Floats(n), b = Floats(n)] { k.dot(a.data(), b.data(), n); });
    Add("`l2`, 768 dimensions", kCacheBytes, 8 * n,
        [k = k_, a = Floats(n), b = Floats(n)] { k.l2(a.data(), b.data(), n); });
    Add("`l2`, 768 dimensions, from memory", kMemoryBytes, 4 * n,
        [k = k_, a = Floats(n), rows = Buffer<float>(kBeyondCaches / 4, 1),
         at = size_t{0}]() mutable {
          k.l2(a.data(), rows.data() + at, n);
          at = at + 2 * n <= rows.size() ? at + n : 0;
        });
    Add("`hamming`, 1,024 bits", kCacheBytes, 256,
        [k = k_, a = Bytes(128), b = Bytes(128)] { k.hamming(a.data(), b.data(), 128); });
    Add("`to_float`, 768 of uint8", kCacheBytes, 5 * n,
        [k = k_, in = Bytes(n), out = Floats(n)]() mutable {
          k.to_float(ValueType::kUInt8, in.data(), n, out.data());
        });
    Add("`Crc32c`, pages from memory", kMemoryBytes, 4096,
        [pages = Buffer<uint8_t>(kBeyondCaches, 1), at = size_t{0}]() mutable {
          Crc32c({pages.data() + at, 4096});
          at = (at + 4096) % kBeyondCaches;
        });
  }

  void AddTraining() {
    const size_t n = kDimension;
    Add("`quantize_row`, 768 dimensions", kCacheBytes, 10 * n,
        [k = k_, x = Floats(n), origin = Floats(n), out = Words(n)]() mutable {
          k.quantize_row(x.data(), origin.data(), n, 1000, out.data());
        });
    AddPanelScores("`panel_scores`, 32 rows by 64 points of 128", 32);
    AddPanelScores("`panel_scores`, 1 row by 64 points of 128", 1);
    Add("`argmin` of 256", kCacheBytes, 4 * 256,
        [k = k_, values = Floats(256)] { k.argmin(values.data(), 256); });
    Add("`fold_minima`, 2,048 into 128", kCacheBytes, 4 * (2048 + 128),
        [k = k_, values = Floats(2048), out = Floats(128)]() mutable {
          k.fold_minima(values.data(), 2048, 128, out.data());
        });
    Add("`count_below` of 256", kCacheBytes, 4 * 256,
        [k = k_, values = Floats(256)] { k.count_below(values.data(), 256, 0); });
    Add("`positions_below` of 2,048", kCacheBytes, 8 * 2048,
        [k = k_, values = Floats(2048), out = Buffer<uint32_t>(2048)]() mutable {
          k.positions_below(values.data(), 2048, -0.9F, out.data());
        });
    Add("`add_fixed_point`, 768 dimensions", kCacheBytes, 24 * n,
        [k = k_, x = Floats(n), anchor = Floats(n), sum = Buffer<int64_t>(n, 0)]() mutable {
          k.add_fixed_point(x.data(), anchor.data(), n, 1000, sum.data());
        });
  }

  void AddEncoding() {
    const auto rows = std::make_shared<Matrix>(testing::RandomMatrix(random_, kBlockRows, 64));
    Add("`residual_tile`, 64 dimensions", kCacheBytes, 12 * 64 * kBlockRows,
        [k = k_, rows, pointers = rows->rows(), tile = Floats(64 * kBlockRows)]() mutable {
          k.residual_tile(pointers.data(), pointers.data(), 64, tile.data());
        });
    AddNearestCodewords("`nearest_codewords`, 16 of width 2", 16, 2);
    AddNearestCodewords("`nearest_codewords`, 256 of width 8", 256, 8);
    // These factors keep the norm, so that repeating the transform does not overflow.
    Add("`hadamard`, 1,024 dimensions", kFloatProducts, 11 * 1024,
        [k = k_, x = Floats(1024), factors = Buffer<float>(1024, 1.0F / 32)]() mutable {
          k.hadamard(x.data(), factors.data(), 1024);
        });
  }

  void AddTables() {
    constexpr size_t kTables = 64;
    constexpr size_t kEntries = kTables * kTableEntries;
    std::vector<uint32_t> bounds(kTables + 1);
    for (size_t t = 0; t <= kTables; ++t) bounds[t] = 2 * t;
    Add("`product_tables`, 64 of width 2", kCacheBytes, 12 * kEntries,
        [k = k_, bounds, query = Floats(2 * kTables), codewords = Floats(2 * kEntries),
         out = Floats(kEntries)]() mutable {
          k.product_tables(query.data(), bounds.data(), kTables, codewords.data(), kTableEntries,
                           out.data());
        });
    Add("`bit_tables`, 64", kCacheBytes, 4 * kEntries,
        [k = k_, query = Floats(4 * kTables), out = Floats(kEntries)]() mutable {
          k.bit_tables(query.data(), kTables, out.data());
        });
    Add("`quantize_tables`, 64", kCacheBytes, 9 * kEntries,
        [k = k_, values = Floats(kEntries), out = Bytes(kEntries)]() mutable {
          k.quantize_tables(values.data(), kTables, out.data());
        });
  }

  void AddScans() {
    AddFastScan("`fast_scan`, 32 code bytes", 32, false);
    AddFastScan("`fast_scan`, 192 code bytes", 192, false);
    AddFastScan("`fast_scan`, 32 code bytes, from memory", 32, true);
    std::vector<uint32_t> positions(kPositions);
    std::iota(positions.begin(), positions.end(), 0);
    const std::vector<int32_t> out(kPositions);
    const size_t n = 256;
    Add("`packed_dots`, 32 rows of 256 by 4 bits", kWordProducts, kPositions * n,
        [k = k_, positions, out = out, codes = Bytes(kPositions * n / 2),
         query = Words(n)]() mutable {
          k.packed_dots({codes.data(), n / 2, n / 64, 4, query.data()}, positions.data(),
                        kPositions, out.data());
        });
    Add("`byte_dots`, 32 rows of 256", kByteProducts, kPositions * n,
        [k = k_, positions, out = out, rows = Buffer<uint8_t>(kPositions * n, 3)]() mutable {
          k.byte_dots(rows.data(), n, 0, positions.data(), kPositions, out.data());
        });
    Add("`word_dots`, 32 rows of 256", kWordProducts, kPositions * n,
        [k = k_, positions, out = out, rows = Buffer<uint8_t>(kPositions * 2 * n, 1)]() mutable {
          k.word_dots(rows.data(), 2 * n, 0, positions.data(), kPositions, out.data());
        });
  }

  std::vector<Job> Take() { return std::move(jobs_); }

 private:
  void Add(const char* name, Resource resource, size_t amount, std::function<void()> run) {
    jobs_.push_back({name, resource, static_cast<double>(amount), std::move(run)});
  }

  Buffer<float> Floats(size_t count) { return testing::RandomValues<float>(random_, count, -1, 1); }
  Buffer<uint8_t> Bytes(size_t count) {
    return testing::RandomValues<uint8_t>(random_, count, 0, 256);
  }
  Buffer<int16_t> Words(size_t count) {
    return testing::RandomValues<int16_t>(random_, count, -1000, 1000);
  }

  void AddPanelScores(const char* name, size_t count) {
    constexpr size_t kPoints = 64;
    constexpr size_t kPairs = 64;
    const auto row_values = std::make_shared<Buffer<int16_t>>(Words(count * 2 * kPairs));
    std::vector<QuantizedRow> rows(count);
    for (size_t r = 0; r < count; ++r) rows[r] = {row_values->data() + r * 2 * kPairs, 1};
    Add(name, kWordProducts, count * kPoints * 2 * kPairs,
        [k = k_, row_values, rows, values = Words(kPoints * 2 * kPairs), terms = Floats(kPoints),
         out = Floats(count * kPoints)]() mutable {
          const PanelView view = {values.data(), terms.data(), terms.data(), kPoints / kPanelPoints,
                                  kPairs};
          k.panel_scores(rows.data(), rows.size(), view, out.data());
        });
  }

  void AddNearestCodewords(const char* name, size_t size, size_t width) {
    Add(name, kFloatProducts, kBlockRows * size * width,
        [k = k_, size, width, tile = Floats(width * kBlockRows), codebook = Floats(size * width),
         norms = Floats(size), codes = Bytes(kBlockRows)]() mutable {
          k.nearest_codewords(tile.data(), width, codebook.data(), norms.data(), size,
                              codes.data());
        });
  }

  // One block a run. Bytes of 0x3f make an ordinary float, and any byte is as fast a code.
  void AddFastScan(const char* name, size_t code_bytes, bool from_memory) {
    const size_t size = (code_bytes + sizeof(float)) * kBlockRows;
    const size_t blocks = from_memory ? kBeyondCaches / size : 1;
    Add(name, from_memory ? kMemoryBytes : kLookups,
        from_memory ? size : 2 * code_bytes * kBlockRows,
        [k = k_, code_bytes, size, tables = Bytes(2 * code_bytes * kTableEntries),
         codes = Buffer<uint8_t>(blocks * size, 0x3f), out = Floats(kBlockRows),
         at = size_t{0}]() mutable {
          const size_t next = at + size < codes.size() ? at + size : 0;
          k.fast_scan({tables.data(), code_bytes, 1, 1}, {&codes[at]}, {&codes[next]}, 0,
                      out.data());
          at = next;
        });
  }

  const Kernels& k_;
  Random random_{1};
  std::vector<Job> jobs_;
};

}  // namespace

std::vector<Job> KernelJobs(const Kernels& table) {
  JobList list(table);
  list.AddDistances();
  list.AddTraining();
  list.AddEncoding();
  list.AddTables();
  list.AddScans();
  return list.Take();
}

}  // namespace pilum::benchmarks
