#include "store/s3_store.h"

#include <arrow/buffer.h>
#include <arrow/filesystem/filesystem.h>
#include <arrow/io/interfaces.h>

#include <algorithm>
#include <atomic>

#include "base/machine.h"
#include "store/range_cache.h"
#include "store/s3_client.h"
#include "store/trailer.h"

namespace pilum {
namespace {

constexpr std::string_view kS3Scheme = "s3://";

using S3ClientPtr = std::shared_ptr<const S3Client>;

// Arrow uploads parts of 10 MiB in the background, and a smaller file in one request.
class S3Writer final : public FileWriter {
 public:
  S3Writer(S3ClientPtr client, std::string name, std::shared_ptr<arrow::io::OutputStream> out)
      : client_(std::move(client)), name_(std::move(name)), out_(std::move(out)) {}
  S3Writer(const S3Writer&) = delete;
  S3Writer& operator=(const S3Writer&) = delete;

  ~S3Writer() override {
    if (out_->closed()) return;
    static_cast<void>(out_->Flush());
    // Destroying a stream that is still open would complete its upload.
    if (!out_->Abort().ok()) new (std::nothrow) std::shared_ptr(out_);
  }

  Status Append(std::span<const uint8_t> bytes) override {
    constexpr int64_t kMaxBytesUnderWay = 64 << 20;
    Status status = out_->Write(bytes.data(), std::ssize(bytes));
    unflushed_ += std::ssize(bytes);
    if (status.ok() && unflushed_ >= kMaxBytesUnderWay) {
      unflushed_ = 0;
      status = out_->Flush();
    }
    return client_->Explain(status, "write", name_);
  }

  Status Finish() override { return client_->Explain(out_->Close(), "write", name_); }

 private:
  S3ClientPtr client_;
  std::string name_;
  std::shared_ptr<arrow::io::OutputStream> out_;
  int64_t unflushed_ = 0;
};

class S3Store final : public Store {
 public:
  S3Store(std::string uri, StorageOptions options, S3Config config, int64_t cache_bytes)
      : uri_(std::move(uri)),
        options_(std::move(options)),
        config_(std::move(config)),
        cache_(cache_bytes) {}

  const std::string& uri() const override { return uri_; }
  StorageOptions options() const override { return options_; }
  RangeCache* cache() override { return &cache_; }
  bool can_map() const override { return false; }

  Result<Mapping> Map(const std::string& path) override {
    return Status::IOError("cannot map '", Describe(path), "'");
  }

  Status Read(std::span<const ReadRequest> requests) override {
    constexpr size_t kMaxRequestBytes = 8 << 20;
    std::vector<ReadRequest> parts;
    for (const auto& [path, offset, out] : requests) {
      for (size_t at = 0; at < out.size(); at += kMaxRequestBytes) {
        parts.push_back({path, offset + static_cast<int64_t>(at),
                         out.subspan(at, std::min(kMaxRequestBytes, out.size() - at))});
      }
    }
    ARROW_ASSIGN_OR_RAISE(const S3ClientPtr client, S3Client::Get(config_));
    return S3Client::InParallel(parts.size(), [&](size_t i) { return Fill(*client, parts[i]); });
  }

  // A checked file ends with Arrow's magic and proves its own size, so a small one is one request.
  Result<std::string> ReadAll(const std::string& path) override {
    constexpr int64_t kGuess = 256 << 10;
    ARROW_ASSIGN_OR_RAISE(const S3ClientPtr client, S3Client::Get(config_));
    std::string bytes(kGuess, '\0');
    const auto whole = [&] {
      return ReadRequest{path, 0, {reinterpret_cast<uint8_t*>(bytes.data()), bytes.size()}};
    };
    ARROW_RETURN_NOT_OK(ReadUpTo(*client, whole()));
    bytes.resize(bytes.find_last_not_of('\0') + 1);
    if (CheckWholeFile(AsBytes(bytes), path).ok()) return bytes;
    ARROW_ASSIGN_OR_RAISE(const int64_t size, SizeOf(*client, path));
    bytes.resize(size);
    const ReadRequest request = whole();
    ARROW_RETURN_NOT_OK(Read({&request, 1}));
    return bytes;
  }

