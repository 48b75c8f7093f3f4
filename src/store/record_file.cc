#include "store/record_file.h"

#include <arrow/array/data.h>
#include <arrow/buffer.h>
#include <arrow/io/memory.h>
#include <arrow/ipc/reader.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>
#include <arrow/util/key_value_metadata.h>

#include <cstring>
#include <type_traits>

#include "store/ipc_writer.h"
#include "store/trailer.h"

namespace pilum {

struct Record::Contents {
  std::string source;
  std::shared_ptr<const void> owner;
  std::shared_ptr<arrow::RecordBatch> batch;
  FeatureSet features;
};

namespace {

constexpr char kKindKey[] = "pilum.kind";
constexpr char kFeaturesField[] = "required_features";

template <typename T>
constexpr RecordType RecordTypeOf() {
  if (std::is_same_v<T, uint8_t>) return RecordType::kUInt8;
  if (std::is_same_v<T, int32_t>) return RecordType::kInt32;
  if (std::is_same_v<T, int64_t>) return RecordType::kInt64;
  return std::is_same_v<T, float> ? RecordType::kFloat : RecordType::kDouble;
}

std::shared_ptr<arrow::DataType> ItemType(RecordType type) {
  switch (type) {
    case RecordType::kUInt8:
      return arrow::uint8();
    case RecordType::kInt32:
      return arrow::int32();
    case RecordType::kInt64:
      return arrow::int64();
    case RecordType::kFloat:
      return arrow::float32();
    case RecordType::kDouble:
      return arrow::float64();
    default:
      return arrow::large_binary();
  }
}

class StringWriter final : public FileWriter {
 public:
  explicit StringWriter(std::string& out) : out_(out) {}

  Status Append(std::span<const uint8_t> bytes) override {
    out_.append(reinterpret_cast<const char*>(bytes.data()), bytes.size());
    return Status::OK();
  }
  Status Finish() override { return Status::OK(); }

