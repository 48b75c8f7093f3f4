// Files that hold one array of numbers: .npy, and the .fvecs and .fbin families.
#include <arrow/array/data.h>
#include <arrow/buffer.h>
#include <arrow/io/interfaces.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <utility>

#include "ingest/formats.h"
#include "ingest/npy_header.h"

namespace pilum {
namespace {

static_assert(std::endian::native == std::endian::little);

// Reads the values of the rows [first, first + count) into a buffer, in row-major order.
using ReadRowValues =
    std::function<Result<std::shared_ptr<arrow::Buffer>>(int64_t first, int64_t count)>;

Status ReadExactly(arrow::io::RandomAccessFile& file, int64_t offset, int64_t size, void* out) {
  ARROW_ASSIGN_OR_RAISE(const int64_t read, file.ReadAt(offset, size, out));
  return read == size ? Status::OK()
                      : InvalidInput("the file is truncated at byte ", offset + read);
}

Status CheckFileDimension(int64_t dimension) {
  if (dimension >= 1 && dimension <= kMaxDimension) return Status::OK();
  return InvalidInput("the header gives dimension ", dimension, ", which is not between 1 and ",
                      kMaxDimension);
}

int64_t RowBytes(const ArrayLayout& layout) {
  int64_t bytes = layout.value_type->byte_width();
  for (size_t axis = 1; axis < layout.shape.size(); ++axis) bytes *= layout.shape[axis];
  return bytes;
}

OpenedRows StreamRows(const ArrayLayout& layout, const std::string& column, int64_t batch_bytes,
                      const ReadRowValues& read) {
  TypePtr type = layout.value_type;
  for (size_t axis = layout.shape.size() - 1; axis > 0; --axis) {
    type = arrow::fixed_size_list(type, static_cast<int32_t>(layout.shape[axis]));
  }
  const auto schema = arrow::schema({arrow::field(column, type)});
  const int64_t batch_rows = std::max<int64_t>(batch_bytes / RowBytes(layout), 1);
  auto next = [=, first = int64_t{0}]() mutable -> Result<BatchPtr> {
    const int64_t count = std::min(batch_rows, layout.shape[0] - first);
    if (count == 0) return nullptr;
    ARROW_ASSIGN_OR_RAISE(auto bytes, read(first, count));
    first += count;
    int64_t length = count * RowBytes(layout) / layout.value_type->byte_width();
    auto data = arrow::ArrayData::Make(layout.value_type, length, {nullptr, std::move(bytes)}, 0);
    for (size_t axis = layout.shape.size() - 1; axis > 0; --axis) {
      const auto size = static_cast<int32_t>(layout.shape[axis]);
      length /= size;
      data = arrow::ArrayData::Make(arrow::fixed_size_list(data->type, size), length, {nullptr},
                                    {data}, 0);
    }
    return arrow::RecordBatch::Make(schema, count, arrow::ArrayDataVector{std::move(data)});
  };
  return {MakeBatchStream(schema, std::move(next)), layout.shape[0]};
}

// `strips` is (columns, rows) and `out` is (rows, columns). Tiles keep both sides in the cache.
template <size_t kWidth>
void TransposeStrips(const uint8_t* strips, size_t rows, size_t columns, uint8_t* out) {
  constexpr size_t kTile = 32;
  for (size_t tile = 0; tile < rows; tile += kTile) {
    for (size_t column = 0; column < columns; ++column) {
      for (size_t row = tile; row < std::min(tile + kTile, rows); ++row) {
        std::memcpy(out + (row * columns + column) * kWidth,
                    strips + (column * rows + row) * kWidth, kWidth);
      }
    }
  }
}

Status ReadFortranRows(arrow::io::RandomAccessFile& file, const ArrayLayout& layout, int64_t first,
                       int64_t count, uint8_t* out) {
  const int64_t width = layout.value_type->byte_width();
  const int64_t columns = RowBytes(layout) / width;
  const int64_t dimension = layout.shape.back();
  ARROW_ASSIGN_OR_RAISE(const auto strips, arrow::AllocateBuffer(count * columns * width));
  for (int64_t column = 0; column < columns; ++column) {
    const int64_t stored = column / dimension + column % dimension * (columns / dimension);
    ARROW_RETURN_NOT_OK(
        ReadExactly(file, layout.offset + (stored * layout.shape[0] + first) * width, count * width,
                    strips->mutable_data() + column * count * width));
  }
  constexpr std::array kByWidth = {TransposeStrips<1>, TransposeStrips<2>, TransposeStrips<4>,
                                   TransposeStrips<8>};
  kByWidth[static_cast<size_t>(std::countr_zero(static_cast<uint64_t>(width)))](
      strips->data(), static_cast<size_t>(count), static_cast<size_t>(columns), out);
  return Status::OK();
}

Status CheckArraySize(const ArrayLayout& layout, int64_t file_size) {
  const int64_t bytes = file_size - layout.offset;
  const int64_t rows = layout.shape[0];
  if (bytes / RowBytes(layout) < rows) {
    return InvalidInput("the file is truncated: its header claims ", rows, " rows of ",
                        RowBytes(layout), " bytes, but it holds ", bytes / RowBytes(layout));
  }
  if (bytes > rows * RowBytes(layout)) {
    return InvalidInput("the file has ", bytes - rows * RowBytes(layout), " bytes after the ", rows,
                        " rows that its header claims");
  }
  return Status::OK();
}

// The layout has two or three axes.
Result<OpenedRows> ReadArray(const FilePtr& file, const ArrayLayout& layout,
                             const std::string& column) {
  ARROW_RETURN_NOT_OK(CheckFileDimension(layout.shape.back()));
  if (layout.shape.size() == 3 && (layout.shape[1] < 1 || layout.shape[1] > kMaxVectorsPerRow)) {
    return InvalidInput("the header gives ", layout.shape[1],
                        " vectors a row, which is not between 1 and ", kMaxVectorsPerRow);
  }
  ARROW_ASSIGN_OR_RAISE(const int64_t file_size, file->GetSize());
  ARROW_RETURN_NOT_OK(CheckArraySize(layout, file_size));
  const auto read = [=](int64_t first, int64_t count) -> Result<std::shared_ptr<arrow::Buffer>> {
    const int64_t size = count * RowBytes(layout);
    ARROW_ASSIGN_OR_RAISE(std::shared_ptr<arrow::Buffer> bytes, arrow::AllocateBuffer(size));
    uint8_t* out = bytes->mutable_data();
    ARROW_RETURN_NOT_OK(
        layout.fortran_order
            ? ReadFortranRows(*file, layout, first, count, out)
            : ReadExactly(*file, layout.offset + first * RowBytes(layout), size, out));
    if (layout.big_endian) {
      const int width = layout.value_type->byte_width();
      for (int64_t at = 0; at < size; at += width) std::reverse(out + at, out + at + width);
    }
    return bytes;
  };
  // Fortran order takes one read for each dimension, so its batches are larger.
  return StreamRows(layout, column, layout.fortran_order ? 8 * kBatchBytes : kBatchBytes, read);
}

}  // namespace

Result<OpenedRows> ReadNpy(const FilePtr& file, const std::string& column) {
  ARROW_ASSIGN_OR_RAISE(ArrayLayout layout, ReadNpyHeader(*file));
  if (layout.shape.empty() || layout.shape.size() > 3) {
    return InvalidInput("the array has ", layout.shape.size(),
                        " axes; reshape it to (rows, dimension)");
  }
  if (layout.shape.size() == 1) layout.shape.insert(layout.shape.begin(), 1);
  return ReadArray(file, layout, column);
}

Result<OpenedRows> ReadBin(const FilePtr& file, const TypePtr& value_type,
                           const std::string& column) {
  std::array<uint32_t, 2> header{};
  ARROW_RETURN_NOT_OK(ReadExactly(*file, 0, sizeof(header), header.data()));
  return ReadArray(file, {value_type, {header[0], header[1]}, sizeof(header)}, column);
}

Result<OpenedRows> ReadVecs(const FilePtr& file, const TypePtr& value_type,
                            const std::string& column) {
  int32_t dimension = 0;
  constexpr int64_t kPrefix = sizeof(dimension);
  ARROW_RETURN_NOT_OK(ReadExactly(*file, 0, kPrefix, &dimension));
  ARROW_RETURN_NOT_OK(CheckFileDimension(dimension));
  ARROW_ASSIGN_OR_RAISE(const int64_t file_size, file->GetSize());
  const int64_t row_bytes = int64_t{dimension} * value_type->byte_width();
  const int64_t stride = kPrefix + row_bytes;
  if (file_size % stride != 0) {
    return InvalidInput("the file is truncated, or its dimension varies: ", file_size % stride,
                        " bytes are left after ", file_size / stride, " rows of dimension ",
                        dimension);
  }
  const auto read = [=](int64_t first, int64_t count) -> Result<std::shared_ptr<arrow::Buffer>> {
    ARROW_ASSIGN_OR_RAISE(std::shared_ptr<arrow::Buffer> bytes,
                          arrow::AllocateBuffer(count * stride));
    uint8_t* data = bytes->mutable_data();
    ARROW_RETURN_NOT_OK(ReadExactly(*file, first * stride, count * stride, data));
    for (int64_t row = 0; row < count; ++row) {
      int32_t claimed = 0;
      std::memcpy(&claimed, data + row * stride, kPrefix);
      if (claimed != dimension) {
        return InvalidInput("row ", first + row, " has dimension ", claimed, ", but row 0 has ",
                            dimension);
      }
      std::memmove(data + row * row_bytes, data + row * stride + kPrefix,
                   static_cast<size_t>(row_bytes));
    }
    return arrow::SliceBuffer(std::move(bytes), 0, count * row_bytes);
  };
  return StreamRows({value_type, {file_size / stride, dimension}}, column, kBatchBytes, read);
}

}  // namespace pilum
