// What a C++ program that uses s3:// datasets has to do. The Python package does both by itself.
#pragma once

#include <arrow/result.h>

#include <functional>
#include <string>
#include <string_view>

namespace pilum {

// An S3 PutObject request with the header `If-None-Match: *`.
struct ConditionalPut {
  std::string endpoint;         // a URL; empty for AWS itself
  bool virtual_hosted = false;  // the bucket is part of the host's name, also in `endpoint`
  std::string region;
  std::string bucket;
  std::string key;
  std::string access_key_id;  // empty if the request is not to be signed
  std::string secret_access_key;
  std::string session_token;
  double timeout_seconds = 0;
  std::string_view body;
};

inline constexpr int kNoReply = 0;

// Sends the request once, and gives the HTTP status, or kNoReply if it may have arrived but was not
// answered. An error means that it was not sent; Status::Invalid, that trying again is no use. It
// is called from many threads at once, and in forked children.
using ConditionalPutSender = std::function<arrow::Result<int>(const ConditionalPut&)>;

// Commits need a conditional put, which Arrow lacks. Until a sender is set, s3:// is read-only.
void SetConditionalPutSender(ConditionalPutSender sender);

// Shuts down Arrow's S3 client if it was used, which must happen before the process exits. It waits
// for the requests under way; later ones fail.
arrow::Status FinalizeObjectStores();

}  // namespace pilum
