// Assertions on arrow::Status and arrow::Result.
#pragma once

#include <gtest/gtest.h>

#include <string_view>

#include "base/status.h"

namespace pilum::testing {

inline Status StatusOf(const Status& status) { return status; }

template <typename T>
Status StatusOf(const Result<T>& result) {
  return result.status();
}

inline ::testing::AssertionResult IsOk(const Status& status) {
  if (status.ok()) return ::testing::AssertionSuccess();
  return ::testing::AssertionFailure() << status.ToString();
}

inline ::testing::AssertionResult IsError(const Status& status, ErrorKind kind,
                                          std::string_view part) {
  if (KindOf(status) == kind && status.message().find(part) != std::string::npos) {
    return ::testing::AssertionSuccess();
  }
  return ::testing::AssertionFailure() << "got " << status.ToString();
}

}  // namespace pilum::testing

#define ASSERT_OK(expression) \
  ASSERT_TRUE(::pilum::testing::IsOk(::pilum::testing::StatusOf(expression)))

// Expects an error of this kind whose message holds `part`.
#define EXPECT_ERROR(expression, kind, part)                                    \
  EXPECT_TRUE(::pilum::testing::IsError(::pilum::testing::StatusOf(expression), \
                                        ::pilum::ErrorKind::kind, part))

// NOLINTBEGIN(bugprone-macro-parentheses): these arguments are declarations
#define PILUM_ASSERT_OK_AND_ASSIGN(result, target, expression) \
  auto result = (expression);                                  \
  ASSERT_OK(result);                                           \
  target = std::move(result).ValueUnsafe()
// NOLINTEND(bugprone-macro-parentheses)

#define ASSERT_OK_AND_ASSIGN(target, expression) \
  PILUM_ASSERT_OK_AND_ASSIGN(ARROW_ASSIGN_OR_RAISE_NAME(result_, __COUNTER__), target, expression)