  Result<bool> Exists(const std::string& path) override {
    ARROW_ASSIGN_OR_RAISE(const S3ClientPtr client, S3Client::Get(config_));
    const Status found = SizeOf(*client, path).status();
    if (KindOf(found) != ErrorKind::kNotFound) ARROW_RETURN_NOT_OK(found);
    return found.ok();
  }

  Result<std::vector<ListedFile>> List(const std::string& folder) override {
    ARROW_ASSIGN_OR_RAISE(const S3ClientPtr client, S3Client::Get(config_));
    arrow::fs::FileSelector selector;
    selector.base_dir = ObjectPath(folder);
    selector.allow_not_found = true;
    selector.recursive = true;
    const auto infos = client->files().GetFileInfo(selector);
    ARROW_RETURN_NOT_OK(client->Explain(infos.status(), "list", Describe(folder)));
    std::vector<ListedFile> files;
    const size_t root = ObjectPath("").size();
    for (const arrow::fs::FileInfo& info : *infos) {
      if (info.IsFile()) files.push_back({info.path().substr(root), info.size(), info.mtime()});
    }
    return files;
  }

  Result<std::unique_ptr<FileWriter>> Create(const std::string& path) override {
    ARROW_RETURN_NOT_OK(CheckCondition(path));
    return OpenWriter(path);
  }

  Result<bool> CreateIfAbsent(const std::string& path, std::string_view bytes) override {
    ARROW_RETURN_NOT_OK(CheckCondition(path));
    ARROW_ASSIGN_OR_RAISE(const S3ClientPtr client, S3Client::Get(config_));
    const Result<bool> created = client->PutIfAbsent(Key(path), bytes);
    ARROW_RETURN_NOT_OK(client->Explain(created.status(), "create", Describe(path)));
    return *created;
  }

  Status Replace(const std::string& path, std::string_view bytes, Durability) override {
    ARROW_ASSIGN_OR_RAISE(const auto writer, OpenWriter(path));
    ARROW_RETURN_NOT_OK(writer->Append(AsBytes(bytes)));
    return writer->Finish();
  }

  Status Delete(const std::string& path) override {
    ARROW_ASSIGN_OR_RAISE(const S3ClientPtr client, S3Client::Get(config_));
    const Status status =
        client->Explain(client->files().DeleteFile(ObjectPath(path)), "delete", Describe(path));
    return KindOf(status) == ErrorKind::kNotFound ? Status::OK() : status;
  }

 private:
  // Arrow's name for it, which starts with the bucket.
  std::string ObjectPath(std::string_view path) const {
    return Describe(path).substr(kS3Scheme.size());
  }
  std::string Key(std::string_view path) const {
    return ObjectPath(path).substr(config_.bucket.size() + 1);
  }

  Result<int64_t> SizeOf(const S3Client& client, std::string_view path) const {
    const auto file = client.files().OpenInputFile(ObjectPath(path));
    ARROW_RETURN_NOT_OK(client.Explain(file.status(), "read", Describe(path)));
    return (*file)->GetSize();
  }

  // Leaves alone what lies past the end of the file. Arrow does not tell how much that is.
  Status ReadUpTo(const S3Client& client, const ReadRequest& request) const {
    // Told a size, Arrow does not ask for it first.
    arrow::fs::FileInfo info(ObjectPath(request.path), arrow::fs::FileType::File);
    info.set_size(request.offset + std::ssize(request.out));
    const auto read = [&]() -> Result<int64_t> {
      ARROW_ASSIGN_OR_RAISE(const auto file, client.files().OpenInputFile(info));
      return file->ReadAt(request.offset, std::ssize(request.out), request.out.data());
    }();
    if (read.ok()) return Status::OK();
    const Status failure = client.Explain(read.status(), "read", Describe(request.path));
    if (KindOf(failure) == ErrorKind::kNotFound ||
        failure.message().find("NETWORK_CONNECTION") != std::string::npos) {
      return failure;
    }
    // The server's reason lands in the caller's buffer, which may be too small for it.
    const Result<int64_t> size = SizeOf(client, request.path);
    if (size.ok() && *size <= request.offset) return Status::OK();
    return KindOf(size.status()) == ErrorKind::kNotFound ? size.status() : failure;
  }

