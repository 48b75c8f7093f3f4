// Reads the keyword arguments of a call into C++ values. Every mistake raises InvalidInput and
// names the argument.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "call.h"

namespace pilum::python {

// Says that `name` must be `expected`, and what it is instead.
[[noreturn]] void RaiseWrongValue(std::string_view name, std::string_view expected,
                                  nb::handle value);

void Convert(std::string_view name, nb::handle value, bool& out);
void Convert(std::string_view name, nb::handle value, char& out);
void Convert(std::string_view name, nb::handle value, int& out);
void Convert(std::string_view name, nb::handle value, int64_t& out);
void Convert(std::string_view name, nb::handle value, uint64_t& out);
void Convert(std::string_view name, nb::handle value, double& out);
void Convert(std::string_view name, nb::handle value, std::string& out);
// A lone string counts as a list of one.
void Convert(std::string_view name, nb::handle value, std::vector<std::string>& out);
// The values may be secrets, so no message shows them.
void Convert(std::string_view name, nb::handle value, std::map<std::string, std::string>& out);

template <typename T>
void Convert(std::string_view name, nb::handle value, std::optional<T>& out) {
  Convert(name, value, out.emplace());
}

// From a string or an os.PathLike.
std::string ToPath(std::string_view name, nb::handle value);

// An argument that is None counts as left out. Names must outlive the object.
class Arguments {
 public:
  explicit Arguments(const nb::kwargs& given);

  // The value, or an invalid handle if it is left out.
  nb::handle Take(std::string_view name);

  // The value, or None if it is left out.
  nb::handle Require(std::string_view name);

  // Leaves `out` as it is if the argument is left out.
  template <typename T>
  void Read(std::string_view name, T& out) {
    if (const nb::handle value = Take(name)) Convert(name, value, out);
  }

  template <typename T>
  T Require(std::string_view name) {
    T out{};
    Convert(name, Require(name), out);
    return out;
  }

  std::string RequirePath(std::string_view name) { return ToPath(name, Require(name)); }

  // `words` name the values of the enum, in order. Their case does not matter.
  template <typename Enum>
  void ReadChoice(std::string_view name, std::initializer_list<std::string_view> words, Enum& out) {
    if (const nb::handle value = Take(name)) out = static_cast<Enum>(Choose(name, value, words));
  }

  // Refuses any argument that was not asked for, and suggests the nearest that was.
  void Finish() const;

 private:
  static int Choose(std::string_view name, nb::handle value,
                    std::initializer_list<std::string_view> words);

  std::vector<std::pair<std::string_view, nb::handle>> unread_;
  std::vector<std::string_view> asked_;
};

}  // namespace pilum::python
