#include "ingest/npy_header.h"

#include <arrow/buffer.h>
#include <arrow/io/interfaces.h>

#include <algorithm>
#include <charconv>
#include <string>
#include <string_view>
#include <utility>

#include "ingest/text.h"

namespace pilum {
namespace {

constexpr std::string_view kNpyMagic = "\x93NUMPY";
constexpr int64_t kMaxNpyHeaderBytes = 65536;

// The header is a Python dict literal. This gives the text from a key's value to the header's end.
Result<std::string_view> DictValue(std::string_view header, const std::string& key) {
  size_t at = header.find("'" + key + "'");
  if (at == std::string_view::npos) at = header.find('"' + key + '"');
  if (at != std::string_view::npos) {
    const std::string_view rest = Trim(header.substr(at + key.size() + 2));
    if (rest.starts_with(':')) return Trim(rest.substr(1));
  }
  return InvalidInput("the header has no '", key, "'");
}

Status ParseDescr(std::string_view text, ArrayLayout& layout) {
  const size_t end = text.empty() ? std::string_view::npos : text.find(text[0], 1);
  if (end == std::string_view::npos || (text[0] != '\'' && text[0] != '"')) {
    return InvalidInput("the array holds records; save a plain array of numbers");
  }
  std::string_view code = text.substr(1, end - 1);
  layout.big_endian = code.starts_with('>');
  if (code.find_first_of("<>|=") == 0) code.remove_prefix(1);
  const std::pair<std::string_view, TypePtr> types[] = {
      {"f2", arrow::float16()}, {"f4", arrow::float32()}, {"f8", arrow::float64()},
      {"i1", arrow::int8()},    {"i2", arrow::int16()},   {"i4", arrow::int32()},
      {"i8", arrow::int64()},   {"u1", arrow::uint8()},   {"u2", arrow::uint16()},
      {"u4", arrow::uint32()},  {"u8", arrow::uint64()},  {"b1", arrow::uint8()}};
  for (const auto& [name, type] : types) {
    if (code == name) layout.value_type = type;
  }
  if (layout.value_type != nullptr) return Status::OK();
  if (code == "O") return InvalidInput("the array holds pickled objects; save numpy.stack of it");
  return InvalidInput("the array has dtype ", Quoted(code), ", but vectors are floats or integers");
}

Result<std::vector<int64_t>> ParseShape(std::string_view text) {
  const size_t close = text.find(')');
  if (!text.starts_with('(') || close == std::string_view::npos) {
    return InvalidInput("the header's shape is not a tuple");
  }
  std::vector<int64_t> shape;
  for (std::string_view rest = Trim(text.substr(1, close - 1)); !rest.empty();) {
    const size_t comma = std::min(rest.find(','), rest.size());
    std::string_view item = Trim(rest.substr(0, comma));
    if (item.ends_with('L')) item.remove_suffix(1);  // as Python 2 wrote it
    int64_t size = 0;
    const auto parsed = std::from_chars(item.data(), item.data() + item.size(), size);
    if (parsed.ec != std::errc() || parsed.ptr != item.data() + item.size() || size < 0) {
      return InvalidInput("the header's shape has the size ", Quoted(item));
    }
    shape.push_back(size);
    rest = Trim(rest.substr(std::min(comma + 1, rest.size())));
  }
  return shape;
}

}  // namespace

Result<ArrayLayout> ReadNpyHeader(arrow::io::RandomAccessFile& file) {
  ARROW_ASSIGN_OR_RAISE(const auto buffer, file.ReadAt(0, 12 + kMaxNpyHeaderBytes));
  const std::string_view bytes(*buffer);
  if (!bytes.starts_with(kNpyMagic)) return InvalidInput("it does not start as a .npy file does");
  if (bytes.size() < 12) return InvalidInput("the file is truncated in its header");
  const int version = buffer->data()[6];
  if (version < 1 || version > 3) return InvalidInput(".npy version ", version, " is unknown");
  const size_t start = version == 1 ? 10 : 12;
  size_t size = 0;
  for (size_t i = start; i-- > 8;) size = size << 8 | buffer->data()[i];
  if (size > kMaxNpyHeaderBytes) {
    return InvalidInput("the header claims ", size, " bytes; the limit is ", kMaxNpyHeaderBytes);
  }
  if (start + size > bytes.size()) return InvalidInput("the file is truncated in its header");
  const std::string_view header = bytes.substr(start, size);

  ArrayLayout layout;
  layout.offset = static_cast<int64_t>(start + size);
  ARROW_ASSIGN_OR_RAISE(const auto descr, DictValue(header, "descr"));
  ARROW_RETURN_NOT_OK(ParseDescr(descr, layout));
  ARROW_ASSIGN_OR_RAISE(const auto order, DictValue(header, "fortran_order"));
  layout.fortran_order = order.starts_with("True");
  if (!layout.fortran_order && !order.starts_with("False")) {
    return InvalidInput("the header's fortran_order is neither True nor False");
  }
  ARROW_ASSIGN_OR_RAISE(const auto shape, DictValue(header, "shape"));
  ARROW_ASSIGN_OR_RAISE(layout.shape, ParseShape(shape));
  return layout;
}

}  // namespace pilum
