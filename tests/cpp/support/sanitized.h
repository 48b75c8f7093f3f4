#pragma once

namespace pilum::testing {

// Sanitized builds are unoptimised and many times slower, so the exhaustive tests try fewer cases.
#if defined(__has_feature)
inline constexpr bool kSanitized =
    __has_feature(address_sanitizer) || __has_feature(thread_sanitizer);
#else
inline constexpr bool kSanitized = false;
#endif

}  // namespace pilum::testing
