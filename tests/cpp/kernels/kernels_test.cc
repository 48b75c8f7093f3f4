// Holds every instruction set that this processor has against the portable reference, and the
// reference against definitions.
#include "kernels/kernels.h"

#include <gtest/gtest.h>

#include <array>
#include <bit>
#include <cmath>
#include <numeric>
#include <string_view>

#include "kernels/instruction_sets.h"
#include "support/random_values.h"

namespace pilum {
namespace {

using testing::RandomValues;

constexpr std::array<size_t, 11> kSizes = {1, 2, 7, 8, 15, 16, 33, 64, 100, 257, 784};

class KernelsTest : public ::testing::TestWithParam<const Kernels*> {
 protected:
  Buffer<float> Floats(size_t count) { return RandomValues<float>(random_, count, -1, 1); }
  Buffer<uint8_t> Bytes(size_t count) { return RandomValues<uint8_t>(random_, count, 0, 256); }

  // What `run` writes to a buffer of `count` values, with the kernels under test and the reference.
  template <typename T, typename Run>
  void ExpectSame(size_t count, double tolerance, Run run) {
    Buffer<T> actual(count + 1, 7);
    Buffer<T> expected(count + 1, 7);
    run(tested_, actual.data());
    run(PortableKernels(), expected.data());
    for (size_t i = 0; i < count; ++i) {
      ASSERT_NEAR(actual[i], expected[i], tolerance) << "at " << i << " of " << count;
    }
    ASSERT_EQ(actual[count], 7) << "wrote past " << count;
#ifdef __x86_64__
    if (std::string_view(tested_.name) != "avx512") return;
    std::fill(expected.begin(), expected.end(), 7);
    run(Avx2Kernels(), expected.data());
    ASSERT_EQ(actual, expected) << "AVX-512 must give the same bits as AVX2";
#endif
  }

