#include "ops/fused_ops.h"

#include "ops/op_rules.h"

namespace ndops {
namespace {

/// `convolution` has a mode, groups and extents before Sliding's arguments.
constexpr std::size_t kLeadingConvolutionArgs = 3;
constexpr std::size_t kSlidingArgs = 4;
constexpr std::size_t kEpilogueArgs = 3;

std::vector<ArgSchema> epilogue_schema() {
  return {{"activation", ArgKind::kInt}, {"low", ArgKind::kFloat}, {"high", ArgKind::kFloat}};
}

}  // namespace

Epilogue Epilogue::from(const Args& args) {
  const std::size_t first = args.size() == kEpilogueArgs ? 0 : kLeadingConvolutionArgs;
  return {static_cast<Activation>(args[first].as_int()), args[first + 1].as_float(), args[first + 2].as_float()};
}

const DeclarableOp& fused_product_op() {
  static const DeclarableOp& op = detail::make_fused_op("fused.product", epilogue_schema());
  return op;
}

Args fused_product_args(const Epilogue& epilogue) { return {epilogue.activation, epilogue.low, epilogue.high}; }

const DeclarableOp& fused_convolution_op() {
  static const DeclarableOp& op = []() -> const DeclarableOp& {
    std::vector<ArgSchema> own = epilogue_schema();
    own.push_back({"allows_winograd", ArgKind::kBool});
    std::vector<ArgSchema> args = find_op("convolution").schema().args;
    args.insert(args.begin() + kLeadingConvolutionArgs, own.begin(), own.end());
    return detail::make_fused_op("fused.convolution", std::move(args));
  }();
  return op;
}

Args fused_convolution_args(const Args& of_convolution, const Epilogue& epilogue, bool allows_winograd) {
  auto args = Args(std::span(of_convolution).first(kLeadingConvolutionArgs));
  args.append(fused_product_args(epilogue));
  args.emplace_back(allows_winograd);
  return Sliding::from(of_convolution).after(std::move(args));
}

bool allows_winograd(const Args& args) {
  return args.size() > kLeadingConvolutionArgs + kSlidingArgs &&
         args[kLeadingConvolutionArgs + kEpilogueArgs].as_bool();
}

const DeclarableOp& fused_attention_op() {
  static const DeclarableOp& op = detail::make_fused_op("fused.attention", {{"scale", ArgKind::kFloat}});
  return op;
}

const DeclarableOp& fused_select_attention_op() {
  static const DeclarableOp& op = detail::make_fused_op("fused.select_attention", {{"scale", ArgKind::kFloat}});
  return op;
}

const DeclarableOp& detail::make_fused_op(std::string name, std::vector<ArgSchema> args, bool is_elementwise) {
  OpSchema schema;
  schema.name = std::move(name);
  schema.tier = Tier::kPrimitive;
  schema.args = std::move(args);
  auto rules = std::make_unique<OpRules>();
  rules->elementwise = is_elementwise;
  return make_op(std::move(schema), std::move(rules));
}

}  // namespace ndops
