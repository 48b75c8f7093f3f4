#include "filter/arrow_functions.h"

#include <arrow/array/array_nested.h>
#include <arrow/array/builder_primitive.h>
#include <arrow/array/util.h>
#include <arrow/compute/api_scalar.h>
#include <arrow/compute/api_vector.h>
#include <arrow/compute/exec.h>
#include <arrow/compute/expression.h>
#include <arrow/compute/function.h>
#include <arrow/compute/initialize.h>
#include <arrow/compute/kernel.h>
#include <arrow/compute/registry.h>
#include <arrow/util/bit_util.h>
#include <arrow/util/bitmap_generate.h>

#include <algorithm>
#include <limits>
#include <utility>
#include <vector>

#include "base/interrupt.h"
#include "filter/comparison.h"

namespace pilum {
namespace {

namespace cp = arrow::compute;

// Our functions go into Arrow's global registry, because casts do not bind in any other. The
// address keeps two copies of this library in one process apart.
std::string OwnName(std::string_view function) {
  static const std::string suffix = Concat("_pilum_", static_cast<const void*>(&suffix));
  return std::string(function) + suffix;
}

template <typename Matcher>
const cp::FunctionOptionsType* MatcherOptionsType();

template <typename Matcher>
struct MatcherOptions : cp::FunctionOptions {
  explicit MatcherOptions(std::shared_ptr<const Matcher> matcher)
      : FunctionOptions(MatcherOptionsType<Matcher>()), matcher(std::move(matcher)) {}

  static const std::shared_ptr<const Matcher>& Of(const cp::FunctionOptions& options) {
    return static_cast<const MatcherOptions&>(options).matcher;
  }