  const Kernels& tested_ = *GetParam();
  Random random_{1};
};

TEST_P(KernelsTest, Distances) {
  for (const size_t n : kSizes) {
    const auto a = Floats(n);
    const auto b = Floats(n);
    const auto x = Bytes(n);
    const auto y = Bytes(n);
    double dot = 0;
    double l2 = 0;
    uint32_t hamming = 0;
    for (size_t i = 0; i < n; ++i) {
      dot += a[i] * b[i];
      l2 += (a[i] - b[i]) * (a[i] - b[i]);
      hamming += std::popcount<unsigned>(x[i] ^ y[i]);
    }
    EXPECT_NEAR(tested_.dot(a.data(), b.data(), n), dot, 1e-4);
    EXPECT_NEAR(tested_.l2(a.data(), b.data(), n), l2, 1e-5 * l2);
    // Every shorter length too, since one sum in another order often has the same bits.
    ExpectSame<float>(n, 1e-5 * l2, [&](const Kernels& k, float* out) {
      for (size_t i = 0; i < n; ++i) out[i] = k.l2(a.data(), b.data(), i + 1);
    });
    EXPECT_EQ(tested_.hamming(x.data(), y.data(), n), hamming);
  }
}

TEST_P(KernelsTest, ConvertsEveryValueType) {
  const std::array<uint16_t, 9> halves = {0x3c00, 0xc000, 0x7bff, 0x0001, 0x7c00,
                                          0xfc00, 0x0000, 0x3555, 0x7e00};
  std::array<float, 9> floats;
  tested_.to_float(ValueType::kFloat16, reinterpret_cast<const uint8_t*>(halves.data()), 9,
                   floats.data());
  EXPECT_TRUE(std::isnan(std::exchange(floats[8], 0.0F)));
  EXPECT_EQ(floats, (std::array<float, 9>{1, -2, 65504, 0x1p-24F, INFINITY, -INFINITY, 0,
                                          0.333251953125F, 0}));

  for (const ValueType type : {ValueType::kFloat16, ValueType::kFloat32, ValueType::kFloat64,
                               ValueType::kInt8, ValueType::kUInt8}) {
    for (const size_t n : kSizes) {
      auto bytes = Bytes(n * SizeOf(type));
      // Clearing the exponent's top bit keeps floats finite.
      for (size_t i = 1; i <= n && SizeOf(type) > 1; ++i) bytes[i * SizeOf(type) - 1] &= 0xbf;
      ExpectSame<float>(
          n, 0, [&](const Kernels& k, float* out) { k.to_float(type, bytes.data(), n, out); });
    }
  }
}

TEST_P(KernelsTest, RoundsDifferences) {
  for (const size_t n : kSizes) {
    auto x = Floats(n);
    const auto origin = Floats(n);
    ExpectSame<int16_t>(n, 0, [&](const Kernels& k, int16_t* out) {
      k.quantize_row(x.data(), origin.data(), n, 16000, out);
    });
    x[0] = 1e20F;
    ExpectSame<int64_t>(n, 0, [&](const Kernels& k, int64_t* out) {
      k.add_fixed_point(x.data(), origin.data(), n, 65536, out);
    });
  }
}

TEST_P(KernelsTest, PanelScores) {
  for (const size_t pairs : {1, 5, 64}) {
    for (const size_t panels : {1, 2, 3, 7, 9, 15}) {
      const size_t points = panels * kPanelPoints;
      const auto values = RandomValues<int16_t>(random_, points * pairs * 2, -2000, 2000);
      const auto row_values = RandomValues<int16_t>(random_, 15 * pairs * 2, -2000, 2000);
      const auto scales = Floats(points);
      const auto biases = Floats(points);
      std::vector<QuantizedRow> rows(15);
      for (size_t r = 0; r < rows.size(); ++r) rows[r] = {&row_values[r * pairs * 2], 1e-7F};
      const PanelView view = {values.data(), scales.data(), biases.data(), panels, pairs};
      ExpectSame<float>(rows.size() * points, 1e-5, [&](const Kernels& k, float* out) {
        k.panel_scores(rows.data(), rows.size(), view, out);
      });
    }
  }
}

TEST_P(KernelsTest, SelectsValuesBelowALimit) {
  for (const size_t n : {8, 16, 24, 72, 200}) {
    auto values = Floats(n);
    values[1] = NAN;
    values[2] = INFINITY;
    values[n - 1] = values[n - 3] = 0.25F;
    for (const float limit : {-2.0F, 0.25F, 0.5F, INFINITY}) {
      Buffer<uint32_t> expected;
      for (uint32_t i = 0; i < n; ++i) {
        if (values[i] < limit) expected.push_back(i);
      }
      Buffer<uint32_t> positions(n + 1, 7);
      const size_t count = tested_.positions_below(values.data(), n, limit, positions.data());
      ASSERT_EQ(positions[n], 7) << "wrote past " << n;
      positions.resize(count);
      EXPECT_EQ(positions, expected);
      EXPECT_EQ(tested_.count_below(values.data(), n, limit), expected.size());
    }
  }
}

TEST_P(KernelsTest, FoldsValuesIntoTheMinimaOfLanes) {
  for (const size_t n : {24, 32, 72, 200}) {
    for (const size_t lanes : {8, 16, 24}) {
      auto values = Floats(n);
      for (size_t i = 1; i < n; i += lanes) values[i] = NAN;  // a whole lane
      values[3] = values[n - 2] = NAN;
      values[4] = INFINITY;
      Buffer<float> expected(lanes + 1, INFINITY);
      for (size_t i = 0; i < n; ++i)
        expected[i % lanes] = std::fmin(expected[i % lanes], values[i]);
      Buffer<float> minima(lanes + 1, INFINITY);
      const ValueRange range = tested_.fold_minima(values.data(), n, lanes, minima.data());
      EXPECT_EQ(minima, expected);
      std::erase(expected, INFINITY);
      EXPECT_EQ(range.least, *std::min_element(expected.begin(), expected.end()));
      EXPECT_EQ(range.most, *std::max_element(expected.begin(), expected.end()));
    }
  }
}

TEST_P(KernelsTest, ArgminFindsTheFirstMinimum) {
  for (const size_t n : {8, 24, 64, 72, 200}) {
    for (size_t at = 0; at < n; ++at) {
      auto values = Floats(n);
      values[at] = values[n - 1] = -2;
      ASSERT_EQ(tested_.argmin(values.data(), n), at);
    }
    EXPECT_EQ(tested_.argmin(Buffer<float>(n, INFINITY).data(), n), 0);
  }
}

TEST_P(KernelsTest, EncodesTiles) {
  for (const size_t width : {1, 2, 3, 4, 8, 21}) {
    const Matrix rows = testing::RandomMatrix(random_, kBlockRows, width);
    const Matrix anchors = testing::RandomMatrix(random_, kBlockRows, width);
    ExpectSame<float>(width * kBlockRows, 0, [&](const Kernels& k, float* out) {
      k.residual_tile(rows.rows().data(), anchors.rows().data(), width, out);
    });
    for (const size_t size : {16, 256}) {
      // Eighths multiply exactly, so that ties must break alike.
      auto tile = Floats(width * kBlockRows);
      auto codebook = Floats(size * width);
      for (float& value : tile) value = std::round(value * 8) / 8;
      for (float& value : codebook) value = std::round(value * 8) / 8;
      std::vector<float> half_norms(size);
      for (size_t i = 0; i < codebook.size(); ++i) {
        half_norms[i / width] += codebook[i] * codebook[i] / 2;
      }
      ExpectSame<uint8_t>(kBlockRows, 0, [&](const Kernels& k, uint8_t* out) {
        k.nearest_codewords(tile.data(), width, codebook.data(), half_norms.data(), size, out);
      });
    }
  }
}

TEST_P(KernelsTest, Hadamard) {
  for (size_t n = 16; n <= 512; n *= 2) {
    const auto x = Floats(n);
    const auto factors = Floats(n);
    auto transformed = x;
    tested_.hadamard(transformed.data(), factors.data(), n);
    ExpectSame<float>(n, 1e-4, [&](const Kernels& k, float* out) {
      std::copy(x.begin(), x.end(), out);
      k.hadamard(out, factors.data(), n);
    });
    for (size_t i = 0; i < n; ++i) {
      double sum = 0;
      for (size_t j = 0; j < n; ++j)
        sum += (std::popcount(i & j) % 2 == 0 ? x[j] : -x[j]) * factors[j];
      ASSERT_NEAR(transformed[i], sum, 1e-4);
    }
  }
}

TEST_P(KernelsTest, BuildsTables) {
  const std::array<uint32_t, 6> bounds = {0, 1, 3, 5, 8, 17};
  const auto query = Floats(20);
  for (const size_t size : {16, 256}) {
    const auto codewords = Floats(17 * size);
    ExpectSame<float>(5 * size, 1e-5, [&](const Kernels& k, float* out) {
      k.product_tables(query.data(), bounds.data(), 5, codewords.data(), size, out);
    });
  }
  ExpectSame<float>(5 * kTableEntries, 1e-6,
                    [&](const Kernels& k, float* out) { k.bit_tables(query.data(), 5, out); });
  for (const size_t tables : {2, 6, 8, 66}) {
    const auto values = Floats(tables * kTableEntries);
    std::vector<TableScale> scales;
    ExpectSame<uint8_t>(values.size(), 0, [&](const Kernels& k, uint8_t* out) {
      scales.push_back(k.quantize_tables(values.data(), tables, out));
    });
    EXPECT_FLOAT_EQ(scales[0].step, scales[1].step);
    EXPECT_NEAR(scales[0].offset, scales[1].offset, 1e-4);
  }
}

TEST_P(KernelsTest, FastScan) {
  for (const size_t code_bytes : {1, 3, 4, 32, 98, 256, 257, 700}) {
    for (int factors = 0; factors <= 3; ++factors) {
      // Full tables are the worst case for 16-bit sums.
      const auto tables =
          factors == 0 ? Buffer<uint8_t>(32 * code_bytes, 255) : Bytes(32 * code_bytes);
      const FastScanQuery query = {tables.data(), code_bytes, factors, 0.001F,
                                   -0.5F,         0.25F,      2,       -1.5F};
      for (size_t width = kBlockStep; width <= kBlockRows; width += kBlockStep) {
        auto bytes = Bytes((code_bytes + 12) * width);
        std::memcpy(&bytes[code_bytes * width], Floats(3 * width).data(), 12 * width);
        const CodeBlock block = {bytes.data(), width};
        ExpectSame<float>(width, 1e-4, [&](const Kernels& k, float* out) {
          std::array<float, kBlockRows> all;
          k.fast_scan(query, block, block, 0, all.data());
          const float threshold = all[5];
          const uint32_t below = k.fast_scan(query, block, block, threshold, all.data());
          for (size_t r = 0; r < width; ++r) {
            EXPECT_EQ((below >> r & 1) != 0, all[r] < threshold);
            out[r] = all[r];
          }
        });
      }
    }
  }
}

TEST_P(KernelsTest, PackedDots) {
  const std::array<uint32_t, 7> positions = {4, 0, 8, 8, 1, 3, 7};
  for (const int width : {1, 2, 4, 8}) {
    for (const size_t n : kSizes) {
      const size_t groups = CeilDiv(n * width, 256);
      const size_t stride = CeilDiv(n * width, 8) + 3;
      const auto codes = Bytes(9 * stride + 32);
      const auto weights = RandomValues<int16_t>(random_, n, -1000, 1000);
      Buffer<int16_t> query(groups * 256 / width, 0);
      for (size_t j = 0; j < n; ++j) query[PackedSlot(j, width)] = weights[j];
      std::array<int32_t, 7> dots;
      tested_.packed_dots({codes.data(), stride, groups, width, query.data()}, positions.data(), 7,
                          dots.data());
      for (size_t i = 0; i < positions.size(); ++i) {
        int32_t sum = 0;
        for (size_t j = 0; j < n; ++j) {
          const uint8_t byte = codes[positions[i] * stride + j * width / 8];
          sum += weights[j] * (byte >> (j * width % 8) & ((1 << width) - 1));
        }
        ASSERT_EQ(dots[i], sum) << width << " bits, " << n << " values";
      }
    }
  }
}

template <typename Value, typename Dots>
void ExpectRowDots(Dots dots, const Buffer<Value>& rows, size_t n) {
  const std::array<uint32_t, 7> positions = {4, 0, 2, 2, 1, 3, 4};
  for (size_t count = 0; count <= positions.size(); ++count) {
    std::vector<int32_t> actual(count + 1, 7);
    std::vector<int32_t> expected = actual;
    dots(reinterpret_cast<const uint8_t*>(rows.data()), n * sizeof(Value), 1, positions.data(),
         count, actual.data());
    for (size_t i = 0; i < count; ++i) {
      expected[i] = std::inner_product(&rows[n], &rows[2 * n], &rows[positions[i] * n], 0);
    }
    ASSERT_EQ(actual, expected) << n << " values";
  }
}

TEST_P(KernelsTest, RowDots) {
  for (const size_t n : {32, 64, 96, 800}) {
    ExpectRowDots(tested_.byte_dots, RandomValues<int8_t>(random_, 5 * n, -127, 128), n);
    ExpectRowDots(tested_.word_dots, RandomValues<int16_t>(random_, 5 * n, -1000, 1000), n / 2);
  }
  for (const int8_t extreme : {-127, 127}) {
    ExpectRowDots(tested_.byte_dots, Buffer<int8_t>(5 * kMaxDimension, extreme), kMaxDimension);
  }
}

INSTANTIATE_TEST_SUITE_P(InstructionSets, KernelsTest, ::testing::ValuesIn(SupportedKernels()),
                         [](const auto& tested) { return std::string(tested.param->name); });

}  // namespace
}  // namespace pilum
