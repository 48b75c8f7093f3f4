// The functions that SQL can call by name.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"
#include "filter/operand.h"
#include "filter/patterns.h"

namespace pilum {

struct SqlCall {
  std::string_view variant;   // of the SqlFunction
  std::vector<Operand> args;  // converted as its `takes` says
  PatternBudget& patterns;

  // Of an argument that was taken as 'c'.
  std::string text(size_t arg) const { return args[arg].constant->text; }
};

struct SqlFunction {
  std::string_view name;
  // A letter for each argument:
  //   a  anything, as it is      n  a number, with integers in 64 bits    i  an int64
  //   s  a string                b  a string or bytes                     c  a constant string
  //   t  a date, time or duration
  // Those after a '|' may be left out, and a '*' repeats the one before it.
  std::string_view takes;
  Result<Operand> (*bind)(const SqlCall&);
  std::string_view variant;  // tells functions apart that share `bind`; often Arrow's name
};

// Calls the function of Arrow that is named by `variant`.
Result<Operand> CallVariant(const SqlCall& call);

// The families of functions, each in a file of its own.
std::span<const SqlFunction> JsonFunctions();
std::span<const SqlFunction> TextFunctions();
std::span<const SqlFunction> TimeFunctions();

Result<Operand> CallSqlFunction(std::string_view name, std::vector<Operand> args,
                                PatternBudget& patterns);

// A loose operand as text, which is null where it is something else. Any other is made Plain.
Operand AsText(const Operand& operand);

// `op` is kNegate with one operand, or kAdd to kRemainder with two.
Result<Operand> Calculate(Op op, const std::vector<Operand>& operands);

}  // namespace pilum