 private:
  std::string& out_;
};

Mapping AlignedCopy(std::string_view bytes) {
  std::shared_ptr<uint8_t> copy = AllocateAligned(bytes.size());
  std::copy(bytes.begin(), bytes.end(), copy.get());
  return {{copy.get(), bytes.size()}, copy};
}

Result<std::shared_ptr<arrow::RecordBatch>> ReadOnlyBatch(std::span<const uint8_t> bytes) {
  auto options = arrow::ipc::IpcReadOptions::Defaults();
  options.use_threads = false;
  const auto in =
      std::make_shared<arrow::io::BufferReader>(arrow::Buffer::Wrap(bytes.data(), bytes.size()));
  ARROW_ASSIGN_OR_RAISE(auto reader, arrow::ipc::RecordBatchFileReader::Open(in, options));
  if (reader->num_record_batches() != 1) return Status::Invalid("it is not one batch");
  ARROW_ASSIGN_OR_RAISE(auto batch, reader->ReadRecordBatch(0));
  if (batch->num_rows() != 1) return Status::Invalid("it is not one row");
  ARROW_RETURN_NOT_OK(batch->ValidateFull());
  return batch;
}

Result<const arrow::ArrayData*> FindItems(const Record::Contents& contents, std::string_view name,
                                          RecordType type) {
  const int index = contents.batch->schema()->GetFieldIndex(std::string(name));
  if (index < 0) return Corrupt("'", contents.source, "' has no field '", name, "'");
  const arrow::ArrayData& list = *contents.batch->column_data()[index];
  if (list.type->id() != arrow::Type::LARGE_LIST ||
      list.child_data[0]->type->id() != ItemType(type)->id()) {
    return Corrupt("field '", name, "' of '", contents.source, "' has the wrong type");
  }
  return list.child_data[0].get();
}

template <typename T>
Result<T> OnlyValue(const Record& record, std::string_view name) {
  ARROW_ASSIGN_OR_RAISE(const std::span<const T> values, record.Get<T>(name));
  if (values.size() != 1) {
    return Corrupt("field '", name, "' of '", record.source(), "' is not one value");
  }
  return values[0];
}

// The store of the folder that holds `uri`, and the file's name in it.
Result<std::pair<std::shared_ptr<Store>, std::string>> SplitUri(const std::string& uri,
                                                                const StorageOptions& options) {
  ARROW_ASSIGN_OR_RAISE(const auto whole, OpenStore(uri, options));
  const std::string& resolved = whole->uri();
  const size_t name_at = resolved.rfind('/') + 1;
  ARROW_ASSIGN_OR_RAISE(auto store, OpenStore(resolved.substr(0, name_at), options));
  return std::pair(std::move(store), resolved.substr(name_at));
}

}  // namespace

template <typename T>
void RecordWriter::Put(std::string name, std::span<const T> values) {
  std::string bytes(values.size_bytes(), '\0');
  if (!values.empty()) std::memcpy(bytes.data(), values.data(), bytes.size());
  entries_.push_back(
      {std::move(name), RecordTypeOf<T>(), std::move(bytes), {}, std::ssize(values)});
}

void RecordWriter::PutRows(std::string name, Rows rows, size_t dimension) {
  const size_t count = rows.size() * dimension;
  std::string bytes;
  bytes.reserve(count * sizeof(float));
  for (const float* row : rows) {
    bytes.append(reinterpret_cast<const char*>(row), dimension * sizeof(float));
  }
  entries_.push_back(
      {std::move(name), RecordType::kFloat, std::move(bytes), {}, static_cast<int64_t>(count)});
}

void RecordWriter::PutInt(std::string name, int64_t value) {
  Put<int64_t>(std::move(name), {&value, 1});
}

void RecordWriter::PutDouble(std::string name, double value) {
  Put<double>(std::move(name), {&value, 1});
}

void RecordWriter::PutString(std::string name, std::string_view value) {
  const std::string copy(value);
  PutStrings(std::move(name), {&copy, 1});
}

void RecordWriter::PutStrings(std::string name, std::span<const std::string> values) {
  Entry entry{std::move(name), RecordType::kString, {}, {0}, std::ssize(values)};
  for (const std::string& value : values) {
    entry.bytes += value;
    entry.offsets.push_back(std::ssize(entry.bytes));
  }
  entries_.push_back(std::move(entry));
}

void RecordWriter::Require(const FeatureSet& features) {
  if (features.empty()) return;
  features_.insert(features.begin(), features.end());
  std::erase_if(entries_, [](const Entry& entry) { return entry.name == kFeaturesField; });
  PutStrings(kFeaturesField, std::vector(features_.begin(), features_.end()));
}

Result<FileRef> RecordWriter::WriteTo(std::unique_ptr<FileWriter> out,
                                      const std::string& path) const {
  ARROW_RETURN_NOT_OK(CheckFeaturesKnown(features_, path));
  arrow::FieldVector fields;
  arrow::ArrayDataVector columns;
  for (const Entry& entry : entries_) {
    arrow::BufferVector buffers = {nullptr};
    if (entry.type == RecordType::kString) buffers.push_back(arrow::Buffer::Wrap(entry.offsets));
    buffers.push_back(std::make_shared<arrow::Buffer>(std::string_view(entry.bytes)));
    auto items = arrow::ArrayData::Make(ItemType(entry.type), entry.count, std::move(buffers), 0);
    fields.push_back(arrow::field(entry.name, arrow::large_list(items->type)));
    auto bounds = arrow::Buffer::FromVector(std::vector<int64_t>{0, entry.count});
    columns.push_back(
        arrow::ArrayData::Make(fields.back()->type(), 1, {nullptr, bounds}, {items}, 0));
  }
  const auto schema = arrow::schema(fields, arrow::key_value_metadata({kKindKey}, {kind_}));
  ARROW_ASSIGN_OR_RAISE(const auto writer, IpcWriter::Create(std::move(out), path, schema));
  ARROW_RETURN_NOT_OK(writer->Write(*arrow::RecordBatch::Make(schema, 1, std::move(columns))));
  return writer->Finish({}, features_.empty() ? kFormatWithoutFeatures : kFormatVersion);
}

Result<std::string> RecordWriter::Serialize() const {
  std::string bytes;
  ARROW_RETURN_NOT_OK(WriteTo(std::make_unique<StringWriter>(bytes), kind_));
  return bytes;
}

Result<FileRef> RecordWriter::Write(Store& store, const std::string& path) const {
  ARROW_ASSIGN_OR_RAISE(auto out, store.Create(path));
  return WriteTo(std::move(out), path);
}

Result<Record> Record::FromMapping(const Mapping& file, std::string_view kind, std::string source) {
  ARROW_RETURN_NOT_OK(CheckWholeFile(file.bytes, source));
  const auto batch = ReadOnlyBatch(file.bytes);
  if (!batch.ok()) return Corrupt("'", source, "' is malformed: ", batch.status().message());
  const auto& metadata = (*batch)->schema()->metadata();
  const std::string found = metadata ? metadata->Get(kKindKey).ValueOr("") : "";
  if (found != kind) return Corrupt("'", source, "' is of kind '", found, "', not '", kind, "'");
  const auto contents =
      std::make_shared<Contents>(Contents{std::move(source), file.owner, *batch, {}});
  const Record record(contents);
  if (record.Has(kFeaturesField)) {
    ARROW_ASSIGN_OR_RAISE(const auto features, record.GetStrings(kFeaturesField));
    contents->features.insert(features.begin(), features.end());
    ARROW_RETURN_NOT_OK(CheckFeaturesKnown(contents->features, record.source()));
  }
  return record;
}

Result<Record> Record::Read(std::shared_ptr<Store> store,  // NOLINT(*-unnecessary-value-param)
                            const FileRef& ref, std::string_view kind) {
  Mapping file;
  if (store->can_map()) {
    ARROW_ASSIGN_OR_RAISE(file, store->Map(ref.path));
  } else {
    ARROW_RETURN_NOT_OK(ContentSize(ref.size, store->Describe(ref.path)));
    const std::shared_ptr<uint8_t> bytes = AllocateAligned(ref.size);
    const ReadRequest request{ref.path, 0, std::span(bytes.get(), ref.size)};
    ARROW_RETURN_NOT_OK(store->Read({&request, 1}));
    file = {request.out, bytes};
  }
  ARROW_ASSIGN_OR_RAISE(Record record, FromMapping(file, kind, store->Describe(ref.path)));
  ARROW_RETURN_NOT_OK(CheckTrailer(file.bytes.last(kTrailerBytes), ref, record.source()));
  return record;
}

Result<Record> Record::Parse(std::string_view bytes, std::string_view kind, std::string source) {
  return FromMapping(AlignedCopy(bytes), kind, std::move(source));
}

const std::string& Record::source() const { return contents_->source; }

bool Record::Has(std::string_view name) const {
  return contents_->batch->schema()->GetFieldIndex(std::string(name)) >= 0;
}

bool Record::Requires(std::string_view feature) const {
  return contents_->features.contains(feature);
}

template <typename T>
Result<std::span<const T>> Record::Get(std::string_view name) const {
  ARROW_ASSIGN_OR_RAISE(const auto* items, FindItems(*contents_, name, RecordTypeOf<T>()));
  return std::span<const T>(items->template GetValues<T>(1), items->length);
}

Result<int64_t> Record::GetInt(std::string_view name) const {
  return OnlyValue<int64_t>(*this, name);
}

Result<double> Record::GetDouble(std::string_view name) const {
  return OnlyValue<double>(*this, name);
}

Result<std::string> Record::GetString(std::string_view name) const {
  ARROW_ASSIGN_OR_RAISE(std::vector<std::string> values, GetStrings(name));
  if (values.size() != 1) return Corrupt("field '", name, "' of '", source(), "' is not one value");
  return std::move(values[0]);
}

Result<std::vector<std::string>> Record::GetStrings(std::string_view name) const {
  ARROW_ASSIGN_OR_RAISE(const auto* items, FindItems(*contents_, name, RecordType::kString));
  const auto* offsets = items->GetValues<int64_t>(1);
  const char* text = items->GetValues<char>(2, 0);
  std::vector<std::string> values;
  for (int64_t i = 0; i < items->length; ++i) {
    values.emplace_back(text + offsets[i], text + offsets[i + 1]);
  }
  return values;
}

template void RecordWriter::Put(std::string, std::span<const uint8_t>);
template void RecordWriter::Put(std::string, std::span<const int32_t>);
template void RecordWriter::Put(std::string, std::span<const int64_t>);
template void RecordWriter::Put(std::string, std::span<const float>);
template void RecordWriter::Put(std::string, std::span<const double>);
template Result<std::span<const uint8_t>> Record::Get(std::string_view) const;
template Result<std::span<const int32_t>> Record::Get(std::string_view) const;
template Result<std::span<const int64_t>> Record::Get(std::string_view) const;
template Result<std::span<const float>> Record::Get(std::string_view) const;
template Result<std::span<const double>> Record::Get(std::string_view) const;

void PutFileRefs(RecordWriter& record, const std::string& name, std::span<const FileRef> files) {
  std::vector<std::string> paths;
  std::vector<int64_t> sizes;
  std::vector<int64_t> checksums;
  for (const FileRef& file : files) {
    paths.push_back(file.path);
    sizes.push_back(file.size);
    checksums.push_back(file.checksum);
  }
  record.PutStrings(name + "_paths", paths);
  record.Put<int64_t>(name + "_sizes", sizes);
  record.Put<int64_t>(name + "_checksums", checksums);
}

Result<std::vector<FileRef>> GetFileRefs(const Record& record, const std::string& name) {
  ARROW_ASSIGN_OR_RAISE(std::vector<std::string> paths, record.GetStrings(name + "_paths"));
  ARROW_ASSIGN_OR_RAISE(const auto sizes, record.Get<int64_t>(name + "_sizes"));
  ARROW_ASSIGN_OR_RAISE(const auto checksums, record.Get<int64_t>(name + "_checksums"));
  if (sizes.size() != paths.size() || checksums.size() != paths.size()) {
    return Corrupt("the '", name, "' fields of '", record.source(), "' differ in length");
  }
  std::vector<FileRef> files;
  for (size_t i = 0; i < paths.size(); ++i) {
    if (!IsContainedPath(paths[i])) {
      return Corrupt("'", record.source(), "' names '", paths[i],
                     "', which is outside the dataset");
    }
    files.push_back({std::move(paths[i]), sizes[i], static_cast<uint32_t>(checksums[i])});
  }
  return files;
}

Status SaveFile(const std::string& uri, const StorageOptions& options, std::string_view bytes) {
  ARROW_ASSIGN_OR_RAISE(const auto place, SplitUri(uri, options));
  return place.first->Replace(place.second, bytes, Durability::kSynced);
}

Result<std::string> LoadFile(const std::string& uri, const StorageOptions& options) {
  ARROW_ASSIGN_OR_RAISE(const auto place, SplitUri(uri, options));
  return place.first->ReadAll(place.second);
}

}  // namespace pilum
