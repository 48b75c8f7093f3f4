#include "table/noted_reads.h"

#include <arrow/record_batch.h>

#include <filesystem>
#include <map>
#include <system_error>
#include <utility>

#include "table/commit.h"
#include "table/versions.h"

namespace pilum {
namespace {

using ReadOrigin = std::pair<std::string, int64_t>;  // a URI and a version
using NotedOrigins = std::map<ReadOrigin, bool>;     // true once it is checked

thread_local NotedOrigins* noted_origins = nullptr;

Status CheckReadVersion(const Snapshot& latest, int64_t version) {
  if (version == latest.version()) return Status::OK();
  const Result<SnapshotPtr> read = OpenVersion(latest.store(), version, nullptr);
  if (KindOf(read.status()) == ErrorKind::kNotFound) {
    return CommitConflict(read.status().message(), ": read the latest version and write again");
  }
  ARROW_RETURN_NOT_OK(read);
  return version < latest.version() ? CheckSameRows(**read, latest) : CheckSameRows(latest, **read);
}

class NotingScope {
 public:
  explicit NotingScope(NotedOrigins& origins) : outer_(std::exchange(noted_origins, &origins)) {}
  ~NotingScope() { noted_origins = outer_; }
  NotingScope(const NotingScope&) = delete;
  NotingScope& operator=(const NotingScope&) = delete;

 private:
  NotedOrigins* outer_;
};

class NotedScan final : public arrow::RecordBatchReader {
 public:
  NotedScan(std::shared_ptr<arrow::RecordBatchReader> scan, ReadOrigin origin)
      : scan_(std::move(scan)), origin_(std::move(origin)) {
    Note();
  }

  std::shared_ptr<arrow::Schema> schema() const override { return scan_->schema(); }
  Status Close() override { return scan_->Close(); }

  Status ReadNext(std::shared_ptr<arrow::RecordBatch>* batch) override {
    Note();
    return scan_->ReadNext(batch);
  }

 private:
  void Note() const {
    if (noted_origins != nullptr) noted_origins->try_emplace(origin_, false);
  }

  std::shared_ptr<arrow::RecordBatchReader> scan_;
  ReadOrigin origin_;
};

class ReadChecker final : public arrow::RecordBatchReader {
 public:
  ReadChecker(std::shared_ptr<arrow::RecordBatchReader> data, SnapshotPtr replaced)
      : data_(std::move(data)), replaced_(std::move(replaced)) {}

  std::shared_ptr<arrow::Schema> schema() const override {
    const NotingScope scope(origins_);  // the data may read a batch to learn it
    return data_->schema();
  }

  Status ReadNext(std::shared_ptr<arrow::RecordBatch>* batch) override {
    const NotingScope scope(origins_);
    ARROW_RETURN_NOT_OK(data_->ReadNext(batch));
    for (auto& [origin, checked] : origins_) {
      if (std::exchange(checked, true) || !IsReplaced(origin.first)) continue;
      ARROW_RETURN_NOT_OK(CheckReadVersion(*replaced_, origin.second));
    }
    return Status::OK();
  }

 private:
  bool IsReplaced(const std::string& uri) const {
    const std::string& own = replaced_->store()->uri();
    std::error_code not_local;
    return uri == own || std::filesystem::equivalent(uri, own, not_local);
  }

  std::shared_ptr<arrow::RecordBatchReader> data_;
  SnapshotPtr replaced_;
  mutable NotedOrigins origins_;
};

}  // namespace

std::shared_ptr<arrow::RecordBatchReader> NoteReads(std::shared_ptr<arrow::RecordBatchReader> scan,
                                                    std::string uri, int64_t version) {
  return std::make_shared<NotedScan>(std::move(scan), ReadOrigin(std::move(uri), version));
}

std::shared_ptr<arrow::RecordBatchReader> CheckReads(std::shared_ptr<arrow::RecordBatchReader> data,
                                                     SnapshotPtr replaced) {
  if (data == nullptr) return data;
  return std::make_shared<ReadChecker>(std::move(data), std::move(replaced));
}

}  // namespace pilum
