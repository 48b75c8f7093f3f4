// How a query was answered.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace pilum {

struct ExplainedStep {
  std::string name;                  // such as "filter", "vectors" or "keywords"
  std::optional<std::string> index;  // the one that served it
  std::string detail;
  int64_t rows_in = 0;  // that it looked at
  int64_t rows_out = 0;
  int64_t bytes = 0;  // that it read, whether from memory, a disk or a server
  double seconds = 0;
};

struct Explanation {
  std::vector<ExplainedStep> steps;  // in the order in which they ended
  std::vector<std::string> advice;   // what would make the query faster
  double seconds = 0;
};

// While it lives, the searches and scans of its thread add their steps to `explanation`.
class Trace {
 public:
  explicit Trace(Explanation& explanation);
  ~Trace();
  Trace(const Trace&) = delete;
  Trace& operator=(const Trace&) = delete;

 private:
  Explanation* outer_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

}  // namespace pilum
