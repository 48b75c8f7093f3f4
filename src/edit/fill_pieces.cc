#include "edit/fill_pieces.h"

#include <arrow/record_batch.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "base/hash.h"
#include "base/parallel.h"
#include "store/record_file.h"
#include "table/scan.h"

namespace pilum {
namespace {

constexpr char kPieceKind[] = "piece";

// Nothing for a piece that a crash or clean-up has damaged, which is then computed again.
Result<std::optional<FillPiece>> ReadPiece(const std::shared_ptr<Store>& store,
                                           const std::string& path) {
  const auto read = [&]() -> Result<FillPiece> {
    ARROW_ASSIGN_OR_RAISE(const std::string bytes, store->ReadAll(path));
    ARROW_ASSIGN_OR_RAISE(FillPiece piece, ParsePieceNote(bytes, store->Describe(path)));
    ARROW_ASSIGN_OR_RAISE(const auto file, CheckedFile::Open(store, piece.record.file));
    ARROW_RETURN_NOT_OK(file->VerifyAll());
    piece.note_path = path;
    return piece;
  };
  Result<FillPiece> piece = read();
  const ErrorKind kind = KindOf(piece.status());
  if (kind == ErrorKind::kCorrupt || kind == ErrorKind::kNotFound) return std::nullopt;
  ARROW_RETURN_NOT_OK(piece);
  return std::move(*piece);
}

}  // namespace

Result<std::string> FolderOfPieces(const Snapshot& table, const std::vector<std::string>& columns) {
  std::string key = Concat(table.manifest().epoch, ' ', table.manifest().erasures);
  for (const std::string& name : columns) {
    ARROW_ASSIGN_OR_RAISE(const int32_t id, name == kRowIdColumn ? -1 : table.FieldId(name));
    key += Concat(' ', id);
  }
  return Concat(kListFolder, '/', HexDigest(HashBytes<char>(1, key)),
                HexDigest(HashBytes<char>(2, key)));
}

Result<std::string> SerializePieceNote(const FillPiece& piece) {
  RecordWriter record(kPieceKind);
  record.PutString("run", piece.run);
  ARROW_RETURN_NOT_OK(PutSchema(record, *piece.schema));
  record.PutInt("widenings", piece.widenings);
  PutFragments(record, {&piece.record, 1});
  record.PutInt("next_field_id", piece.next_field_id);
  return record.Serialize();
}

Status WritePieceNote(const std::shared_ptr<Store>& store, const std::string& folder,
                      FillPiece& piece) {
  ARROW_ASSIGN_OR_RAISE(const std::string bytes, SerializePieceNote(piece));
  piece.note_path = NewFilePath(folder);
  return store->Replace(piece.note_path, bytes, Durability::kUnsynced);
}

Result<FillPiece> ParsePieceNote(std::string_view bytes, const std::string& source) {
  ARROW_ASSIGN_OR_RAISE(const Record record, Record::Parse(bytes, kPieceKind, source));
  FillPiece piece;
  ARROW_ASSIGN_OR_RAISE(piece.run, record.GetString("run"));
  ARROW_ASSIGN_OR_RAISE(piece.schema, GetSchema(record));
  ARROW_ASSIGN_OR_RAISE(piece.widenings, record.GetInt("widenings"));
  ARROW_ASSIGN_OR_RAISE(piece.next_field_id, record.GetInt("next_field_id"));
  ARROW_ASSIGN_OR_RAISE(const std::vector<FragmentRecord> files, GetFragments(record));
  if (files.size() != 1) return Corrupt("'", source, "' does not name one file");
  piece.record = files[0];
  return piece;
}

Result<std::vector<FillPiece>> ReadPieces(const std::shared_ptr<Store>& store,
                                          const std::string& folder) {
  ARROW_ASSIGN_OR_RAISE(const std::vector<ListedFile> notes, store->List(folder));
  std::vector<std::optional<FillPiece>> read(notes.size());
  ARROW_RETURN_NOT_OK(
      ParallelRequests(store->requests_at_once(), std::ssize(notes),
                       [&](int64_t i) { return ReadPiece(store, notes[i].path).Value(&read[i]); }));
  std::vector<FillPiece> pieces;
  for (std::optional<FillPiece>& piece : read) {
    if (piece) pieces.push_back(std::move(*piece));
  }
  std::ranges::sort(pieces, {}, [](const FillPiece& piece) { return piece.record.first_row_id; });
  return pieces;
}

ReaderPtr ScanPieces(const std::shared_ptr<Store>& store, std::span<const FillPiece* const> pieces,
                     const RowSet& rows, const SchemaPtr& schema) {
  return MakeBatchStream(schema, [=, scan = ReaderPtr()]() mutable -> Result<BatchPtr> {
    while (true) {
      ARROW_ASSIGN_OR_RAISE(const BatchPtr batch, scan ? scan->Next() : BatchPtr());
      if (batch != nullptr) return Widened(batch, schema);
      if (pieces.empty()) return nullptr;
      const FillPiece& piece = *pieces[0];
      pieces = pieces.subspan(1);
      ARROW_ASSIGN_OR_RAISE(scan, ScanRows(*ScratchTable(store, piece.schema, {piece.record}),
                                           rows.Intersect(RangeOf(piece.record)), {}));
    }
  });
}

}  // namespace pilum
