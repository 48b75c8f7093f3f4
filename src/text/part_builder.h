// Builds the parts of some rows, one after another. Their bytes depend on the rows and the
// settings, and never on threads or the memory limit.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

#include "base/progress.h"
#include "text/inverter.h"
#include "text/part.h"
#include "text/spool.h"
#include "text/text_column.h"

namespace pilum {

// A part ends with the row that reaches either limit. Larger parts make fewer look-ups for a
// query, and need more memory to build: four bytes a row, and the postings of one term.
struct PartLimits {
  int64_t rows = int64_t{1} << 22;
  int64_t text_bytes = int64_t{1} << 30;
};

class PartBuilder {
 public:
  // Stores bytes, and says where.
  using Sink = std::function<Result<ByteRange>(std::span<const uint8_t>)>;

  // `settings` and `resources` must outlive it.
  static Result<std::unique_ptr<PartBuilder>> Make(const Snapshot& snapshot,
                                                   const std::string& column, const RowSet& rows,
                                                   const TextSettings& settings,
                                                   const Resources& resources,
                                                   PartLimits limits = {});

  bool done() const { return rows_.empty(); }
  // The caller then tells the part where its bytes are.
  Result<TextPart> Next(const Sink& sink);

  PartBuilder(TextReader reader, const RowSet& rows, PartLimits limits, Spool runs,
              const Resources& resources);

 private:
  Status InvertRows(std::vector<uint32_t>& lengths);
  Status MergeRuns(std::span<const uint32_t> lengths, const Sink& sink, TextPart& part);

  TextReader reader_;
  RowSet rows_;  // that are left
  PartLimits limits_;
  Spool runs_;
  ProgressStage progress_;
  std::vector<Inverter> inverters_;  // one for each thread
  int64_t chunk_bytes_ = 0;
};

}  // namespace pilum
