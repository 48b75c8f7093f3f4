#include <arrow/buffer.h>
#include <arrow/extension/json.h>
#include <arrow/record_batch.h>

#include <algorithm>

#include "fuzz.h"
#include "ingest/conform.h"
#include "ingest/formats.h"
#include "ingest/hidden_vectors.h"
#include "ingest/json_syntax.h"
#include "ingest/vector_text.h"

namespace pilum::fuzz {
namespace {

// Reads a file of these bytes to its end as a write would.
void ReadAsStored(std::string_view bytes, const char* format, const ImportOptions& options = {}) {
  const InputFile file = InputFile::InMemory(std::make_shared<arrow::Buffer>(bytes), format);
  const auto read = [&]() -> Status {
    ARROW_ASSIGN_OR_RAISE(FileSurvey survey, SurveyFile(file, options));
    ARROW_RETURN_NOT_OK(UncoverVectors(survey, file.format.starts_with("json"), options));
    ARROW_ASSIGN_OR_RAISE(const ReaderPtr opened, survey.read(*survey.schema));
    ARROW_ASSIGN_OR_RAISE(const ReaderPtr stored,
                          Conform(opened, options.schema, BadVectors::kDrop));
    while (true) {
      ARROW_ASSIGN_OR_RAISE(const BatchPtr batch, stored->Next());
      if (batch == nullptr) return Status::OK();
      const Status valid = batch->ValidateFull();
      Require(valid.ok(), valid.ToString());
    }
  };
  RequireOkOr(ErrorKind::kInvalidInput, file.Blame(read()));
}

}  // namespace

void FuzzVectorText(std::string_view text) {
  Require(VectorTextDepth(text) <= 2, "the depth is at most 2");
  VectorValues parsed;
  const Status status = ParseVectorText(text, parsed);
  RequireOkOr(ErrorKind::kInvalidInput, status);
  if (!status.ok()) return;
  Require(parsed.offsets.size() > 1 && parsed.offsets.back() == std::ssize(parsed.values) &&
              std::is_sorted(parsed.offsets.begin(), parsed.offsets.end()),
          "the offsets cover the values");
}

void FuzzNpy(std::string_view bytes) { ReadAsStored(bytes, "npy"); }

void FuzzVecs(std::string_view bytes) {
  for (const char* format : {"fvecs", "bvecs", "ivecs", "fbin", "u8bin"})
    ReadAsStored(bytes, format);
}

void FuzzCsv(std::string_view text) {
  ReadAsStored(text, "csv");
  ReadAsStored(text, "csv", {.quoting = static_cast<Quoting>(text.size() % 5), .header = true});
}

void FuzzJson(std::string_view text) {
  Require(!IsJsonText(text) || IsJsonText(Concat('[', text, ']')), "JSON in brackets is JSON");
  ReadAsStored(text, "json", {.mark_absent = true});
  ReadAsStored(text, "json", {.text_columns = {"a"}});
  ReadAsStored(text, "jsonl", {.vector_column = "a.b[1].c"});
  const TypePtr json = arrow::extension::json();
  const auto objects = arrow::struct_(
      {{"a", arrow::list(json)}, {"b", arrow::map(arrow::utf8(), json)}, {"c", arrow::int8()}});
  const auto stored = arrow::schema({{"a", objects}, {"b", json}, {"c", arrow::null()}});
  ReadAsStored(text, "jsonl", {.schema = stored});
}

void FuzzPostgres(std::string_view text) { ReadAsStored(text, "postgres"); }

void FuzzWords(std::string_view bytes) {
  ReadAsStored(bytes, "words");
  ReadAsStored(bytes, "word2vec");
}

}  // namespace pilum::fuzz
