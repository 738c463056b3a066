#include "graph/builder.h"

#include <unordered_set>

#include "array/stack_room.h"
#include "graph/control.h"
#include "graph/limits.h"
#include "ndops/ops/registry.h"
#include "ops/binding.h"
#include "ops/dispatch.h"

namespace ndops {
namespace {

using Value = ProgramBuilder::Value;
using Values = ProgramBuilder::Values;

std::vector<int> numbers_of(const Values& values) {
  std::vector<int> numbers;
  numbers.reserve(values.size());
  for (const Value value : values) numbers.push_back(static_cast<int>(value));
  return numbers;
}

}  // namespace

Values ProgramBuilder::new_values(std::size_t count) {
  require(count < static_cast<std::size_t>(Program::kIsOutput - value_count_), "the graph has too many values");
  Values values(count);
  for (Value& value : values) value = Value{value_count_++};
  return values;
}

Value ProgramBuilder::input(ValueInfo info, const NDArray& fallback) {
  if (fallback.defined()) {
    program_.defaults.emplace(program_.inputs.size(), program_.weights.size());
    weight(text(info.name, "/default"), fallback, WeightRole::kConstant);
  }
  program_.inputs.push_back(std::move(info));
  input_values_.push_back(value_count_);
  return new_values(1)[0];
}

Value ProgramBuilder::weight(std::string name, const NDArray& array, WeightRole role) {
  if (name.empty()) name = text("constant_", weight_values_.size());
  while (!weight_names_.insert(name).second) name += text("_", weight_values_.size());
  program_.weights.push_back({std::move(name), as_constant(array), role});
  weight_values_.push_back(value_count_);
  return new_values(1)[0];
}

std::optional<std::size_t> ProgramBuilder::weight_index(Value value) const {
  const auto found = std::ranges::lower_bound(weight_values_, static_cast<int>(value));
  if (found == weight_values_.end() || *found != static_cast<int>(value)) return std::nullopt;
  return found - weight_values_.begin();
}

void ProgramBuilder::set_role(Value value, WeightRole role) {
  if (const auto index = weight_index(value)) program_.weights[*index].role = role;
}

NDArray ProgramBuilder::array_of(Value value) const {
  const auto index = weight_index(value);
  return index ? program_.weights[*index].array : NDArray();
}

Values ProgramBuilder::call(const DeclarableOp& op, const Values& inputs, Args args, int output_count,
                            std::string name) {
  if (output_count <= 0) return {};
  check_node_count(nodes_->size() + 1);
  GraphNode node{&op, numbers_of(inputs), std::move(args), value_count_, output_count, std::move(name)};
  naming_node(node, [&] { naming_errors(op, [&] { complete_args(op.schema(), node.args); }); });
  nodes_->push_back(std::move(node));
  return new_values(output_count);
}

Value ProgramBuilder::call(std::string_view op, const Values& inputs, Args args) {
  return call(find_op(op), inputs, std::move(args))[0];
}

Program ProgramBuilder::block(const std::function<Values()>& body) {
  check_depth(depth_ + 1);
  require_stack_room();
  Program inner;
  struct Restore {
    ~Restore() {
      builder.nodes_ = outer;
      --builder.depth_;
    }
    ProgramBuilder& builder;
    std::vector<GraphNode>* outer;
  };
  ++depth_;
  const Restore restore{*this, std::exchange(nodes_, &inner.nodes)};
  inner.output_values = numbers_of(body());
  inner.outputs.resize(inner.output_values.size());
  return inner;
}

Args ProgramBuilder::subgraphs(std::array<Program, 2> blocks, const Values& arguments, Values& operands) {
  std::vector<int> sources = numbers_of(arguments);
  std::unordered_set<int> known(sources.begin(), sources.end());
  known.insert(Program::kAbsent);
  const auto capture = [&](int value) {
    if (!known.insert(value).second) return;
    sources.push_back(value);
    operands.push_back(Value{value});
  };
  for (const Program& inner : blocks) {
    for (const GraphNode& node : inner.nodes) {
      std::ranges::for_each(node.inputs, capture);
      for (int k = 0; k < node.output_count; ++k) known.insert(node.first_output + k);
    }
    std::ranges::for_each(inner.output_values, capture);
  }
  Args args;
  for (Program& inner : blocks) {
    inner.inputs.resize(sources.size());
    renumber(inner, sources);
    args.emplace_back(std::make_shared<const Program>(std::move(inner)));
  }
  return args;
}

Values ProgramBuilder::cond(Value predicate, const std::function<Values()>& if_true,
                            const std::function<Values()>& if_false, std::string name) {
  std::array<Program, 2> blocks = {block(if_true), block(if_false)};
  const auto count = static_cast<int>(blocks[0].outputs.size());
  Values operands = {predicate};
  Args args = subgraphs(std::move(blocks), {}, operands);
  return call(if_op(), operands, std::move(args), count, std::move(name));
}

Values ProgramBuilder::while_loop(const Loop& loop, std::string name) {
  const Values state = new_values(loop.initial.size());
  std::array<Program, 2> blocks = {block([&] { return Values{loop.condition(state)}; }),
                                   block([&] { return loop.body(state); })};
  std::vector<ValueInfo>& outputs = blocks[1].outputs;
  require(outputs.size() == state.size() + loop.stacked.size(), "the body of loop '", name, "' gives ", outputs.size(),
          " value(s), not ", state.size() + loop.stacked.size());
  std::ranges::copy(loop.stacked, outputs.begin() + std::ssize(state));
  const auto count = static_cast<int>(outputs.size());
  Values operands = loop.initial;
  Args args = subgraphs(std::move(blocks), state, operands);
  args.emplace_back(state.size());
  return call(while_op(), operands, std::move(args), count, std::move(name));
}

void ProgramBuilder::name(Value value, std::string name) {
  if (name.empty() || value == Value::kAbsent) return;
  // A name inside a subgraph may hide one outside, which is the one that can be requested.
  if (depth_ == 0) {
    program_.named_values.insert_or_assign(std::move(name), static_cast<int>(value));
  } else {
    program_.named_values.emplace(std::move(name), static_cast<int>(value));
  }
}

void ProgramBuilder::output(Value value, ValueInfo info) {
  program_.outputs.push_back(std::move(info));
  program_.output_values.push_back(static_cast<int>(value));
}

Program ProgramBuilder::finish() {
  std::vector<int> sources = input_values_;
  sources.insert(sources.end(), weight_values_.begin(), weight_values_.end());
  renumber(program_, sources);
  program_.check_names();
  return std::move(program_);
}

}  // namespace ndops
