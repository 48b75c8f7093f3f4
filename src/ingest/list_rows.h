// One view of Arrow's five list layouts, and of a map as the list of its entries.
#pragma once

#include <arrow/array/data.h>
#include <arrow/type.h>
#include <arrow/type_traits.h>
#include <arrow/util/bit_util.h>

#include <cstdint>

namespace pilum {

inline bool IsAnyList(const arrow::DataType& type) {
  switch (type.id()) {
    case arrow::Type::LIST:
    case arrow::Type::LARGE_LIST:
    case arrow::Type::FIXED_SIZE_LIST:
    case arrow::Type::LIST_VIEW:
    case arrow::Type::LARGE_LIST_VIEW:
      return true;
    default:
      return false;
  }
}

inline const arrow::DataType& ItemType(const arrow::DataType& list) {
  return *list.field(0)->type();
}

// Row i holds the items [range.begin, range.begin + range.size) of items(). `data` is borrowed.
class ListRows {
 public:
  struct Range {
    int64_t begin;
    int64_t size;
  };

  explicit ListRows(const arrow::ArrayData& data) : data_(data), layout_(data.type->id()) {}

  int64_t size() const { return data_.length; }
  const arrow::ArrayData& items() const { return *data_.child_data[0]; }

  bool IsNull(int64_t row) const {
    return data_.buffers[0] != nullptr &&
           !arrow::bit_util::GetBit(data_.buffers[0]->data(), data_.offset + row);
  }

  Range operator[](int64_t row) const {
    switch (layout_) {
      case arrow::Type::LIST:
      case arrow::Type::MAP:
        return {At<int32_t>(1, row), At<int32_t>(1, row + 1) - At<int32_t>(1, row)};
      case arrow::Type::LARGE_LIST:
        return {At<int64_t>(1, row), At<int64_t>(1, row + 1) - At<int64_t>(1, row)};
      case arrow::Type::LIST_VIEW:
        return {At<int32_t>(1, row), At<int32_t>(2, row)};
      case arrow::Type::LARGE_LIST_VIEW:
        return {At<int64_t>(1, row), At<int64_t>(2, row)};
      default:
        const int64_t size = static_cast<const arrow::FixedSizeListType&>(*data_.type).list_size();
        return {(data_.offset + row) * size, size};
    }
  }

 private:
  template <typename T>
  int64_t At(int buffer, int64_t row) const {
    return data_.GetValues<T>(buffer)[row];
  }

  const arrow::ArrayData& data_;
  arrow::Type::type layout_;
};

}  // namespace pilum