  std::shared_ptr<const Matcher> matcher;
};

template <typename Matcher>
const cp::FunctionOptionsType* MatcherOptionsType() {
  using Options = MatcherOptions<Matcher>;
  static const struct Type : cp::FunctionOptionsType {
    const char* type_name() const override { return "MatcherOptions"; }
    std::string Stringify(const cp::FunctionOptions&) const override { return "matcher"; }
    bool Compare(const cp::FunctionOptions& a, const cp::FunctionOptions& b) const override {
      return Options::Of(a) == Options::Of(b);
    }
    std::unique_ptr<cp::FunctionOptions> Copy(const cp::FunctionOptions& options) const override {
      return std::make_unique<Options>(Options::Of(options));
    }
  } type{};
  return &type;
}

template <typename Matcher>
struct MatcherState : cp::KernelState {
  std::shared_ptr<const Matcher> matcher;
};

template <typename Matcher>
Result<std::unique_ptr<cp::KernelState>> InitMatcher(cp::KernelContext*,
                                                     const cp::KernelInitArgs& args) {
  if (args.options == nullptr || args.options->options_type() != MatcherOptionsType<Matcher>()) {
    return InvalidInput("this function is internal to Pilum");
  }
  auto state = std::make_unique<MatcherState<Matcher>>();
  state->matcher = MatcherOptions<Matcher>::Of(*args.options);
  return state;
}

template <typename Offset>
std::pair<int64_t, int64_t> OffsetsOf(const arrow::ArraySpan& lists, int64_t row) {
  const Offset* offsets = lists.GetValues<Offset>(1);
  const bool has_sizes = arrow::is_list_view(lists.type->id());
  return {offsets[row],
          has_sizes ? offsets[row] + lists.GetValues<Offset>(2)[row] : offsets[row + 1]};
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
  const KeyMatcher& matcher = *static_cast<MatcherState<KeyMatcher>*>(context->state())->matcher;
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

Status ExecIsLike(cp::KernelContext* context, const cp::ExecSpan& batch, cp::ExecResult* result) {
  constexpr int64_t kRowsBetweenInterrupts = 1024;
  const LikeMatcher& pattern = *static_cast<MatcherState<LikeMatcher>*>(context->state())->matcher;
  const Keys texts(batch[0].array);
  const arrow::ArraySpan& out = *result->array_span_mutable();
  std::vector<uint64_t> states;
  for (int64_t row = 0; row < batch.length; ++row) {
    if (row % kRowsBetweenInterrupts == 0) ARROW_RETURN_NOT_OK(CheckInterrupt());
    ARROW_ASSIGN_OR_RAISE(
        const bool matches,
        pattern.Matches(texts.is_valid(row) ? texts.views()[row] : std::string_view(), states));
    arrow::bit_util::SetBitTo(out.buffers[1].data, out.offset + row, matches);
  }
  return Status::OK();
}

// An argument of a kernel: an array, or a scalar that stands in every row.
struct KernelArgument {
  explicit KernelArgument(const cp::ExecValue& value)
      : values(value.is_array() ? value.array : arrow::ArraySpan(*value.scalar)),
        step(value.is_array() ? 1 : 0) {}

  arrow::ArraySpan values;
  int64_t step;  // row i has the value at i * step
};

Result<ValueOrder> OrderOf(const arrow::ArraySpan& left, const arrow::ArraySpan& right) {
  if (const auto order = ValueOrder::Make(*left.type, *right.type)) return *order;
  return InvalidInput("cannot compare ", *left.type, " and ", *right.type);
}

Status ExecOrderByValue(cp::KernelContext*, const cp::ExecSpan& batch, cp::ExecResult* result) {
  const KernelArgument left(batch[0]);
  const KernelArgument right(batch[1]);
  ARROW_ASSIGN_OR_RAISE(const ValueOrder order, OrderOf(left.values, right.values));
  const Keys a(left.values);
  const Keys b(right.values);
  WordBytes a_scratch, b_scratch;
  auto* out = result->array_span_mutable()->GetValues<float>(1);
  for (int64_t row = 0; row < batch.length; ++row) {
    const size_t i = row * left.step;
    const size_t j = row * right.step;
    out[row] = std::numeric_limits<float>::quiet_NaN();
    if (!a.is_valid(i) || !b.is_valid(j)) continue;
    ARROW_ASSIGN_OR_RAISE(const auto found,
                          order.Compare(a.Get(i, a_scratch), b.Get(j, b_scratch)));
    if (std::is_lt(found)) out[row] = -1;
    if (std::is_eq(found)) out[row] = 0;
    if (std::is_gt(found)) out[row] = 1;
  }
  return Status::OK();
}

Status ExecHoldsValue(cp::KernelContext*, const cp::ExecSpan& batch, cp::ExecResult* result) {
  const KernelArgument lists(batch[0]);
  const KernelArgument wanted(batch[1]);
  ARROW_ASSIGN_OR_RAISE(const ValueOrder order, OrderOf(lists.values.child_data[0], wanted.values));
  const Keys elements(lists.values.child_data[0]);
  const Keys values(wanted.values);
  WordBytes element_scratch, value_scratch;
  const arrow::ArraySpan& out = *result->array_span_mutable();
  for (int64_t row = 0; row < batch.length; ++row) {
    bool holds = false;
    if (lists.values.IsValid(row * lists.step) && values.is_valid(row * wanted.step)) {
      const std::string_view value = values.Get(row * wanted.step, value_scratch);
      for (auto [i, end] = ElementsOf(lists.values, row * lists.step); i < end && !holds; ++i) {
        if (!elements.is_valid(i)) continue;
        ARROW_ASSIGN_OR_RAISE(const auto found,
                              order.Compare(elements.Get(i, element_scratch), value));
        holds = std::is_eq(found);
      }
    }
    arrow::bit_util::SetBitTo(out.buffers[1].data, out.offset + row, holds);
  }
  return Status::OK();
}

struct TypedFunction {
  std::shared_ptr<arrow::DataType> type;
  ArrayFunction function;

  static const TypedFunction& Of(cp::KernelContext* context) {
    return *static_cast<MatcherState<TypedFunction>*>(context->state())->matcher;
  }
};

Status ExecOnArrays(cp::KernelContext* context, const cp::ExecSpan& batch, cp::ExecResult* result) {
  ARROW_RETURN_NOT_OK(CheckInterrupt());
  arrow::ArrayVector arrays;
  for (const cp::ExecValue& value : batch.values) {
    ARROW_ASSIGN_OR_RAISE(arrays.emplace_back(),
                          value.is_array() ? value.array.ToArray()
                                           : AsArray(value.scalar->GetSharedPtr(), batch.length));
  }
  ARROW_ASSIGN_OR_RAISE(const arrow::Datum values, TypedFunction::Of(context).function(arrays));
  ARROW_ASSIGN_OR_RAISE(const auto array, AsArray(values, batch.length));
  result->value = array->data();
  return Status::OK();
}

Status RegisterOnArrays() {
  const auto type = [](cp::KernelContext* context, const std::vector<arrow::TypeHolder>&) {
    return Result<arrow::TypeHolder>(TypedFunction::Of(context).type);
  };
  cp::ScalarKernel kernel(
      cp::KernelSignature::Make({cp::InputType::Any()}, cp::OutputType(type), /*is_varargs=*/true),
      ExecOnArrays, InitMatcher<TypedFunction>);
  kernel.null_handling = cp::NullHandling::COMPUTED_NO_PREALLOCATE;
  kernel.mem_allocation = cp::MemAllocation::NO_PREALLOCATE;
  kernel.can_write_into_slices = false;
  auto function =
      std::make_shared<cp::ScalarFunction>(OwnName("on_arrays"), cp::Arity::VarArgs(1),
                                           cp::FunctionDoc("Internal to Pilum", "", {"*arrays"}));
  ARROW_RETURN_NOT_OK(function->AddKernel(std::move(kernel)));
  return cp::GetFunctionRegistry()->AddFunction(std::move(function));
}

Status RegisterFunction(std::string_view name, std::vector<std::string> arguments,
                        cp::ScalarKernel kernel) {
  const cp::Arity arity(static_cast<int>(arguments.size()));
  auto function = std::make_shared<cp::ScalarFunction>(
      OwnName(name), arity, cp::FunctionDoc("Internal to Pilum", "", std::move(arguments)));
  ARROW_RETURN_NOT_OK(function->AddKernel(std::move(kernel)));
  return cp::GetFunctionRegistry()->AddFunction(std::move(function));
}

Status RegisterFunctions() {
  ARROW_RETURN_NOT_OK(cp::Initialize());
  ARROW_RETURN_NOT_OK(RegisterOnArrays());
  const cp::InputType any = cp::InputType::Any();
  cp::ScalarKernel in_keys({any}, arrow::boolean(), ExecInKeys, InitMatcher<KeyMatcher>);
  in_keys.null_handling = cp::NullHandling::COMPUTED_PREALLOCATE;
  in_keys.can_write_into_slices = false;
  ARROW_RETURN_NOT_OK(RegisterFunction("in_keys", {"values"}, std::move(in_keys)));
  ARROW_RETURN_NOT_OK(RegisterFunction(
      "is_like", {"texts"}, {{any}, arrow::boolean(), ExecIsLike, InitMatcher<LikeMatcher>}));
  ARROW_RETURN_NOT_OK(RegisterFunction("order_by_value", {"left", "right"},
                                       {{any, any}, arrow::float32(), ExecOrderByValue}));
  return RegisterFunction("holds_value", {"lists", "values"},
                          {{any, any}, arrow::boolean(), ExecHoldsValue});
}

}  // namespace

std::pair<int64_t, int64_t> ElementsOf(const arrow::ArraySpan& lists, int64_t row) {
  const arrow::Type::type id = lists.type->id();
  if (id == arrow::Type::FIXED_SIZE_LIST) {
    const int64_t size = static_cast<const arrow::FixedSizeListType&>(*lists.type).list_size();
    return {(lists.offset + row) * size, (lists.offset + row + 1) * size};
  }
  const bool small =
      id == arrow::Type::LIST || id == arrow::Type::MAP || id == arrow::Type::LIST_VIEW;
  return small ? OffsetsOf<int32_t>(lists, row) : OffsetsOf<int64_t>(lists, row);
}

int64_t PositionInMember(const arrow::UnionArray& mixed, int64_t row) {
  if (mixed.mode() == arrow::UnionMode::SPARSE) return row;
  return static_cast<const arrow::DenseUnionArray&>(mixed).value_offset(row);
}

Result<std::shared_ptr<arrow::Array>> TakeOrNull(const arrow::Array& values,
                                                 const std::vector<int64_t>& positions) {
  arrow::Int64Builder builder;
  ARROW_RETURN_NOT_OK(builder.Reserve(static_cast<int64_t>(positions.size())));
  for (const int64_t position : positions) {
    position < 0 ? builder.UnsafeAppendNull() : builder.UnsafeAppend(position);
  }
  ARROW_ASSIGN_OR_RAISE(const auto indices, builder.Finish());
  return arrow::compute::Take(values, *indices);
}

Status LoadFunctions() {
  static const Status status = RegisterFunctions();
  return status;
}

cp::Expression InKeys(cp::Expression operand, KeySet keys, const KeyType& type) {
  return cp::call(OwnName("in_keys"), {std::move(operand)},
                  MatcherOptions<KeyMatcher>(std::make_shared<KeyMatcher>(std::move(keys), type)));
}

cp::Expression IsLike(cp::Expression text, LikeMatcher pattern) {
  return cp::call(OwnName("is_like"), {std::move(text)},
                  MatcherOptions<LikeMatcher>(std::make_shared<LikeMatcher>(std::move(pattern))));
}

cp::Expression OrderByValue(cp::Expression left, cp::Expression right) {
  return cp::call(OwnName("order_by_value"), {std::move(left), std::move(right)});
}

cp::Expression HoldsValue(cp::Expression list, cp::Expression value) {
  return cp::call(OwnName("holds_value"), {std::move(list), std::move(value)});
}

cp::Expression CallOnArrays(std::vector<cp::Expression> arguments,
                            std::shared_ptr<arrow::DataType> type, ArrayFunction function) {
  return cp::call(OwnName("on_arrays"), std::move(arguments),
                  MatcherOptions<TypedFunction>(std::make_shared<TypedFunction>(
                      TypedFunction{std::move(type), std::move(function)})));
}

Result<std::shared_ptr<arrow::Array>> AsArray(const arrow::Datum& values, int64_t length) {
  if (values.is_scalar()) return arrow::MakeArrayFromScalar(*values.scalar(), length);
  return values.make_array();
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
