#include "arguments.h"

#include <algorithm>
#include <cctype>
#include <limits>

#include "arrays.h"

namespace pilum::python {
namespace {

constexpr size_t kUsualOptionCount = 24;

// Empty unless `value` is a string that has a UTF-8 form.
std::optional<std::string_view> AsUtf8(nb::handle value) {
  if (!PyUnicode_Check(value.ptr())) return std::nullopt;
  Py_ssize_t size = 0;
  const char* data = PyUnicode_AsUTF8AndSize(value.ptr(), &size);
  if (data != nullptr) return std::string_view(data, size);
  PyErr_Clear();
  return std::nullopt;
}

// Null unless `value` is an integer of Python or NumPy. True and False are not.
nb::object AsInteger(nb::handle value) {
  if (PyBool_Check(value.ptr())) return {};
  nb::object integer = nb::steal(PyNumber_Index(value.ptr()));
  if (!integer) PyErr_Clear();
  return integer;
}

template <typename T>
void ConvertInteger(std::string_view name, nb::handle value, T& out) {
  const nb::object integer = AsInteger(value);
  if (!integer) RaiseWrongValue(name, "an integer", value);
  if (!nb::try_cast(integer, out)) {
    using Limits = std::numeric_limits<T>;
    RaiseWrongValue(name, Concat("an integer from ", Limits::min(), " to ", Limits::max()), value);
  }
}

}  // namespace

void RaiseWrongValue(std::string_view name, std::string_view expected, nb::handle value) {
  const nb::object error =
      Import("pilum._checks", "wrong_value")(ToText(name), ToText(expected), value);
  PyErr_SetObject(error.type().ptr(), error.ptr());
  throw nb::python_error();
}

void Convert(std::string_view name, nb::handle value, bool& out) {
  if (!PyBool_Check(value.ptr()) && !IsNumpyBool(value)) {
    RaiseWrongValue(name, "True or False", value);
  }
  out = PyObject_IsTrue(value.ptr()) == 1;
}

void Convert(std::string_view name, nb::handle value, char& out) {
  const std::optional<std::string_view> text = AsUtf8(value);
  if (!text || text->size() != 1) RaiseWrongValue(name, "one ASCII character", value);
  out = text->front();
}

void Convert(std::string_view name, nb::handle value, int& out) {
  ConvertInteger(name, value, out);
}

void Convert(std::string_view name, nb::handle value, int64_t& out) {
  ConvertInteger(name, value, out);
}

void Convert(std::string_view name, nb::handle value, uint64_t& out) {
  ConvertInteger(name, value, out);
}

void Convert(std::string_view name, nb::handle value, double& out) {
  out = PyFloat_AsDouble(value.ptr());
  if (PyErr_Occurred() != nullptr || PyBool_Check(value.ptr())) {
    PyErr_Clear();
    RaiseWrongValue(name, "a number", value);
  }
}

void Convert(std::string_view name, nb::handle value, std::string& out) {
  const std::optional<std::string_view> text = AsUtf8(value);
  if (!text) {
    RaiseWrongValue(name, PyUnicode_Check(value.ptr()) ? "valid Unicode" : "a string", value);
  }
  out = *text;
}

void Convert(std::string_view name, nb::handle value, std::vector<std::string>& out) {
  out.clear();
  if (PyUnicode_Check(value.ptr())) return Convert(name, value, out.emplace_back());
  if (PyDict_Check(value.ptr()) || !nb::isinstance<nb::iterable>(value)) {
    RaiseWrongValue(name, "a list of strings", value);
  }
  for (const nb::handle item : value) {
    const std::optional<std::string_view> text = AsUtf8(item);
    if (!text) RaiseWrongValue(name, "a list of strings", value);
    out.emplace_back(*text);
  }
}

void Convert(std::string_view name, nb::handle value, std::map<std::string, std::string>& out) {
  if (!nb::hasattr(value, "items")) Raise(InvalidInput(name, " must be a dict of strings"));
  for (const nb::handle item : value.attr("items")()) {
    const nb::object key_object = item[0];
    const nb::object text_object = item[1];
    const std::optional<std::string_view> key = AsUtf8(key_object);
    const std::optional<std::string_view> text = AsUtf8(text_object);
    if (!key) Raise(InvalidInput("the keys of ", name, " must be strings"));
    if (!text) Raise(InvalidInput(name, "['", *key, "'] must be a string"));
    out.emplace(*key, *text);
  }
}

std::string ToPath(std::string_view name, nb::handle value) {
  PyObject* encoded = nullptr;
  if (PyUnicode_FSConverter(value.ptr(), &encoded) == 0) {
    PyErr_Clear();
    RaiseWrongValue(name, "a path or URI", value);
  }
  auto bytes = nb::steal<nb::bytes>(encoded);
  if (bytes.c_str()[0] == '~') bytes = nb::cast<nb::bytes>(Import("os.path", "expanduser")(bytes));
  return {bytes.c_str(), bytes.size()};
}

Arguments::Arguments(const nb::kwargs& given) {
  unread_.reserve(given.size());
  asked_.reserve(kUsualOptionCount);
  for (const auto& [key, value] : given) unread_.emplace_back(AsUtf8(key).value_or("?"), value);
}

nb::handle Arguments::Take(std::string_view name) {
  asked_.push_back(name);
  for (auto& entry : unread_) {
    if (entry.first != name) continue;
    const nb::handle value = entry.second;
    entry = unread_.back();
    unread_.pop_back();
    return value.is_none() ? nb::handle() : value;
  }
  return {};
}

nb::handle Arguments::Require(std::string_view name) {
  const nb::handle value = Take(name);
  return value ? value : nb::handle(Py_None);
}

void Arguments::Finish() const {
  if (unread_.empty()) return;
  nb::list known;
  for (const std::string_view name : asked_) known.append(ToText(name));
  const nb::object error =
      Import("pilum._checks", "unknown_option")(ToText(unread_.front().first), known);
  PyErr_SetObject(error.type().ptr(), error.ptr());
  throw nb::python_error();
}

int Arguments::Choose(std::string_view name, nb::handle value,
                      std::initializer_list<std::string_view> words) {
  std::string given(AsUtf8(value).value_or(""));
  for (char& c : given) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  const auto* found = std::find(words.begin(), words.end(), given);
  if (found != words.end()) return static_cast<int>(found - words.begin());
  std::string expected = "one of";
  for (const std::string_view word : words) {
    expected += Concat(word == *words.begin() ? " '" : ", '", word, "'");
  }
  RaiseWrongValue(name, expected, value);
}

}  // namespace pilum::python
