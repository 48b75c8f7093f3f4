#include "store/s3_client.h"

#include <arrow/filesystem/s3fs.h>
#include <arrow/util/config.h>
#include <arrow/util/io_util.h>
#include <arrow/util/thread_pool.h>
#include <pthread.h>

#include <algorithm>
#include <cerrno>
#include <mutex>
#include <random>
#include <thread>

#include "base/fork_safe_lock.h"
#include "base/log.h"
#include "base/parallel.h"

namespace pilum {
namespace {

// Requests under way at once. Arrow gives a client a connection for each thread of its executor.
constexpr int kMaxRequests = 128;
constexpr size_t kMaxKeptClients = 8;

// Never destroyed. A forked child starts afresh, and leaves its parent's connections alone.
struct S3Process {
  static S3Process& Get() {
    static S3Process* process = [] {
      pthread_atfork(nullptr, nullptr, [] { process = new S3Process; });
      return new S3Process;
    }();
    return *process;
  }

  std::mutex mutex;
  std::shared_ptr<arrow::internal::ThreadPool> threads;  // set with the first client
  std::vector<std::shared_ptr<const S3Client>> clients;  // oldest first
};

// A fork that is already waiting for work would skip a handler that this work registers.
[[maybe_unused]] const S3Process& kProcessAtLoad = S3Process::Get();

std::shared_ptr<ConditionalPutSender>& PutSender() {  // under ForkSafeLock(&PutSender())
  static auto* sender = new std::shared_ptr<ConditionalPutSender>;
  return *sender;
}

std::chrono::milliseconds RetryPause(int64_t retries) {
  const int limit = 100 << std::min<int64_t>(retries, 5);
  return std::chrono::milliseconds(limit / 2 + std::random_device()() % (limit / 2));
}

void LogRetry(std::string_view bucket, std::string_view reason, int64_t retries, int most) {
  Log(LogTopic::kStore, LogLevel::kWarning, "a request to bucket ", Quoted{bucket}, " failed (",
      reason, "); retry ", retries + 1, " of ", most);
}

#ifdef ARROW_S3

// Such as "SlowDown". A server may quote the request anywhere in its answer, so only what looks
// like a code is shown.
std::string_view ShownErrorCode(std::string_view code) {
  constexpr size_t kLongestCode = 40;
  const auto is_letter = [](char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); };
  const bool plain =
      !code.empty() && code.size() <= kLongestCode && std::ranges::all_of(code, is_letter);
  return plain ? code : "no error code";
}

class BoundedRetries final : public arrow::fs::S3RetryStrategy {
 public:
  explicit BoundedRetries(const S3Config& config)
      : bucket_(config.bucket), most_(config.max_retries) {}

  bool ShouldRetry(const AWSErrorDetail& error, int64_t retries) override {
    if (!error.should_retry || retries >= most_) return false;
    LogRetry(bucket_, ShownErrorCode(error.exception_name), retries, most_);
    return true;
  }
  int64_t CalculateDelayBeforeNextRetry(const AWSErrorDetail&, int64_t retries) override {
    return RetryPause(retries).count();
  }

 private:
  std::string bucket_;
  int most_;
};

arrow::fs::S3Options OptionsWithCredentials(const S3Config& config) {
  if (config.anonymous) return arrow::fs::S3Options::Anonymous();
  if (config.access_key_id.empty()) return arrow::fs::S3Options::Defaults();
  return arrow::fs::S3Options::FromAccessKey(config.access_key_id, config.secret_access_key,
                                             config.session_token);
}

Result<std::shared_ptr<arrow::fs::FileSystem>> ConnectToS3(const S3Config& config,
                                                           arrow::internal::Executor* threads) {
  ARROW_RETURN_NOT_OK(arrow::fs::EnsureS3Initialized());
  arrow::fs::S3Options options = OptionsWithCredentials(config);
  options.region = config.region;
  if (const size_t scheme_end = config.endpoint.find("://"); scheme_end != std::string::npos) {
    // Arrow puts the bucket in front of a virtual host itself.
    const size_t bucket = config.virtual_hosted ? config.bucket.size() + 1 : 0;
    options.scheme = config.endpoint.substr(0, scheme_end);
    options.endpoint_override = config.endpoint.substr(scheme_end + 3 + bucket);
  }
  options.force_virtual_addressing = config.virtual_hosted;
  options.connect_timeout = config.connect_timeout;
  options.request_timeout = config.timeout;
  options.allow_delayed_open = true;  // a small file is then one request
  options.retry_strategy = std::make_shared<BoundedRetries>(config);
  return arrow::fs::S3FileSystem::Make(options, arrow::io::IOContext(threads));
}

// Those in force now, wherever the AWS SDK found them.
void CopyCredentials(const arrow::fs::FileSystem& files, ConditionalPut& put) {
  const arrow::fs::S3Options options = static_cast<const arrow::fs::S3FileSystem&>(files).options();
  do {  // they may be renewed between these calls
    put.access_key_id = options.GetAccessKey();
    put.secret_access_key = options.GetSecretKey();
    put.session_token = options.GetSessionToken();
  } while (put.access_key_id != options.GetAccessKey());
}

Status DisconnectFromS3() {
  return arrow::fs::IsS3Initialized() ? arrow::fs::EnsureS3Finalized() : Status::OK();
}

bool IsS3ShutDown() { return arrow::fs::IsS3Finalized(); }

#else

Result<std::shared_ptr<arrow::fs::FileSystem>> ConnectToS3(const S3Config&,
                                                           arrow::internal::Executor*) {
  return InvalidInput("cannot open an s3:// URI: this Arrow was built without S3");
}
void CopyCredentials(const arrow::fs::FileSystem&, ConditionalPut&) {}
Status DisconnectFromS3() { return Status::OK(); }
bool IsS3ShutDown() { return false; }

#endif

// `doubtful` is set if a request may have taken effect without our knowing.
Result<bool> SendUntilAnswered(const ConditionalPutSender& send, const ConditionalPut& put,
                               int max_retries, bool& doubtful) {
  for (int retries = 0;; ++retries) {
    const Result<int> reply = send(put);
    if (reply.status().IsInvalid()) return reply.status();
    Status failure = reply.status();
    if (reply.ok()) {
      const int code = *reply;
      if (code == 200 || code == 412) return code == 200;
      if (code == 501) return InvalidInput("the store has no conditional put, which commits need");
      failure = Status::IOError(code == kNoReply ? "no reply" : Concat("HTTP status ", code));
      // 409 is a concurrent request that interfered. The other two ask for another try.
      const bool refused = code >= 300 && code < 500;
      if (refused && code != 409 && code != 408 && code != 429) return failure;
      doubtful |= !refused;
    }
    if (retries == max_retries) return failure;
    LogRetry(put.bucket, reply.ok() ? failure.message() : "no connection", retries, max_retries);
    std::this_thread::sleep_for(RetryPause(retries));
  }
}

bool IsMissingKey(const Status& status) {
  return arrow::internal::ErrnoFromStatus(status) == ENOENT ||
         status.message().find("AWS Error NO_SUCH_KEY") != std::string::npos;
}

}  // namespace

