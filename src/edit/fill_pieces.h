// The finished work of a column that a function fills. The result of each call is a file, and a
// note beside it lets a later run find that file after a crash.
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "edit/row_files.h"

namespace pilum {

struct FillPiece {
  std::string run;  // a random name, which a run that resumes takes over
  SchemaPtr schema;
  int64_t widenings = 0;  // how often the run's types had widened
  FragmentRecord record;
  // Of the version that it was made for. While that stays, no version can have the file.
  int64_t next_field_id = 0;
  std::string note_path;
};

// The one of a run's pieces whose types hold the values of all.
inline const FillPiece& WidestPiece(std::span<const FillPiece> pieces) {
  return *std::ranges::max_element(pieces, {}, &FillPiece::widenings);
}

// Where the notes of all fills lie that read these columns of `table`.
Result<std::string> FolderOfPieces(const Snapshot& table, const std::vector<std::string>& columns);

Status WritePieceNote(const std::shared_ptr<Store>& store, const std::string& folder,
                      FillPiece& piece);
Result<std::string> SerializePieceNote(const FillPiece& piece);
Result<FillPiece> ParsePieceNote(std::string_view bytes, const std::string& source);

// Those whose note and file are sound, by row id.
Result<std::vector<FillPiece>> ReadPieces(const std::shared_ptr<Store>& store,
                                          const std::string& folder);

// Those of the live `rows` that the pieces have. They ascend, and must outlive the stream.
ReaderPtr ScanPieces(const std::shared_ptr<Store>& store, std::span<const FillPiece* const> pieces,
                     const RowSet& rows, const SchemaPtr& schema);

}  // namespace pilum
