#include "table/fragment_set.h"

#include <algorithm>

#include "table/versions.h"

namespace pilum {

Result<std::shared_ptr<const FragmentSet>> FragmentSet::Load(std::shared_ptr<Store> store,
                                                             const Manifest& manifest,
                                                             const FragmentSet* relative) {
  auto set = std::make_shared<FragmentSet>();
  set->mapped_ = store->can_map();
  set->store_ = std::move(store);
  set->version_ = manifest.version;
  set->columns_ = StoredColumns(manifest);
  set->lists_ = manifest.fragment_lists;
  // An open file is laid out for the columns of the version that opened it.
  if (relative != nullptr && relative->columns_ != set->columns_) relative = nullptr;
  for (const FragmentList& list : set->lists_) ARROW_RETURN_NOT_OK(set->AddList(list, relative));
  ARROW_RETURN_NOT_OK(set->AddRecords(manifest.recent_fragments, relative));
  return set;
}

Status FragmentSet::Add(std::shared_ptr<Fragment> fragment) {
  if (!ends_.empty() && fragment->record.first_row_id < ends_.back()) {
    return Corrupt("'", store_->Describe(VersionedPath(kManifestFolder, version_)),
                   "' has fragments whose row ids overlap");
  }
  ends_.push_back(fragment->record.end_row_id);
  fragments_.push_back(std::move(fragment));
  return Status::OK();
}

Status FragmentSet::AddRecords(std::vector<FragmentRecord> records, const FragmentSet* relative) {
  for (FragmentRecord& record : records) {
    const size_t i = relative != nullptr ? relative->Find(record.first_row_id) : 0;
    const bool shared =
        relative != nullptr && i < relative->size() && relative->record(i) == record;
    ARROW_RETURN_NOT_OK(
        Add(shared ? relative->fragments_[i] : std::make_shared<Fragment>(std::move(record))));
  }
  return Status::OK();
}

Status FragmentSet::AddList(const FragmentList& list, const FragmentSet* relative) {
  for (size_t i = 0, first = 0; relative != nullptr && i < relative->lists_.size(); ++i) {
    const FragmentList& known = relative->lists_[i];
    if (known.file == list.file && known.count == list.count) {
      for (const auto& fragment : std::span(relative->fragments_).subspan(first, known.count)) {
        ARROW_RETURN_NOT_OK(Add(fragment));
      }
      return Status::OK();
    }
    first += known.count;
  }
  Result<std::vector<FragmentRecord>> records = ReadFragmentList(store_, list);
  ARROW_RETURN_NOT_OK(ExplainMissingFile(*store_, version_, records.status()));
  return AddRecords(std::move(*records), relative);
}

size_t FragmentSet::Find(RowId id) const {
  if (ends_.empty() || id >= ends_.back()) return size();
  // Bisects without branches, since the ids to re-rank come in no order.
  size_t i = 0;
  for (size_t count = ends_.size(); count > 1; count -= count / 2) {
    i += ends_[i + count / 2 - 1] <= id ? count / 2 : 0;
  }
  return id >= record(i).first_row_id ? i : size();
}

size_t FragmentSet::FindById(int64_t fragment_id) const {
  const auto has_id = [&](const auto& fragment) { return fragment->record.id == fragment_id; };
  return std::find_if(fragments_.begin(), fragments_.end(), has_id) - fragments_.begin();
}

Result<const FragmentFile*> FragmentSet::File(size_t i) const {
  if (fragments_[i]->file.load() == nullptr) ARROW_RETURN_NOT_OK(Open({&i, 1}));
  return fragments_[i]->file.load();
}

Status FragmentSet::Open(std::span<const size_t> positions) const {
  std::vector<Fragment*> closed;
  for (const size_t i : positions) {
    if (i < size() && fragments_[i]->file.load() == nullptr) closed.push_back(fragments_[i].get());
  }
  if (closed.empty()) return Status::OK();
  std::sort(closed.begin(), closed.end(), std::less<>());
  closed.erase(std::unique(closed.begin(), closed.end()), closed.end());
  return ExplainMissingFile(*store_, version_, OpenFiles(closed));
}

Status FragmentSet::OpenFiles(std::span<Fragment* const> fragments) const {
  std::vector<std::shared_ptr<const CheckedFile>> files;
  std::vector<FileRange> ranges;
  for (const Fragment* fragment : fragments) {
    ARROW_ASSIGN_OR_RAISE(auto file, CheckedFile::Open(store_, fragment->record.file));
    const int64_t size = fragment->record.layout_size;
    ranges.push_back({file.get(), {file->content_size() - size, size}});
    files.push_back(std::move(file));
  }
  std::vector<const uint8_t*> layouts(ranges.size());
  Pins pins;
  ARROW_RETURN_NOT_OK(ReadRanges(ranges, layouts, pins));
  for (size_t i = 0; i < fragments.size(); ++i) {
    const std::span layout(layouts[i], ranges[i].range.size);
    ARROW_ASSIGN_OR_RAISE(auto file,
                          FragmentFile::Parse(files[i], layout, fragments[i]->record, columns_));
    const FragmentFile* none = nullptr;
    const FragmentFile* opened = file.release();
    if (!fragments[i]->file.compare_exchange_strong(none, opened)) delete opened;
  }
  return Status::OK();
}

Result<std::vector<Stretch>> FragmentSet::Locate(std::span<const RowId> ids) const {
  std::vector<size_t> positions(ids.size());
  for (size_t i = 0; i < ids.size(); ++i) positions[i] = Find(ids[i]);
  ARROW_RETURN_NOT_OK(Open(positions));
  std::vector<Stretch> stretches;
  stretches.reserve(ids.size());
  for (size_t i = 0; i < ids.size(); ++i) {
    const Stretch row =
        positions[i] < size() ? fragments_[positions[i]]->file.load()->Locate(ids[i]) : Stretch{};
    Stretch* last = stretches.empty() ? nullptr : &stretches.back();
    if (last != nullptr && last->file == row.file && last->batch == row.batch &&
        last->row + last->length == row.row) {
      ++last->length;
    } else {
      stretches.push_back(row);
    }
  }
  return stretches;
}

}  // namespace pilum