void SetConditionalPutSender(ConditionalPutSender sender) {
  auto shared = sender ? std::make_shared<ConditionalPutSender>(std::move(sender)) : nullptr;
  const auto lock = ForkSafeLock(&PutSender());
  PutSender().swap(shared);
}

Status FinalizeObjectStores() { return DisconnectFromS3(); }

Result<std::shared_ptr<const S3Client>> S3Client::Get(const S3Config& config) {
  S3Process& process = S3Process::Get();
  const std::lock_guard lock(process.mutex);
  for (const auto& client : process.clients) {
    if (client->config_ == config) return client;
  }
  if (process.threads == nullptr) {
    ARROW_ASSIGN_OR_RAISE(process.threads, arrow::internal::ThreadPool::MakeEternal(kMaxRequests));
  }
  auto client = std::make_shared<S3Client>();
  client->config_ = config;
  ARROW_ASSIGN_OR_RAISE(client->files_, ConnectToS3(config, process.threads.get()));
  if (process.clients.size() == kMaxKeptClients) process.clients.erase(process.clients.begin());
  return process.clients.emplace_back(std::move(client));
}

Status S3Client::InParallel(size_t count, const std::function<Status(size_t)>& request) {
  if (count == 1) return request(0);
  return ParallelRequests(kMaxRequests, static_cast<int64_t>(count), request);
}

bool S3Client::IsShutDown() { return IsS3ShutDown(); }

ConditionalPut S3Client::NewPut() const {
  ConditionalPut put = {.endpoint = config_.endpoint,
                        .virtual_hosted = config_.virtual_hosted,
                        .region = config_.region,
                        .bucket = config_.bucket,
                        .timeout_seconds = config_.timeout};
  CopyCredentials(*files_, put);
  return put;
}

Result<bool> S3Client::PutIfAbsent(const std::string& key, std::string_view body) const {
  std::shared_ptr<ConditionalPutSender> sender;
  {
    const auto lock = ForkSafeLock(&PutSender());
    sender = PutSender();
  }
  if (sender == nullptr) {
    return InvalidInput("s3:// is read-only until SetConditionalPutSender has been called");
  }
  ConditionalPut put = NewPut();
  put.key = key;
  put.body = body;
  bool doubtful = false;
  Result<bool> created = SendUntilAnswered(*sender, put, config_.max_retries, doubtful);
  if (created.ok() || !doubtful) return created;
  return CommitUnknown(created.status().message());
}

Status S3Client::Explain(const Status& status, std::string_view action,
                         const std::string& name) const {
  if (status.ok() || status.IsCancelled()) return status;
  if (IsMissingKey(status)) return NotFound("cannot ", action, " '", name, "': no such object");
  // A server may quote the request in its answer.
  std::string reason = status.message();
  const ConditionalPut put = NewPut();
  for (const std::string& secret : {put.session_token, put.secret_access_key, put.access_key_id}) {
    constexpr std::string_view kHidden = "***";
    for (size_t at = 0; !secret.empty() && (at = reason.find(secret, at)) != std::string::npos;) {
      reason.replace(at, secret.size(), kHidden);
      at += kHidden.size();
    }
  }
  const bool denied = reason.find("ACCESS_DENIED") != std::string::npos;
  if (denied && put.access_key_id.empty() && !config_.anonymous) {
    reason +=
        ". No credentials were found: give them as storage_options, or set AWS_ACCESS_KEY_ID and "
        "AWS_SECRET_ACCESS_KEY. A pickled handle holds none";
  }
  const bool no_bucket = reason.find("AWS Error NO_SUCH_BUCKET") != std::string::npos;
  return MakeError(no_bucket ? ErrorKind::kNotFound : KindOf(status),
                   Concat("cannot ", action, " '", name, "': ", reason));
}

}  // namespace pilum
