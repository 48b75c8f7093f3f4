// Gives the engine the conditional put of pilum._s3.
#include "pilum/object_store.h"

#include <future>

#include "module.h"
#include "shutdown.h"

namespace pilum::python {
namespace {

Result<int> SendWithGil(const ConditionalPut& put) {
  const WithGil held;
  try {
    using namespace nb::literals;
    const nb::object target = Import("pilum._s3", "Target")(
        "endpoint"_a = ToText(put.endpoint), "virtual_hosted"_a = put.virtual_hosted,
        "region"_a = ToText(put.region), "bucket"_a = ToText(put.bucket),
        "access_key_id"_a = ToText(put.access_key_id),
        "secret_access_key"_a = ToText(put.secret_access_key),
        "session_token"_a = ToText(put.session_token));
    return nb::cast<int>(Import("pilum._s3", "put_if_absent")(
        target, ToText(put.key), nb::bytes(put.body.data(), put.body.size()), put.timeout_seconds));
  } catch (const nb::python_error& error) {
    const nb::str reason(error.value());
    return error.matches(PyExc_OSError) ? Status::IOError(reason.c_str())
                                        : InvalidInput(reason.c_str());
  }
}

// Signal handlers run only on the main thread, so on another one Ctrl-C cannot cut a commit short.
Result<int> SendOnOwnThread(const ConditionalPut& put) {
  const AllowExit waiting;  // the other thread hangs if Python finalizes meanwhile
  Result<int> reply =
      std::async(std::launch::async | std::launch::deferred, SendWithGil, std::cref(put)).get();
  if (IsLockedOutOfPython()) HangUntilExit();
  return reply;
}

}  // namespace

void BindObjectStore() { SetConditionalPutSender(SendOnOwnThread); }

}  // namespace pilum::python
