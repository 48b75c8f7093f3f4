#include "filter/arrow_functions.h"

#include <arrow/compute/api_scalar.h>
#include <arrow/compute/exec.h>
#include <arrow/compute/expression.h>
#include <arrow/compute/function.h>
#include <arrow/compute/initialize.h>
#include <arrow/compute/kernel.h>
#include <arrow/compute/registry.h>
#include <arrow/util/bit_util.h>
#include <arrow/util/bitmap_generate.h>

#include <algorithm>
#include <utility>

namespace pilum {
namespace {

namespace cp = arrow::compute;

// It goes into Arrow's global registry, because casts do not bind in any other. The address keeps
// two copies of this library in one process apart.
const std::string& InKeysName() {
  static const std::string name = Concat("pilum_in_keys_", static_cast<const void*>(&name));
  return name;
}

const cp::FunctionOptionsType* InKeysOptionsType();

struct InKeysOptions : cp::FunctionOptions {
  explicit InKeysOptions(std::shared_ptr<const KeyMatcher> matcher)
      : FunctionOptions(InKeysOptionsType()), matcher(std::move(matcher)) {}

  std::shared_ptr<const KeyMatcher> matcher;
};

const std::shared_ptr<const KeyMatcher>& MatcherOf(const cp::FunctionOptions& options) {
  return static_cast<const InKeysOptions&>(options).matcher;
}

const cp::FunctionOptionsType* InKeysOptionsType() {
  static const struct Type : cp::FunctionOptionsType {
    const char* type_name() const override { return "InKeysOptions"; }
    std::string Stringify(const cp::FunctionOptions&) const override { return "keys"; }
    bool Compare(const cp::FunctionOptions& a, const cp::FunctionOptions& b) const override {
      return MatcherOf(a) == MatcherOf(b);
    }
    std::unique_ptr<cp::FunctionOptions> Copy(const cp::FunctionOptions& options) const override {
      return std::make_unique<InKeysOptions>(MatcherOf(options));
    }
  } type{};
  return &type;
}

struct InKeysState : cp::KernelState {
  std::shared_ptr<const KeyMatcher> matcher;
};

Result<std::unique_ptr<cp::KernelState>> InitInKeys(cp::KernelContext*,
                                                    const cp::KernelInitArgs& args) {
  if (args.options == nullptr || args.options->options_type() != InKeysOptionsType()) {
    return InvalidInput(InKeysName(), " is internal to Pilum");
  }
  auto state = std::make_unique<InKeysState>();
  state->matcher = MatcherOf(*args.options);
  return state;
}

template <typename Offset>
std::pair<int64_t, int64_t> OffsetsOf(const arrow::ArraySpan& lists, int64_t row) {
  const Offset* offsets = lists.GetValues<Offset>(1);
  const bool has_sizes = arrow::is_list_view(lists.type->id());
  return {offsets[row],
          has_sizes ? offsets[row] + lists.GetValues<Offset>(2)[row] : offsets[row + 1]};
}

std::pair<int64_t, int64_t> ElementsOf(const arrow::ArraySpan& lists, int64_t row) {
  const arrow::Type::type id = lists.type->id();
  if (id == arrow::Type::FIXED_SIZE_LIST) {
    const int64_t size = static_cast<const arrow::FixedSizeListType&>(*lists.type).list_size();
    return {(lists.offset + row) * size, (lists.offset + row + 1) * size};
  }
  const bool small = id == arrow::Type::LIST || id == arrow::Type::LIST_VIEW;
  return small ? OffsetsOf<int32_t>(lists, row) : OffsetsOf<int64_t>(lists, row);
}

template <typename Bit>
void WriteBits(const arrow::ArraySpan& out, int buffer, Bit bit) {
  int64_t row = 0;
  arrow::internal::GenerateBitsUnrolled(out.buffers[buffer].data, 0, out.length,
                                        [&] { return bit(row++); });
}

void MatchLists(const KeyMatcher& matcher, const arrow::ArraySpan& lists,
                const arrow::ArraySpan& out) {
  arrow::ArraySpan elements = lists.child_data[0];
  int64_t first = 0;
  if (!arrow::is_list_view(lists.type->id())) {
    first = ElementsOf(lists, 0).first;
    elements.SetSlice(elements.offset + first, ElementsOf(lists, lists.length - 1).second - first);
  }
  const Keys keys(elements);
  const std::vector<uint64_t> bits = matcher.Match(keys);
  WriteBits(out, 0, [&](int64_t row) { return lists.IsValid(row); });
  WriteBits(out, 1, [&](int64_t row) {
    const std::pair<int64_t, int64_t> range = ElementsOf(lists, row);
    for (int64_t i = range.first - first; i < range.second - first; ++i) {
      if (((bits[i / 64] >> (i % 64)) & 1) != 0 && keys.is_valid(i)) return true;
    }
    return false;
  });
}

Status ExecInKeys(cp::KernelContext* context, const cp::ExecSpan& batch, cp::ExecResult* result) {
  const KeyMatcher& matcher = *static_cast<InKeysState*>(context->state())->matcher;
  const arrow::ArraySpan& input = batch[0].array;
  arrow::ArraySpan& out = *result->array_span_mutable();
  if (input.length == 0) return Status::OK();
  out.null_count = arrow::kUnknownNullCount;
  if (ElementTypeOf(*input.type) != nullptr) {
    MatchLists(matcher, input, out);
    return Status::OK();
  }
  const Keys keys(input);
  const int64_t bytes = arrow::bit_util::BytesForBits(input.length);
  std::memcpy(out.buffers[1].data, matcher.Match(keys).data(), bytes);
  if (keys.has_nulls()) {
    WriteBits(out, 0, [&](int64_t row) { return keys.is_valid(row); });
  } else {
    std::memset(out.buffers[0].data, 0xFF, bytes);
  }
  return Status::OK();
}

Status RegisterFunctions() {
  ARROW_RETURN_NOT_OK(cp::Initialize());
  cp::ScalarKernel kernel({cp::InputType::Any()}, arrow::boolean(), ExecInKeys, InitInKeys);
  kernel.null_handling = cp::NullHandling::COMPUTED_PREALLOCATE;
  kernel.can_write_into_slices = false;
  auto function = std::make_shared<cp::ScalarFunction>(
      InKeysName(), cp::Arity::Unary(), cp::FunctionDoc("Internal to Pilum", "", {"values"}));
  ARROW_RETURN_NOT_OK(function->AddKernel(std::move(kernel)));
  return cp::GetFunctionRegistry()->AddFunction(std::move(function));
}

}  // namespace

Status LoadFunctions() {
  static const Status status = RegisterFunctions();
  return status;
}

cp::Expression InKeys(cp::Expression operand, KeySet keys, const KeyType& type) {
  return cp::call(InKeysName(), {std::move(operand)},
                  InKeysOptions(std::make_shared<KeyMatcher>(std::move(keys), type)));
}

Result<int64_t> AssumeZone(int64_t wall_clock, std::string_view zone) {
  ARROW_RETURN_NOT_OK(LoadFunctions());
  const cp::AssumeTimezoneOptions options(std::string(zone),
                                          cp::AssumeTimezoneOptions::AMBIGUOUS_EARLIEST,
                                          cp::AssumeTimezoneOptions::NONEXISTENT_LATEST);
  const arrow::Datum local(arrow::TimestampScalar(wall_clock, arrow::TimeUnit::SECOND));
  ARROW_ASSIGN_OR_RAISE(const arrow::Datum instant, cp::AssumeTimezone(local, options));
  return instant.scalar_as<arrow::TimestampScalar>().value;
}

}  // namespace pilum
