#include "table/version_files.h"

#include <vector>

#include "base/interrupt.h"

namespace pilum {

Status VersionFiles::Add(const std::shared_ptr<Store>& store, const Manifest& manifest) {
  for (const FileRef& file : manifest.DirectFiles()) files_.try_emplace(file.path, file);
  Status status;
  for (const FragmentList& list : manifest.AllLists()) {
    if (lists_read_.contains(list.file.path)) continue;
    ARROW_RETURN_NOT_OK(CheckInterrupt());
    const Result<std::vector<FragmentRecord>> records = ReadFragmentList(store, list);
    if (!IsLost(records.status())) ARROW_RETURN_NOT_OK(records);
    status &= records.status();
    if (!records.ok()) continue;
    for (const FragmentRecord& record : *records) files_.try_emplace(record.file.path, record.file);
    lists_read_.insert(list.file.path);
  }
  return status;
}

}  // namespace pilum
