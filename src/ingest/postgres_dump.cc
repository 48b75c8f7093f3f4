// The rows of one table in the plain output of pg_dump, or the output of COPY alone.
#include <arrow/buffer.h>
#include <arrow/io/interfaces.h>
#include <arrow/type.h>

#include <algorithm>
#include <map>
#include <utility>

#include "ingest/csv_quoting.h"
#include "ingest/formats.h"
#include "ingest/text.h"

namespace pilum {
namespace {

struct DumpedTable {
  std::string name;
  int64_t copy_line = 0;
  std::vector<std::string> columns;
  std::map<std::string, std::string> types;  // as declared, by column
  bool has_rows = false;
  bool ended = false;
};

// Takes a name, which may be in quotes, off the front of `text`.
std::string TakeSqlName(std::string_view& text) {
  text = Trim(text);
  std::string name;
  bool quoted = false;
  for (; !text.empty() && (quoted || std::string_view(" ,()").find(text[0]) == std::string::npos);
       text.remove_prefix(1)) {
    if (text[0] != '"' || (!quoted && !name.empty() && name.back() != '.')) name += text[0];
    quoted ^= text[0] == '"';
  }
  return name;
}

// Reads the statements that say which tables a dump holds.
class DumpScanner {
 public:
  void Add(std::string_view line, int64_t number) {
    if (!tables_.empty() && !tables_.back().ended) {
      (line == kEndOfCopy ? tables_.back().ended : tables_.back().has_rows) = true;
    } else if (line.starts_with("COPY ") && line.ends_with(" FROM stdin;")) {
      line.remove_prefix(line.find(' '));
      DumpedTable& table = tables_.emplace_back(DumpedTable{TakeSqlName(line), number});
      for (line = Trim(line); line.starts_with('(') || line.starts_with(',');) {
        line.remove_prefix(1);
        table.columns.push_back(TakeSqlName(line));
      }
      table.types = types_[table.name];
    } else if (line.starts_with("CREATE ") && line.find(" TABLE ") != std::string::npos) {
      line.remove_prefix(line.find(" TABLE ") + std::string_view(" TABLE").size());
      declared_ = TakeSqlName(line);
    } else if (line.starts_with("    ")) {
      const std::string column = TakeSqlName(line);
      types_[declared_].emplace(column, Trim(line));
    }
  }

  const std::vector<DumpedTable>& tables() const { return tables_; }

 private:
  std::vector<DumpedTable> tables_;
  std::string declared_;                                             // by the last CREATE TABLE
  std::map<std::string, std::map<std::string, std::string>> types_;  // by table and column
};

// The declared types that the cells would not show: text that looks like something else, exact
// numbers, and arrays that are no vectors since pgvector's own type is there.
std::shared_ptr<arrow::Schema> DeclaredSchema(const DumpedTable& table,
                                              const ImportOptions& options) {
  const bool has_pgvector =
      std::any_of(table.types.begin(), table.types.end(), [](const auto& entry) {
        return entry.second.find("vector(") != std::string::npos ||
               entry.second.find("halfvec(") != std::string::npos;
      });
  arrow::FieldVector fields;
  for (const auto& entry : table.types) {
    std::string_view declared = entry.second;
    const bool array = declared.find("[]") != std::string::npos;
    const std::string name = TakeSqlName(declared);
    if (entry.first == options.vector_column) continue;
    if (array ? has_pgvector : IsAmong(name, "text character varchar json jsonb uuid")) {
      fields.push_back(arrow::field(entry.first, arrow::utf8()));
    } else if (name == "numeric" && !array && declared.starts_with('(')) {
      const auto precision = ParsePlainInteger(TakeSqlName(declared = declared.substr(1)));
      const auto scale = declared.starts_with(',')
                             ? ParsePlainInteger(TakeSqlName(declared = declared.substr(1)))
                             : 0;
      const bool fits = precision && scale && *precision >= 1 &&
                        *precision <= arrow::Decimal128Type::kMaxPrecision && *scale >= 0 &&
                        *scale <= *precision;
      fields.push_back(arrow::field(
          entry.first,
          fits ? arrow::decimal128(static_cast<int>(*precision), static_cast<int>(*scale))
               : arrow::utf8()));
    }
  }
  return arrow::schema(std::move(fields));
}

Result<std::vector<DumpedTable>> FindDumpedTables(TextSource& source) {
  DumpScanner scanner;
  for (bool more = true; more;) {
    const std::string_view text = source.text();
    int64_t line = source.LineAt(0);
    for (size_t at = 0; at < text.size(); at = NextLine(text, at))
      scanner.Add(LineFrom(text, at), line++);
    ARROW_ASSIGN_OR_RAISE(more, source.NextBlock());
  }
  return scanner.tables();
}

}  // namespace

Result<FileSurvey> SurveyPostgresDump(const InputFile& file, const ImportOptions& options) {
  ARROW_ASSIGN_OR_RAISE(const FilePtr opened, file.open());
  ARROW_ASSIGN_OR_RAISE(const auto start, opened->Read(5));
  if (IsAmong(start->ToString(), "PGDMP PGCOP")) {
    return InvalidInput("it is in a binary format of PostgreSQL's; dump it as plain text");
  }
  ImportOptions rows = options;
  rows.quoting = Quoting::kPostgres;
  ARROW_ASSIGN_OR_RAISE(TextSource source, TextSource::Open(file, options));
  if (LineFrom(source.text(), 0).find('\t') != std::string::npos) return SurveyCsv(file, rows);
  ARROW_ASSIGN_OR_RAISE(const std::vector<DumpedTable> tables, FindDumpedTables(source));
  std::vector<const DumpedTable*> chosen;
  std::string names;
  for (const DumpedTable& table : tables) {
    if (!table.has_rows) continue;
    names += (names.empty() ? "" : ", ") + table.name;
    const bool named = table.name == file.part || table.name.ends_with('.' + file.part);
    if (file.part.empty() || named) chosen.push_back(&table);
  }
  if (names.empty()) {
    return InvalidInput("it has no COPY statement with rows; dump the table in the plain format ",
                        "and without --inserts");
  }
  if (chosen.size() != 1) {
    return InvalidInput("it has the tables ", names, "; name one, as in ", file.path, "/NAME");
  }
  const DumpedTable& table = *chosen[0];
  if (!table.ended) return InvalidInput("the file is truncated in the rows of ", table.name);
  InputFile part = file;
  part.part = table.name;
  rows.skip_rows = table.copy_line;
  rows.header = false;
  if (rows.column_names.empty()) rows.column_names = table.columns;
  if (rows.schema == nullptr && !table.types.empty()) rows.schema = DeclaredSchema(table, options);
  ARROW_ASSIGN_OR_RAISE(FileSurvey survey, SurveyCsv(part, rows));
  survey.skipped.push_back("all but the rows of the table " + table.name);
  return survey;
}

}  // namespace pilum
