#include "graph/control.h"

#include <set>

#include "array/unknown_values.h"
#include "graph/interpreter.h"
#include "graph/run_checks.h"
#include "ndops/ops/autodiff.h"
#include "ndops/ops/shapes.h"
#include "ops/dispatch.h"
#include "ops/inlined_ops.h"

namespace ndops {
namespace {

class Interpreter final : public SubgraphRunner {
 public:
  Arrays run_subgraph(const Program& subgraph, ArraySpan inputs) override { return interpret(subgraph, inputs); }
};

/// A loop whose length is known while planning is unrolled, unless that would make the plan too long. Loops and
/// branches inside it count against the same allowance.
class Unroller final : public SubgraphRunner {
 public:
  Unroller() : is_outermost_(allowance == nullptr) {
    if (is_outermost_) allowance = &nodes_left_;
  }
  Unroller(const Unroller&) = delete;
  Unroller& operator=(const Unroller&) = delete;
  ~Unroller() {
    if (is_outermost_) allowance = nullptr;
  }

  static bool is_at_work() { return allowance != nullptr; }

  Arrays run_subgraph(const Program& subgraph, ArraySpan inputs) override {
    *allowance -= std::ssize(subgraph.nodes) + 1;
    if (*allowance < 0) throw UnknownValues("the loop is too long to be unrolled");
    return interpret(subgraph, inputs);
  }

 private:
  static inline thread_local int64_t* allowance = nullptr;
  int64_t nodes_left_ = 4096;
  bool is_outermost_;
};

ArgSchema subgraph_arg(const char* name) { return {.name = name, .kind = ArgKind::kSubgraph}; }

/// An op that takes many arrays is given an undefined one if it has none.
ArraySpan without_filler(ArraySpan inputs, const Program& subgraph) {
  return subgraph.inputs.empty() ? ArraySpan() : inputs;
}

NDArray stacked(ArraySpan items, const ValueInfo& declared) {
  if (!items.empty()) return stack(items);
  Dims shape = {0};
  if (declared.shape.has_rank()) {
    for (const Extent& extent : declared.shape.extents()) shape.push_back(extent.is_known() ? extent.least() : 0);
  }
  return NDArray::empty(shape, declared.dtype);
}

Arrays value_and_gradients(const Call& call) {
  const IntSpan sources = call.arg(1).as_ints();
  Arrays parameters;
  for (const int64_t source : sources) parameters.push_back(call.input(source));
  const auto function = [&](ArraySpan watched) {
    Arrays inputs(call.inputs);
    for (std::size_t k = 0; k < sources.size(); ++k) inputs[sources[k]] = watched[k];
    return interpret(*call.arg(0).as_subgraph(), inputs).front();
  };
  auto [value, results] = value_and_grad(function, parameters);
  results.insert_at(0, std::move(value));
  return results;
}

// Files name these ops, so they must exist before anything asks for them.
[[maybe_unused]] const std::array kDeclared = {&if_op(), &while_op(), &gradient_op()};

}  // namespace

const DeclarableOp& if_op() {
  static const DeclarableOp& op =
      declare_inlined_op("graph.if", {subgraph_arg("if_true"), subgraph_arg("if_false")}, [](const Call& call) {
        Interpreter interpreter;
        if (!Unroller::is_at_work()) return run_if(call.args, call.inputs, interpreter);
        Unroller unroller;
        return run_if(call.args, call.inputs, unroller);
      });
  return op;
}

const DeclarableOp& while_op() {
  static const DeclarableOp& op = declare_inlined_op(
      "graph.while",
      {subgraph_arg("condition"), subgraph_arg("body"), {.name = "state_count", .kind = ArgKind::kInt, .least = 0}},
      [](const Call& call) {
        Interpreter interpreter;
        if (Tracer::current() == nullptr) return run_while(call.args, call.inputs, interpreter);
        Unroller unroller;
        return run_while(call.args, call.inputs, unroller);
      });
  return op;
}

const DeclarableOp& gradient_op() {
  static const DeclarableOp& op = declare_inlined_op(
      "graph.gradient", {subgraph_arg("function"), {.name = "sources", .kind = ArgKind::kInts, .least = 0}},
      &value_and_gradients);
  return op;
}

void check_if_control(const GraphNode& node) {
  const auto check = [&](std::size_t arg, std::size_t inputs, std::size_t outputs) {
    const Program& subgraph = *node.args[arg].as_subgraph();
    require(subgraph.inputs.size() == inputs && subgraph.outputs.size() == outputs, "'",
            node.op->schema().args[arg].name, "' of node '", label_of(node), "' takes ", subgraph.inputs.size(),
            " value(s) and gives ", subgraph.outputs.size(), ", not ", inputs, " and ", outputs);
  };
  if (node.op == &if_op()) {
    require(!node.inputs.empty(), "node '", label_of(node), "' has no predicate");
    check(0, node.inputs.size() - 1, node.output_count);
    check(1, node.inputs.size() - 1, node.output_count);
  } else if (node.op == &while_op()) {
    check(0, node.inputs.size(), 1);
    check(1, node.inputs.size(), node.output_count);
    require(node.args[2].as_int() <= std::min<int64_t>(std::ssize(node.inputs), node.output_count), "node '",
            label_of(node), "' has more state than inputs or outputs");
  } else if (node.op == &gradient_op()) {
    check(0, node.inputs.size(), 1);
    const IntSpan sources = node.args[1].as_ints();
    const std::set<int64_t> distinct(sources.begin(), sources.end());
    require(!distinct.empty() && distinct.size() == sources.size() && *distinct.rbegin() < std::ssize(node.inputs) &&
                node.output_count == std::ssize(sources) + 1,
            "node '", label_of(node), "' asks for the gradients of inputs ", sources);
  }
}

bool is_true(const NDArray& predicate) {
  require(predicate.size() == 1, "a condition must have one element, not shape ", predicate.shape());
  return predicate.item<bool>();
}

Arrays run_if(const Args& args, ArraySpan inputs, SubgraphRunner& runner) {
  return runner.run_subgraph(*args[is_true(inputs[0]) ? 0 : 1].as_subgraph(), inputs.subspan(1));
}

Arrays run_while(const Args& args, ArraySpan inputs, SubgraphRunner& runner) {
  const Program& condition = *args[0].as_subgraph();
  const Program& body = *args[1].as_subgraph();
  const auto state_count = static_cast<std::size_t>(args[2].as_int());
  Arrays current(without_filler(inputs, body));
  require(state_count <= std::min(current.size(), body.outputs.size()) && condition.outputs.size() == 1,
          "the loop doesn't agree with its subgraphs");
  const ControlledRun run;
  auto collected = SmallVector<Arrays, 1>::filled(body.outputs.size() - state_count);
  while (is_true(runner.run_subgraph(condition, current).front())) {
    begin_rounds(1);
    Arrays next = runner.run_subgraph(body, current);
    std::move(next.begin(), next.begin() + state_count, current.begin());
    for (std::size_t k = 0; k < collected.size(); ++k) {
      if (body.output_values[state_count + k] != Program::kAbsent)
        collected[k].push_back(std::move(next[state_count + k]));
    }
  }
  current.resize(state_count);
  for (NDArray& array : current) {
    if (!array.defined()) array = unneeded_output();
  }
  for (std::size_t k = 0; k < collected.size(); ++k)
    current.push_back(stacked(collected[k], body.outputs[state_count + k]));
  return current;
}

}  // namespace ndops
