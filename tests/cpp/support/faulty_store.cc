#include "support/faulty_store.h"

#include <cerrno>
#include <utility>

#include "store/posix_file.h"

namespace pilum::testing {

class FaultyStore::Writer final : public FileWriter {
 public:
  Writer(FaultyStore& store, std::string path, std::unique_ptr<FileWriter> inner)
      : store_(store), path_(std::move(path)), inner_(std::move(inner)) {}

  // A dead process removes nothing, and leaves some of what it wrote.
  ~Writer() override {
    inner_.reset();
    if (finished_ || !store_.crashed()) return;
    static_cast<void>(store_.inner_->Replace(path_, "ARROW1", Durability::kUnsynced));
  }

  // Stores buffer, so only an append that crosses 4 KiB counts as an operation.
  Status Append(std::span<const uint8_t> bytes) override {
    const int64_t before = std::exchange(size_, size_ + std::ssize(bytes));
    store_.bytes_written_ += std::ssize(bytes);
    if (before / 4096 == size_ / 4096) return inner_->Append(bytes);
    return store_.Run(true, [&] { return inner_->Append(bytes); });
  }

  Status Finish() override {
    return store_.Run(true, [&] {
      finished_ = true;
      return inner_->Finish();
    });
  }

 private:
  FaultyStore& store_;
  std::string path_;
  std::unique_ptr<FileWriter> inner_;
  int64_t size_ = 0;
  bool finished_ = false;
};

void FaultyStore::Arm(Fault fault, int64_t skip) {
  fault_ = fault;
  target_ = operations_ + skip;
  struck_ = false;
}

void FaultyStore::BeforeCreating(std::string prefix, std::function<void()> action) {
  hook_prefix_ = std::move(prefix);
  hook_ = std::move(action);
}

Status FaultyStore::Run(bool writes, const std::function<Status()>& operation) {
  const bool now = operations_++ == target_;
  if (now) struck_ = true;
  if (struck_ && fault_ == Fault::kDiskFull) {
    errno = ENOSPC;
    return writes ? ErrnoError("write to", uri()) : operation();
  }
  if (!now && !crashed()) return operation();
  if (now && (fault_ == Fault::kLostReply || fault_ == Fault::kCrashAfter)) {
    static_cast<void>(operation());
  }
  if (now && crashed()) {
    const std::lock_guard lock(mutex_);
    for (const std::string& path : unsynced_) {
      ARROW_RETURN_NOT_OK(inner_->Replace(path, "", Durability::kUnsynced));
    }
  }
  return Status::IOError("injected fault");
}

template <typename T>
Result<T> FaultyStore::RunFor(bool writes, const std::function<Result<T>()>& operation) {
  Result<T> result;
  ARROW_RETURN_NOT_OK(Run(writes, [&] { return (result = operation()).status(); }));
  return result;
}

Result<Mapping> FaultyStore::Map(const std::string& path) {
  if (!can_map_) return Status::NotImplemented("this store cannot map");
  return RunFor<Mapping>(false, [&] { return inner_->Map(path); });
}

Status FaultyStore::Read(std::span<const ReadRequest> requests) {
  ++round_trips_;
  for (const ReadRequest& request : requests) bytes_read_ += std::ssize(request.out);
  return Run(false, [&] { return inner_->Read(requests); });
}

Result<std::string> FaultyStore::ReadAll(const std::string& path) {
  ++round_trips_;
  auto bytes = RunFor<std::string>(false, [&] { return inner_->ReadAll(path); });
  if (bytes.ok()) bytes_read_ += std::ssize(*bytes);
  return bytes;
}

Result<bool> FaultyStore::Exists(const std::string& path) {
  return RunFor<bool>(false, [&] { return inner_->Exists(path); });
}

Result<std::vector<ListedFile>> FaultyStore::List(const std::string& folder) {
  return RunFor<std::vector<ListedFile>>(false, [&] { return inner_->List(folder); });
}

Result<std::unique_ptr<FileWriter>> FaultyStore::Create(const std::string& path) {
  ARROW_ASSIGN_OR_RAISE(
      auto inner, RunFor<std::unique_ptr<FileWriter>>(true, [&] { return inner_->Create(path); }));
  return std::make_unique<Writer>(*this, path, std::move(inner));
}

Result<bool> FaultyStore::CreateIfAbsent(const std::string& path, std::string_view bytes) {
  if (hook_ && path.starts_with(hook_prefix_)) std::exchange(hook_, nullptr)();
  bytes_written_ += std::ssize(bytes);
  return RunFor<bool>(!bytes.empty(), [&] { return inner_->CreateIfAbsent(path, bytes); });
}

Status FaultyStore::Announce(const std::string& marker, std::string_view bytes) {
  if (announcement_hook_) std::exchange(announcement_hook_, nullptr)();
  if (!can_map_) return Store::Announce(marker, bytes);
  bytes_written_ += std::ssize(bytes);
  return Run(true, [&] { return inner_->Announce(marker, bytes); });
}

Result<bool> FaultyStore::CreateAnnounced(const std::string& marker, const std::string& path,
                                          std::string_view bytes) {
  if (!can_map_) return Store::CreateAnnounced(marker, path, bytes);
  if (hook_ && path.starts_with(hook_prefix_)) std::exchange(hook_, nullptr)();
  return RunFor<bool>(true, [&] { return inner_->CreateAnnounced(marker, path, bytes); });
}

Status FaultyStore::Replace(const std::string& path, std::string_view bytes,
                            Durability durability) {
  bytes_written_ += std::ssize(bytes);
  return Run(true, [&] {
    const std::lock_guard lock(mutex_);
    if (durability == Durability::kUnsynced) unsynced_.insert(path);
    return inner_->Replace(path, bytes, durability);
  });
}

Status FaultyStore::Delete(const std::string& path) {
  return Run(false, [&] { return inner_->Delete(path); });
}

}  // namespace pilum::testing
