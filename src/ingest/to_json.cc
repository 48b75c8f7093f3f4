#include "ingest/to_json.h"

#include <arrow/array/builder_binary.h>
#include <arrow/extension/json.h>

#include <string>

#include "filter/json_writer.h"

namespace pilum {

Result<ArrayPtr> ToJson(const ArrayPtr& values, const RefuseValueAt& refuse) {
  ARROW_ASSIGN_OR_RAISE(const JsonWriter writer,
                        JsonWriter::Make(values, {.strict = true, .unwrap = Unwrap}));
  arrow::LargeStringBuilder builder;
  std::string text;
  for (int64_t row = 0; row < values->length(); ++row) {
    text.clear();
    const Status written = writer.Write(row, text);
    if (!written.ok()) return refuse(row, written.message());
    ARROW_RETURN_NOT_OK(text.empty() ? builder.AppendNull() : builder.Append(text));
  }
  ARROW_ASSIGN_OR_RAISE(const ArrayPtr storage, builder.Finish());
  return arrow::ExtensionType::WrapArray(arrow::extension::json(arrow::large_utf8()), storage);
}

}  // namespace pilum
