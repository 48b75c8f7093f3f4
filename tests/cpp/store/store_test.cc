#include "store/store.h"

#include <arrow/array/array_binary.h>
#include <arrow/io/memory.h>
#include <arrow/ipc/reader.h>
#include <arrow/record_batch.h>

#include <cstring>
#include <random>

#include "store/blob_file.h"
#include "store/checked_file.h"
#include "store/record_file.h"
#include "store/trailer.h"
#include "support/faulty_store.h"
#include "support/status_macros.h"
#include "support/temp_store.h"

namespace pilum {
namespace {

using testing::FaultyStore;
using testing::TempStore;

struct Blobs {
  FileRef file;
  std::vector<std::string> values;
  std::vector<ByteRange> ranges;
};

Blobs WriteBlobs(const std::shared_ptr<Store>& store, const std::vector<size_t>& sizes) {
  Blobs blobs;
  std::mt19937 random(1);
  const auto writer = BlobWriter::Create(store, NewFilePath("indexes")).ValueOrDie();
  for (const size_t size : sizes) {
    std::string& value = blobs.values.emplace_back(size, '\0');
    for (size_t i = 0; i < size; i += 7) value[i] = static_cast<char>(random());
    blobs.ranges.push_back(writer->Append(AsBytes(value)).ValueOrDie());
  }
  blobs.file = writer->Finish().ValueOrDie();
  return blobs;
}

Status ReadBlobs(const std::shared_ptr<Store>& store, const Blobs& blobs) {
  ARROW_ASSIGN_OR_RAISE(const auto file, CheckedFile::Open(store, blobs.file));
  std::vector<FileRange> ranges;
  for (const ByteRange range : blobs.ranges) ranges.push_back({file.get(), range});
  std::vector<const uint8_t*> out(ranges.size());
  Pins pins;
  ARROW_RETURN_NOT_OK(ReadRanges(ranges, out, pins));
  EXPECT_EQ(pins.empty(), store->can_map());
  for (size_t i = 0; i < out.size(); ++i) {
    EXPECT_EQ(reinterpret_cast<uintptr_t>(out[i]) % 64, 0U);
    EXPECT_EQ(std::memcmp(out[i], blobs.values[i].data(), blobs.values[i].size()), 0);
  }
  return Status::OK();
}

Status VerifyFile(const std::shared_ptr<Store>& store, const FileRef& ref) {
  ARROW_ASSIGN_OR_RAISE(const auto file, CheckedFile::Open(store, ref));
  return file->VerifyAll();
}

TEST(Store, CreatesAFileOnlyIfItIsAbsent) {
  const auto folder = TempStore();
  ASSERT_OK_AND_ASSIGN(const auto store, OpenStore("file://" + folder->uri() + "/a%20b/"));
  EXPECT_EQ(store->uri(), folder->uri() + "/a b");
  EXPECT_TRUE(*store->CreateIfAbsent("x/y", "first"));
  EXPECT_FALSE(*store->CreateIfAbsent("x/y", "second"));
  EXPECT_EQ(*store->ReadAll("x/y"), "first");
  EXPECT_EQ(store->List("")->size(), 1U);
  EXPECT_ERROR(store->ReadAll("x/z"), kNotFound, "a b/x/z");
  EXPECT_ERROR(store->Create("x/y/z"), kInvalidInput, "not a folder");
  EXPECT_ERROR(OpenStore("gopher://host/x"), kInvalidInput, "gopher");
}

TEST(Store, LeavesNothingOfUnfinishedFilesAndScratch) {
  const auto parent = TempStore();
  ASSERT_OK_AND_ASSIGN(auto scratch, OpenScratchStore(parent->uri()));
  ASSERT_OK(BlobWriter::Create(scratch, "unfinished.arrow"));
  EXPECT_TRUE(parent->List("")->empty());
  WriteBlobs(scratch, {10});
  EXPECT_EQ(parent->List("")->size(), 1U);
  scratch.reset();
  EXPECT_TRUE(parent->List("")->empty());
}

TEST(Store, TellsItsOwnNamesAndContainedPaths) {
  EXPECT_TRUE(HasRandomName(NewFilePath("data")));
  EXPECT_FALSE(HasRandomName("data/notes.arrow"));
  EXPECT_FALSE(HasRandomName(NewFilePath("data") + ".bak"));
  EXPECT_TRUE(IsContainedPath("data/a..b"));
  for (const char* path : {"", "/etc", "../x", "a/../../x", "a//b", "a/", "a\\b"}) {
    EXPECT_FALSE(IsContainedPath(path)) << path;
  }
}

TEST(BlobFile, ReadsBackMappedRemotelyAndInArrow) {
  const auto store = TempStore();
  const Blobs blobs = WriteBlobs(store, {3 << 20, 1, 0, 64, 700'001, 2 << 20, 4096, 5, 0});
  ASSERT_OK(ReadBlobs(store, blobs));
  const auto remote = std::make_shared<FaultyStore>(store, /*can_map=*/false);
  ASSERT_OK(ReadBlobs(remote, blobs));
  EXPECT_EQ(remote->round_trips(), 1);
  ASSERT_OK(ReadBlobs(store, WriteBlobs(store, {0})));

  // Arrow would read a file on its own threads, whose ordering ThreadSanitizer cannot see.
  ASSERT_OK_AND_ASSIGN(std::string stored, store->ReadAll(blobs.file.path));
  arrow::io::BufferReader in(arrow::Buffer::FromString(std::move(stored)));
  ASSERT_OK_AND_ASSIGN(auto reader, arrow::ipc::RecordBatchFileReader::Open(&in));
  size_t next = 0;
  for (int i = 0; i < reader->num_record_batches(); ++i) {
    ASSERT_OK_AND_ASSIGN(auto batch, reader->ReadRecordBatch(i));
    ASSERT_OK(batch->ValidateFull());
    const arrow::LargeBinaryArray values(batch->column_data(0));
    for (int64_t row = 0; row < values.length(); ++row) {
      EXPECT_TRUE(values.GetView(row).starts_with(blobs.values.at(next++)));
    }
  }
  EXPECT_EQ(next, blobs.values.size());
}

TEST(CheckedFile, NoticesEveryFlippedByteAndTruncation) {
  const auto local = TempStore();
  const Blobs blobs = WriteBlobs(local, {4000, 300});
  const std::string bytes = *local->ReadAll(blobs.file.path);
  for (const bool can_map : {true, false}) {
    const auto store = std::make_shared<FaultyStore>(local, can_map);
    for (size_t at = 0; at < bytes.size(); at += at + 100 < bytes.size() ? 97 : 1) {
      std::string flipped = bytes;
      flipped[at] ^= 1;
      for (const std::string& damaged : {flipped, bytes.substr(0, at)}) {
        ASSERT_OK(local->Replace(blobs.file.path, damaged, Durability::kUnsynced));
        EXPECT_ERROR(VerifyFile(store, blobs.file), kCorrupt, blobs.file.path);
        EXPECT_ERROR(ReadBlobs(store, blobs), kCorrupt, blobs.file.path);
      }
    }
  }
}

TEST(CheckedFile, RefusesAnotherFileAndRangesOutsideIt) {
  const auto store = TempStore();
  Blobs blobs = WriteBlobs(store, {100});
  for (const ByteRange range : {ByteRange{-1, 1}, {0, -1}, {0, 1 << 20}, {INT64_MAX, INT64_MAX}}) {
    blobs.ranges[0] = range;
    EXPECT_ERROR(ReadBlobs(store, blobs), kCorrupt, "bytes at offset");
  }
  ++blobs.file.checksum;
  EXPECT_ERROR(VerifyFile(store, blobs.file), kCorrupt, "not the file that was committed");
}

TEST(Record, HoldsNamedArrays) {
  RecordWriter writer("test");
  const std::vector<float> floats(100, 1.5F);
  const std::vector<std::string> strings = {"", std::string("a\0\xff", 3)};
  writer.Put<float>("floats", floats);
  writer.Put<int32_t>("none", {});
  writer.PutInt("int", -7);
  writer.PutStrings("strings", strings);
  const auto store = TempStore();
  ASSERT_OK_AND_ASSIGN(const FileRef ref, writer.Write(*store, "r.arrow"));
  EXPECT_EQ(*store->ReadAll("r.arrow"), *writer.Serialize());

  ASSERT_OK_AND_ASSIGN(const Record record, Record::Read(store, ref, "test"));
  ASSERT_OK_AND_ASSIGN(const auto read, record.Get<float>("floats"));
  EXPECT_EQ(std::vector(read.begin(), read.end()), floats);
  EXPECT_TRUE(record.Get<int32_t>("none")->empty());
  EXPECT_EQ(*record.GetInt("int"), -7);
  EXPECT_EQ(*record.GetStrings("strings"), strings);
  EXPECT_ERROR(record.GetInt("floats"), kCorrupt, "r.arrow");
  EXPECT_ERROR(record.GetString("strings"), kCorrupt, "not one value");
  EXPECT_ERROR(record.GetInt("other"), kCorrupt, "no field 'other'");
  EXPECT_ERROR(Record::Read(store, ref, "model"), kCorrupt, "not 'model'");

  ASSERT_OK(SaveFile(store->uri() + "/new/saved", {}, "bytes"));
  EXPECT_EQ(*LoadFile(store->uri() + "/new/saved", {}), "bytes");
}

TEST(Record, RefusesDamageANewerFormatAndEscapingPaths) {
  RecordWriter writer("test");
  const FileRef outside{"../secret", 1, 1};
  PutFileRefs(writer, "file", {&outside, 1});
  std::string bytes = *writer.Serialize();
  EXPECT_ERROR(GetFileRefs(*Record::Parse(bytes, "test", "r"), "file"), kCorrupt, "outside");
  for (size_t at = 0; at < bytes.size(); ++at) {
    bytes[at] ^= 16;
    EXPECT_ERROR(Record::Parse(bytes, "test", "r"), kCorrupt, "'r'");
    bytes[at] ^= 16;
    EXPECT_ERROR(Record::Parse(bytes.substr(0, at), "test", "r"), kCorrupt, "'r'");
  }
  bytes += SerializeTrailer({.format_version = kFormatVersion + 1});
  EXPECT_ERROR(Record::Parse(bytes, "test", "r"), kInvalidInput, "upgrade Pilum");
}

TEST(Record, HasFormat2OnlyIfItRequiresFeatures) {
  RecordWriter writer("test");
  writer.PutInt("value", 1);
  writer.Require({});
  const std::string plain = *writer.Serialize();
  EXPECT_EQ(CheckWholeFile(AsBytes(plain), "r")->format_version, 1);
  EXPECT_FALSE(Record::Parse(plain, "test", "r")->Requires("outlier_centroids"));

  writer.Require({"outlier_centroids"});
  writer.Require({"outlier_centroids"});
  const std::string marked = *writer.Serialize();
  EXPECT_EQ(CheckWholeFile(AsBytes(marked), "r")->format_version, 2);
  EXPECT_TRUE(Record::Parse(marked, "test", "r")->Requires("outlier_centroids"));
}

TEST(Record, RefusesUnknownFeaturesByName) {
  RecordWriter writer("test");
  writer.Require({"later", "outlier_centroids"});
  EXPECT_ERROR(writer.Serialize(), kInvalidInput, "('later')");

  RecordWriter newer("test");
  const std::vector<std::string> features = {"later", "outlier_centroids", "still_later"};
  newer.PutStrings("required_features", features);
  EXPECT_ERROR(Record::Parse(*newer.Serialize(), "test", "r"), kInvalidInput,
               "('later', 'still_later')");
}

}  // namespace
}  // namespace pilum