  Status Fill(const S3Client& client, const ReadRequest& request) const {
    // If the mark is still there afterwards, the file is too short or happens to hold those bytes.
    const auto mark = AsBytes("\x9e\x37\x79\xb9\x7f\x4a\x7c\x15");
    const auto end = request.out.last(std::min(mark.size(), request.out.size()));
    std::copy_n(mark.begin(), end.size(), end.begin());
    ARROW_RETURN_NOT_OK(ReadUpTo(client, request));
    if (!std::equal(end.begin(), end.end(), mark.begin())) return Status::OK();
    ARROW_ASSIGN_OR_RAISE(const int64_t size, SizeOf(client, request.path));
    if (size >= request.offset + std::ssize(request.out)) return Status::OK();
    return Corrupt("'", Describe(request.path), "' is truncated: it has no ", request.out.size(),
                   " bytes at offset ", request.offset);
  }

  Result<std::unique_ptr<FileWriter>> OpenWriter(const std::string& path) const {
    ARROW_ASSIGN_OR_RAISE(const S3ClientPtr client, S3Client::Get(config_));
    const auto out = client->files().OpenOutputStream(ObjectPath(path));
    ARROW_RETURN_NOT_OK(client->Explain(out.status(), "write", Describe(path)));
    return std::make_unique<S3Writer>(client, Describe(path), *out);
  }

  // Before the first write, creates a temporary file beside `path` twice: the second must fail.
  Status CheckCondition(const std::string& path) {
    if (condition_checked_) return Status::OK();
    ARROW_ASSIGN_OR_RAISE(const S3ClientPtr client, S3Client::Get(config_));
    const std::string probe = Concat(path.substr(0, path.rfind('/') + 1), RandomName(), ".tmp");
    Result<bool> created = client->PutIfAbsent(Key(probe), "1");
    if (created.ok()) {
      created = client->PutIfAbsent(Key(probe), "2");
      static_cast<void>(Delete(probe));  // or else clean-up will
    }
    if (KindOf(created.status()) == ErrorKind::kCommitUnknown) {
      created = Status::IOError(created.status().message());  // nothing was being committed
    }
    ARROW_RETURN_NOT_OK(client->Explain(created.status(), "write to", uri_));
    if (*created) {
      return InvalidInput("cannot write to '", uri_, "': the store ignores the condition ",
                          "If-None-Match, so writers could overwrite each other's commits");
    }
    condition_checked_ = true;
    return Status::OK();
  }

  std::string uri_;
  StorageOptions options_;
  S3Config config_;
  RangeCache cache_;
  std::atomic<bool> condition_checked_ = false;
};

bool IsBucketName(std::string_view name) {
  return !name.empty() && std::all_of(name.begin(), name.end(), [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '.' || c == '-' || c == '_';
  });
}

}  // namespace

Result<std::shared_ptr<Store>> OpenS3Store(const std::string& uri, const StorageOptions& options,
                                           std::optional<int64_t> cache_bytes) {
  std::string path = uri.substr(kS3Scheme.size());
  while (path.ends_with('/')) path.pop_back();
  const std::string bucket = path.substr(0, path.find('/'));
  const auto is_refused = [](unsigned char c) { return c < ' ' || c == '?' || c == 0x7f; };
  // The URI is not shown, since a user name or a query may hold a secret.
  if (!IsBucketName(bucket) || !IsContainedPath(path) ||
      std::any_of(path.begin(), path.end(), is_refused)) {
    return InvalidInput("an S3 URI has the form s3://bucket/prefix, with no empty, '.' or '..' ",
                        "part; give keys and other settings as storage_options");
  }
  ARROW_ASSIGN_OR_RAISE(S3Config config, ParseS3Config(bucket, options));
  return std::make_shared<S3Store>(Concat(kS3Scheme, path), options, std::move(config),
                                   cache_bytes.value_or(AvailableMemory() / 8));
}

}  // namespace pilum
