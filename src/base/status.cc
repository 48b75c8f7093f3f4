#include "base/status.h"

#include <memory>
#include <string_view>
#include <utility>

#include "base/error_name.h"

namespace pilum {
namespace {

constexpr std::string_view kDetailType = "pilum::ErrorKind";

class KindDetail final : public arrow::StatusDetail {
 public:
  explicit KindDetail(ErrorKind kind) : kind_(kind) {}

  const char* type_id() const override { return kDetailType.data(); }

  std::string ToString() const override { return ErrorName(kind_); }

  ErrorKind kind() const { return kind_; }

 private:
  ErrorKind kind_;
};

}  // namespace

Status MakeError(ErrorKind kind, std::string message) {
  if (kind == ErrorKind::kInvalidInput) return {arrow::StatusCode::Invalid, message};
  if (kind == ErrorKind::kInterrupted) return {arrow::StatusCode::Cancelled, message};
  return {arrow::StatusCode::IOError, std::move(message), std::make_shared<KindDetail>(kind)};
}

ErrorKind KindOf(const Status& status) {
  if (status.ok()) return ErrorKind::kNone;
  if (status.detail() != nullptr && status.detail()->type_id() == kDetailType) {
    return static_cast<const KindDetail&>(*status.detail()).kind();
  }
  if (status.IsCancelled()) return ErrorKind::kInterrupted;
  // Arrow's own complaints about values and types come from the caller's data.
  if (status.IsInvalid() || status.IsTypeError() || status.IsNotImplemented()) {
    return ErrorKind::kInvalidInput;
  }
  return ErrorKind::kOther;
}

}  // namespace pilum
