#include "ops/dispatch.h"

#include "array/array_access.h"
#include "ndops/ops/registry.h"
#include "ops/binding.h"
#include "ops/execution.h"
#include "ops/list_memory.h"
#include "ops/op_rules.h"
#include "ops/shared_elements.h"
#include "ops/shortcut.h"
#include "ops/tape.h"

namespace ndops {
namespace {

using detail::ArrayAccess;

constinit thread_local Tracer* current_tracer = nullptr;
constinit thread_local bool is_rerun = false;

NDArray draw_key(int64_t seed) {
  if (seed != 0) return NDArray::vector<int64_t>({seed, -1});  // the process's own stream counts up from 0
  require(current_tracer == nullptr || !current_tracer->is_in_composite(),
          "needs the seed or the key of the forward call here; a composite that draws random numbers must be ",
          "declared random() and pass its key on");
  static const DeclarableOp& next_key = find_op("random_key");
  return dispatch(next_key, {}, {}).front();
}

void check_outputs(const ArraySpecs& results, ArraySpan outputs) {
  require(outputs.size() == results.size(), "has ", results.size(), " result(s) but got ", outputs.size(),
          " output(s)");
  for (std::size_t k = 0; k < outputs.size(); ++k) {
    detail::check_writable(outputs[k]);
    if (outputs[k].dtype() != results[k].dtype || !(outputs[k].shape() == results[k].shape)) {
      fail("output ", k, " is ", outputs[k].spec(), " but the result is ", results[k]);
    }
  }
  if (outputs.size() < 2) return;
  if (const auto pair = find_shared_elements(outputs)) {
    fail("outputs ", pair->first, " and ", pair->second, " have elements in the same memory");
  }
}

ArraySpecs primitive_specs(const DeclarableOp& op, ArraySpan inputs, const Args& args) {
  ArraySpecs specs = op.rules().shapes({op, inputs, args});
  require(!specs.empty(), "its shape rule gave no result");
  return specs;
}

/// A view, or a composite that has no call list.
Arrays run_directly(const DeclarableOp& op, ArraySpan inputs, const Args& args, Device device) {
  if (op.rules().view) return {make_view(op, inputs[0], args)};
  if (op.schema().returns_view) return run_body(op, inputs, args);
  const DeviceScope scope(device);
  Arrays results = run_body(op, inputs, args);
  for (NDArray& result : results) result = result.to(device);
  if (!op.rules().loose_results) make_independent(results, device);
  return results;
}

ArraySpecs specs_of(ArraySpan arrays) {
  ArraySpecs specs;
  for (const NDArray& array : arrays) specs.push_back(array.spec());
  return specs;
}

Arrays return_or_deliver(Arrays results, ArraySpan outputs) {
  if (outputs.empty()) return results;
  check_outputs(specs_of(results), outputs);
  deliver(results, outputs);
  return {};
}

/// The body gets the inputs that have elements as they are, and so runs in full if all have.
ArraySpecs specs_from_values(const DeclarableOp& op, ArraySpan inputs, const Args& args) {
  Arrays given(inputs);
  for (NDArray& input : given) {
    if (Tape::has_marks(input) && !input.is_traced()) input = ArrayAccess::view(input, input.shape_info());
  }
  if (std::ranges::none_of(given, &NDArray::is_traced)) {
    const Tracer::Scope eager(nullptr);
    return specs_of(run_body(op, given, args));
  }
  const auto body = [&](ArraySpan traced) {
    for (std::size_t k = 0; k < given.size(); ++k) {
      if (given[k].is_traced()) given[k] = traced[k];
    }
    return run_body(op, given, args);
  };
  return expand(inputs, Device{}, body).result_specs();
}

Arrays run(const DeclarableOp& op, ArraySpan inputs, const Args& args, ArraySpan outputs) {
  const detail::OpRules& rules = op.rules();
  const Device device = where_to_run(device_of(outputs, device_of(inputs)));
  if (rules.shapes) {
    const ArraySpecs specs = primitive_specs(op, inputs, args);
    if (!outputs.empty()) check_outputs(specs, outputs);
    ArrayPointers pointers;
    for (const NDArray& input : inputs) pointers.push_back(&input);
    return run_kernel(op, pointers, args, specs, device, outputs);
  }
  if (op.schema().returns_view || op.schema().reads_values) {
    return return_or_deliver(run_directly(op, inputs, args, device), outputs);
  }
  const std::shared_ptr<const CallList> list = expansion_that_fits(op, inputs, args, device, !outputs.empty());
  if (!outputs.empty()) check_outputs(list->result_specs(), outputs);
  Arrays results = replay(*list, inputs, device, outputs);
  if (!rules.loose_results) make_independent(results, device);
  return results;
}

/// The half type that a call computes in, if it does.
std::optional<DataType> half_type_of(const DeclarableOp& op, ArraySpan inputs) {
  DataType common = kBool;
  for (std::size_t k = 0; k < inputs.size(); ++k) {
    if (inputs[k].defined() && input_schema(op.schema(), k, inputs.size()).has_gradient) {
      common = promote(common, inputs[k].dtype());
    }
  }
  return is_half(common) ? std::optional(common) : std::nullopt;
}

Arrays widened(ArraySpan arrays) {
  Arrays result(arrays);
  for (NDArray& array : result) {
    if (array.defined() && is_half(array.dtype())) array = array.as_type(kFloat32);
  }
  return result;
}

}  // namespace

Arrays dispatch(const DeclarableOp& op, ArraySpan inputs, const Args& args, ArraySpan outputs) {
  if (op.rules().broadcast_result && outputs.empty() && !inputs.empty() && inputs.size() <= kMostShortcutInputs) {
    const std::array<const NDArray*, kMostShortcutInputs> pointers = {&inputs.front(), &inputs.back()};
    if (NDArray result = try_shortcut(op, std::span(pointers).first(inputs.size())); result.defined()) {
      Arrays results;
      results.push_back(std::move(result));
      return results;
    }
  }
  return naming_errors(op, [&] {
    require(op.rules().fault.empty(), "its declaration is faulty: ", op.rules().fault);
    check_inputs(op.schema(), inputs);
    if (op.schema().is_random && !inputs.back().defined()) {
      Arrays keyed(inputs);
      keyed.back() = draw_key(named_arg(op.schema(), args, "seed").as_int());
      return dispatch(op, keyed, args, outputs);
    }
    require(!op.rules().stateful || !is_rerun, "a tape inside a trace can't go back through a random draw in a ",
            "branch, a loop or an imported node; use Graph::gradients");
    if (op.schema().uses_lists || (op.rules().is_inlined && !Tracer::is_making_a_graph())) {
      return return_or_deliver(run_body(op, inputs, args), outputs);
    }
    if (std::any_of(inputs.begin(), inputs.end(), Tape::has_marks)) return Tape::call(op, inputs, args, outputs);
    if (current_tracer == nullptr) return run(op, inputs, args, outputs);
    require(outputs.empty(), "can't write in place or into given outputs while tracing");
    return current_tracer->record(op, inputs, args);
  });
}

ArraySpecs infer(const DeclarableOp& op, ArraySpan inputs, const Args& args) {
  const detail::OpRules& rules = op.rules();
  require(rules.fault.empty(), "its declaration is faulty: ", rules.fault);
  check_inputs(op.schema(), inputs);
  if (op.schema().is_random && !inputs.back().defined()) {
    Arrays keyed(inputs);
    keyed.back() = placeholder(kInt64, {2});
    return infer(op, keyed, args);
  }
  if (rules.shapes) return primitive_specs(op, inputs, args);
  if (op.schema().reads_values) return specs_from_values(op, inputs, args);
  if (rules.body) return cached_expansion(op, inputs, args, Device{})->result_specs();
  const std::optional<ViewLayout> layout = view_layout(op, ShapeInfo(inputs[0].dtype(), inputs[0].shape()), args);
  if (!layout) fail("its view rule gives no layout for a C-contiguous input");
  return {layout->info.spec()};
}

Arrays run_body(const DeclarableOp& op, ArraySpan inputs, const Args& args) {
  const std::optional<DataType> half = op.rules().in_float32 ? half_type_of(op, inputs) : std::nullopt;
  Arrays results = op.rules().body({op, op.rules().in_float32 ? ArraySpan(widened(inputs)) : inputs, args});
  require(!results.empty(), "its body returned no result");
  for (NDArray& result : results) {
    require(result.defined(), "its body returned an undefined array");
    if (half && is_floating(result.dtype())) result = result.as_type(*half);
  }
  return results;
}

Arrays run_derivative(const DeclarableOp& op, ArraySpan inputs, const Args& args, ArraySpan outs, ArraySpan grads) {
  const auto derive = [&](ArraySpan x, ArraySpan y, ArraySpan g) {
    const Backward backward{y[0], g[0], y, g};
    return op.rules().derivative({op, x, args, &backward});
  };
  if (!op.rules().in_float32 && !op.rules().elementwise) return derive(inputs, outs, grads);
  return derive(widened(inputs), widened(outs), widened(grads));
}

Device device_of(ArraySpan arrays, Device start) {
  for (const NDArray& array : arrays) {
    if (!array.defined()) continue;
    const Device device = ArrayAccess::buffer(array).home();
    if (device.is_cpu()) continue;
    require(start.is_cpu() || start == device, "arrays are on ", start, " and on ", device);
    start = device;
  }
  return start;
}

RerunScope::RerunScope(bool applies) : outer_(std::exchange(is_rerun, is_rerun || applies)) {}
RerunScope::~RerunScope() { is_rerun = outer_; }

Tracer::Tracer() {
  static std::atomic<std::uint64_t> count{0};
  serial_ = ++count;
}

int Tracer::value_of(const NDArray& array) const {
  const detail::Origin* const origin = ArrayAccess::origin(array);
  if (origin == nullptr || origin->tracer != serial_) fail("a traced array was used outside the trace that made it");
  return origin->value;
}

Tracer* Tracer::current() { return current_tracer; }
Tracer::Scope::Scope(Tracer* tracer) : outer_(std::exchange(current_tracer, tracer)) {}
Tracer::Scope::~Scope() { current_tracer = outer_; }

}  // namespace ndops
