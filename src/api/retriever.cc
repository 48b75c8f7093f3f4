#include "pilum/retriever.h"

#include "api/found_rows.h"
#include "search/retrieval.h"

namespace pilum {

Result<std::shared_ptr<arrow::Table>> Retriever::SearchTable(const Queries& vectors,
                                                             std::span<const std::string> texts,
                                                             const Projection& projection,
                                                             bool with_query_index) const {
  ARROW_ASSIGN_OR_RAISE(const auto answers, plan_->Run(vectors, texts));
  FoundRows found = {plan_->options().by_vector, plan_->options().by_text};
  for (size_t number = 0; number < answers.size(); ++number) {
    for (const RankedRow& row : answers[number]) found.Add(number, row);
  }
  return std::move(found).ToTable(plan_->snapshot(), projection, with_query_index);
}

int Retriever::dimension() const {
  return plan_->options().by_vector ? plan_->vector_plan()->column().type().dimension : 0;
}

bool Retriever::multi_vector() const {
  return plan_->options().by_vector && plan_->vector_plan()->column().type().multi;
}

const std::vector<std::string>& Retriever::warnings() const { return plan_->warnings(); }

}  // namespace pilum
