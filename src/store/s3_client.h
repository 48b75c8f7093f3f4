// The connections to one bucket: Arrow's S3 file system, and the conditional put that it lacks.
#pragma once

#include <arrow/filesystem/type_fwd.h>

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "pilum/object_store.h"
#include "store/s3_config.h"

namespace pilum {

// Thread-safe, but for one process: ask for it anew for each operation, in case of a fork.
class S3Client {
 public:
  // Stores with the same settings share a client, and so its connections.
  static Result<std::shared_ptr<const S3Client>> Get(const S3Config& config);

  // Whether the process is past FinalizeObjectStores, or pyarrow's like of it.
  static bool IsShutDown();

  arrow::fs::FileSystem& files() const { return *files_; }

  // Runs request(0) ... request(count - 1) at the same time, as far as the connections go. After an
  // error or an interrupt no further one starts.
  static Status InParallel(size_t count, const std::function<Status(size_t)>& request);

  // False if the key is taken. The error is CommitUnknown if a request may have arrived.
  Result<bool> PutIfAbsent(const std::string& key, std::string_view body) const;

  // Words a failure as "cannot <action> '<name>': <reason>", without secrets.
  Status Explain(const Status& status, std::string_view action, const std::string& name) const;

 private:
  ConditionalPut NewPut() const;

  S3Config config_;
  std::shared_ptr<arrow::fs::FileSystem> files_;
};

}  // namespace pilum
