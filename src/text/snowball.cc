#include "text/snowball.h"

#include <dlfcn.h>

#include <new>

#include "base/fork_safe_lock.h"
#include "base/hash.h"
#include "pilum/text.h"

namespace pilum {
namespace {

// Under ForkSafeLock of its address.
std::string& SnowballPath() {
  static auto* path = new std::string("libstemmer.so");
  return *path;
}

template <typename Function>
bool FindSymbol(void* library, const char* name, Function& out) {
  out = reinterpret_cast<Function>(dlsym(library, name));
  return out != nullptr;
}

}  // namespace

struct Stemmer::Library {
  const char** (*list)() = nullptr;
  void* (*make)(const char* language, const char* encoding) = nullptr;
  void (*destroy)(void*) = nullptr;
  const char* (*stem)(void*, const char* word, int size) = nullptr;
  int (*length)(void*) = nullptr;
};

void SetSnowballLibrary(const std::string& path) {
  const auto lock = ForkSafeLock(&SnowballPath());
  SnowballPath() = path;
}

Result<const Stemmer::Library*> Stemmer::Load() {
  static Library loaded;  // set once, under the lock
  std::string path;
  {
    const auto lock = ForkSafeLock(&SnowballPath());
    if (loaded.list != nullptr) return &loaded;
    path = SnowballPath();
  }
  Library found;
  void* file = dlopen(path.c_str(), RTLD_LAZY | RTLD_LOCAL);
  if (file == nullptr || !FindSymbol(file, "sb_stemmer_list", found.list) ||
      !FindSymbol(file, "sb_stemmer_new", found.make) ||
      !FindSymbol(file, "sb_stemmer_delete", found.destroy) ||
      !FindSymbol(file, "sb_stemmer_stem", found.stem) ||
      !FindSymbol(file, "sb_stemmer_length", found.length)) {
    return InvalidInput("stemming needs Snowball's library, but '", path,
                        "' does not load as that: install PyStemmer or, for C++, libstemmer-dev");
  }
  const auto lock = ForkSafeLock(&SnowballPath());
  if (loaded.list == nullptr) loaded = found;
  return &loaded;
}

Result<std::vector<std::string>> SnowballLanguages() {
  ARROW_ASSIGN_OR_RAISE(const Stemmer::Library* library, Stemmer::Load());
  std::vector<std::string> names;
  for (const char** name = library->list(); *name != nullptr; ++name) names.emplace_back(*name);
  return names;
}

Result<int64_t> SnowballRelease() {
  ARROW_ASSIGN_OR_RAISE(const std::vector<std::string> names, SnowballLanguages());
  uint64_t digest = 0;
  for (const std::string& name : names) digest = HashBytes<char>(digest, name);
  return static_cast<int64_t>(digest);
}

Result<Stemmer> Stemmer::Make(const std::string& language) {
  Stemmer stemmer;
  ARROW_ASSIGN_OR_RAISE(stemmer.library_, Load());
  void* made = stemmer.library_->make(language.c_str(), "UTF_8");
  if (made == nullptr) {
    return InvalidInput("this release of Snowball has no stemmer for '", language, "': upgrade it");
  }
  stemmer.stemmer_.reset(made, stemmer.library_->destroy);
  return stemmer;
}

void Stemmer::Stem(std::string& word) {
  const char* stem = library_->stem(stemmer_.get(), word.data(), static_cast<int>(word.size()));
  if (stem == nullptr) throw std::bad_alloc();
  // A few stemmers can strip a word to nothing.
  if (const int size = library_->length(stemmer_.get()); size > 0) word.assign(stem, size);
}

}  // namespace pilum
