// Random bytes would never pass the checksums. So an input is a list of edits to a valid record,
// each a 16-bit position and a byte, and the checksums are made right again afterwards.
#include <arrow/type.h>

#include <cstring>

#include "base/row_set_format.h"
#include "edit/fill_pieces.h"
#include "fuzz.h"
#include "kernels/crc32c.h"
#include "store/trailer.h"
#include "table/manifest.h"
#include "table/tags.h"

namespace pilum::fuzz {
namespace {

std::string ValidManifest() {
  const auto file = [](const std::string& folder) { return FileRef{folder + "/a.arrow", 4096, 1}; };
  Manifest manifest{3, "commit", "epoch", 1, "append"};
  manifest.schema = arrow::schema(
      {{"id", arrow::int64()}, {"vector", arrow::fixed_size_list(arrow::float32(), 4)}});
  manifest.field_ids = {0, 1};
  manifest.next_field_id = 2;
  manifest.next_row_id = 100000;
  manifest.next_fragment_id = 2;
  manifest.fragment_lists = {{file(kListFolder), 1}};
  manifest.recent_fragments = {{1, 10, 100000, 90, 64, file(kDataFolder)}};
  manifest.grown_field_ids = {1};
  manifest.column_groups = {{{1, 2}, {{file(kListFolder), 3}}}};
  manifest.searched_field_id = manifest.erasures = manifest.erased_rows = manifest.turn_us = 1;
  manifest.deletion_files = {file(kDeletionFolder)};
  manifest.recent_deletions = RowSet::Range(5, 7).Union(RowSet::Range(70000, 80000)).Serialize();
  manifest.indexes = {{"vector_idx", IndexFamily::kVector, "IVF_PQ", 1, {file("indexes")}, "x"}};
  return *SerializeManifest(manifest);
}

void Reseal(std::string& bytes, Trailer trailer) {
  const std::span file(reinterpret_cast<uint8_t*>(bytes.data()), bytes.size());
  const auto size = static_cast<size_t>(trailer.content_size);
  const auto crcs = file.subspan(size, file.size() - size - kTrailerBytes);
  for (size_t at = 0; at < size; at += kPageBytes) {
    const uint32_t crc = Crc32c(file.subspan(at, std::min<size_t>(kPageBytes, size - at)));
    std::memcpy(&crcs[at / kPageBytes * sizeof(crc)], &crc, sizeof(crc));
  }
  trailer.checksum = Crc32c(crcs);
  bytes.replace(bytes.size() - kTrailerBytes, kTrailerBytes, SerializeTrailer(trailer));
}

}  // namespace

std::string Edited(std::string bytes, std::string_view edits) {
  const Trailer trailer = *CheckWholeFile(AsBytes(bytes), "record");
  for (size_t i = 0; i + 2 < edits.size(); i += 3) {
    uint16_t position = 0;
    std::memcpy(&position, &edits[i], sizeof(position));
    bytes[static_cast<size_t>(position % trailer.content_size)] = edits[i + 2];
  }
  Reseal(bytes, trailer);
  return bytes;
}

// The input is tried as a tag's name too.
void FuzzTag(std::string_view edits) {
  static const std::string valid = *SerializeTag({{"release-1.0", 3}, "write"});
  const std::string bytes = Edited(valid, edits);
  const auto record = ParseTag(bytes, "tag");
  Require(record.ok() || bytes != valid, "the tag parses when it is not edited");
  RequireOkOr(ErrorKind::kCorrupt, record.status());
  Require(!record.ok() || (record->tag.version > 0 && TagPath(record->tag.name).ok()),
          "a tag has a version and a valid name");

  const auto path = TagPath(edits);
  RequireOkOr(ErrorKind::kInvalidInput, path.status());
  Require(!path.ok() || (IsContainedPath(*path) && path->rfind('/') == std::strlen(kTagFolder)),
          "a tag's file lies in the folder of tags");
}

void FuzzPiece(std::string_view edits) {
  static const std::string valid =
      *SerializePieceNote({"run",
                           arrow::schema({{"x", arrow::list(arrow::utf8())}}),
                           1,
                           {0, 10, 100, 80, 64, {"data/a.arrow", 4096, 1}},
                           3});
  const std::string bytes = Edited(valid, edits);
  const auto piece = ParsePieceNote(bytes, "note");
  Require(piece.ok() || bytes != valid, "the note parses when it is not edited");
  RequireOkOr(ErrorKind::kCorrupt, piece.status());
  Require(!piece.ok() || IsContainedPath(piece->record.file.path), "its file is in the dataset");
}

void FuzzManifest(std::string_view edits) {
  static const std::string valid = ValidManifest();
  const std::string bytes = Edited(valid, edits);
  const auto manifest = ParseManifest(bytes, "manifest");
  Require(manifest.ok() || bytes != valid, "the manifest parses when it is not edited");
  // An edit to the name of a feature makes it one that is unknown, which is no damage.
  const bool unknown = manifest.status().message().find("requires features") != std::string::npos;
  RequireOkOr(unknown ? ErrorKind::kInvalidInput : ErrorKind::kCorrupt, manifest.status());
  if (!manifest.ok() || IsStub(*manifest)) return;
  RequireOkOr(ErrorKind::kCorrupt,
              ParseRowSetBelow(manifest->recent_deletions, manifest->next_row_id).status());
  for (const FileRef& file : manifest->DirectFiles()) {
    const bool escapes =
        file.path.starts_with('/') || ("/" + file.path + "/").find("/../") != std::string::npos;
    Require(!escapes, "no path leads out of the dataset");
  }
}

}  // namespace pilum::fuzz
