#include "ingest/json_syntax.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>

namespace pilum {
namespace {

// Each method takes what it names off the front of the text, or returns false.
class JsonSyntax {
 public:
  explicit JsonSyntax(std::string_view text) : rest_(text) {}

  bool Document() {
    std::string closers;  // of the arrays and objects that are open
    do {
      if (closers.ends_with('}') && !(String() && Token(":"))) return false;
      if (const bool is_array = Token("["); is_array || Token("{")) {
        if (!Token(is_array ? "]" : "}")) {
          closers += is_array ? ']' : '}';
          continue;
        }
      } else if (!Scalar()) {
        return false;
      }
      while (!closers.empty() && Token({&closers.back(), 1})) closers.pop_back();
      if (!closers.empty() && !Token(",")) return false;
    } while (!closers.empty());
    Run(kSpace);
    return rest_.empty();
  }

 private:
  static constexpr std::string_view kSpace = " \t\r\n";
  static constexpr std::string_view kDigits = "0123456789";

  bool OneOf(std::string_view bytes) {
    if (rest_.empty() || std::ranges::find(bytes, rest_[0]) == bytes.end()) return false;
    rest_.remove_prefix(1);
    return true;
  }

  bool Run(std::string_view bytes) {
    const size_t size = rest_.size();
    while (OneOf(bytes)) continue;
    return rest_.size() < size;
  }

  bool Token(std::string_view token) {
    Run(kSpace);
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  bool Scalar() {
    if (Token("true") || Token("false") || Token("null")) return true;
    if (rest_.starts_with('"')) return String();
    OneOf("-");
    if ((!OneOf("0") && !Run(kDigits)) || (OneOf(".") && !Run(kDigits))) return false;
    if (!OneOf("eE")) return true;
    OneOf("+-");
    return Run(kDigits);
  }

  bool String() {
    if (!Token("\"")) return false;
    while (!rest_.empty() && static_cast<uint8_t>(rest_[0]) >= ' ') {
      const char byte = rest_[0];
      rest_.remove_prefix(1);
      if (byte == '"') return true;
      if (byte == '\\' && !Escape()) return false;
    }
    return false;
  }

  bool Escape() {
    if (!OneOf("u")) return OneOf("\"\\/bfnrt");
    for (int i = 0; i < 4; ++i) {
      if (!OneOf("0123456789abcdefABCDEF")) return false;
    }
    return true;
  }

  std::string_view rest_;
};

}  // namespace

bool IsJsonText(std::string_view text) { return JsonSyntax(text).Document(); }

}  // namespace pilum
