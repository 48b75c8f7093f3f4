#include "ingest/vector_values.h"

#include <arrow/util/float16.h>

#include <cmath>
#include <cstring>
#include <limits>

namespace pilum {
namespace {

using arrow::util::Float16;

template <typename T>
void LoadAs(const uint8_t* bytes, std::span<double> values) {
  for (double& value : values) {
    T stored;
    std::memcpy(&stored, bytes, sizeof(T));
    value = static_cast<double>(stored);
    bytes += sizeof(T);
  }
}

// `overflow` is the smallest magnitude that rounds to infinity.
template <typename T>
std::optional<double> StoreFloats(std::span<const double> values, double overflow, uint8_t* bytes) {
  for (const double value : values) {
    if (std::abs(value) >= overflow && std::isfinite(value)) return value;
    const auto stored = static_cast<T>(value);
    std::memcpy(bytes, &stored, sizeof(T));
    bytes += sizeof(T);
  }
  return std::nullopt;
}

template <typename T>
std::optional<double> StoreIntegers(std::span<const double> values, uint8_t* bytes) {
  for (const double value : values) {
    const bool in_range =
        value >= std::numeric_limits<T>::min() && value <= std::numeric_limits<T>::max();
    if (!in_range || static_cast<T>(value) != value) return value;
    *bytes++ = static_cast<uint8_t>(static_cast<T>(value));
  }
  return std::nullopt;
}

}  // namespace

void LoadValues(const uint8_t* bytes, ValueType type, std::span<double> values) {
  switch (type) {
    case ValueType::kFloat16:
      return LoadAs<Float16>(bytes, values);
    case ValueType::kFloat32:
      return LoadAs<float>(bytes, values);
    case ValueType::kFloat64:
      return LoadAs<double>(bytes, values);
    case ValueType::kInt8:
      return LoadAs<int8_t>(bytes, values);
    case ValueType::kUInt8:
      return LoadAs<uint8_t>(bytes, values);
  }
}

std::optional<double> StoreValues(std::span<const double> values, ValueType type, uint8_t* bytes) {
  switch (type) {
    case ValueType::kFloat16:
      return StoreFloats<Float16>(values, 65520.0, bytes);
    case ValueType::kFloat32:
      return StoreFloats<float>(values, 0x1.ffffffp127, bytes);
    case ValueType::kInt8:
      return StoreIntegers<int8_t>(values, bytes);
    case ValueType::kUInt8:
      return StoreIntegers<uint8_t>(values, bytes);
    default:
      std::memcpy(bytes, values.data(), values.size_bytes());
      return std::nullopt;
  }
}

}  // namespace pilum
