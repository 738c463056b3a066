#include "trial.h"

#include <algorithm>

#include "faults.h"
#include "ndops/ops/random.h"
#include "ndops/ops/registry.h"
#include "ndops/ops/sample.h"

namespace ndops::checks {
namespace {

const InputSchema* declared_input(const OpSchema& schema, const Arrays& arrays, std::size_t position) {
  if (!arrays[position].defined() || schema.array_roles.empty()) return nullptr;
  const std::size_t role_position = std::min(position, schema.array_roles.size() - 1);
  const ArrayRole role = schema.array_roles[role_position];
  if (role.is_argument) return nullptr;
  const InputSchema& input = schema.inputs[role.index];
  if (position == role_position) return &input;
  // An integer array after many floating ones is an argument that an adapter takes out, like concat's axis.
  const bool is_odd = is_integer(arrays[position].dtype()) && is_floating(arrays[role_position].dtype());
  return input.arity == Arity::kMany && !is_odd ? &input : nullptr;
}

}  // namespace

GuardedOutputs::GuardedOutputs(const ArraySpecs& specs, Layout layout) {
  for (const ArraySpec& spec : specs) arrays_.push_back(guarded_.emplace_back(spec, layout).array());
}

void GuardedOutputs::expect_guards_intact() const {
  expect(std::ranges::all_of(guarded_, &GuardedArray::guards_are_intact), "it wrote outside an output");
}

void GuardedOutputs::expect_unwritten() const {
  expect(std::ranges::all_of(guarded_, &GuardedArray::is_unwritten), "it changed an output and then threw");
}

Trial::Trial(const DeclarableOp& op, std::string sample, Report& report)
    : op_(op), forward_(forward_op_of(op)), sample_(std::move(sample)), report_(report) {
  const Arrays narrow = forward_call(kFloat32).getInArrs();
  const Arrays wide = forward_call(kFloat64).getInArrs();
  for (std::size_t k = 0; k < narrow.size(); ++k) {
    inputs_.push_back(declared_input(forward_.schema(), narrow, k));
    is_real_.push_back(inputs_.back() != nullptr && narrow[k].dtype() != wide[k].dtype());
  }
}

OpArgsHolder Trial::forward_call(DataType real) const { return parse_sample(sample_, real); }

OpArgsHolder Trial::completed(const OpArgsHolder& forward) const {
  if (&op_ != OpRegistrator::getInstance().getOperation(forward_.getOpName() + "_bp")) return forward;
  Arrays gradients;
  for (const ArraySpec& spec : forward_.calculateOutputShape(forward)) {
    gradients.push_back(random_array(spec, gradients.size()));
  }
  return forward.createArgsHolderForBP(gradients);
}

const InputSchema* Trial::input(std::size_t position) const {
  return is_gradient(position) ? nullptr : inputs_[position];
}

bool Trial::is_data(std::size_t position) const {
  return is_gradient(position) || (inputs_[position] != nullptr && inputs_[position]->has_gradient);
}

OpArgsHolder Trial::reshaped(OpArgsHolder forward, const std::function<Dims(IntSpan)>& reshape) const {
  for (std::size_t k = 0; k < inputs_.size(); ++k) {
    if (!is_data(k)) continue;
    NDArray& array = forward.getInArrs()[k];
    const Dims shape = reshape(array.shape());
    if (array.shape() != shape) array = array_like(array, shape, k + 100);
  }
  return forward;
}

Dims Trial::distinct_extents(const OpArgsHolder& forward) const {
  Dims extents;
  for (std::size_t k = 0; k < inputs_.size(); ++k) {
    for (const int64_t extent : is_data(k) ? forward.getInArrs()[k].shape() : IntSpan()) {
      if (extent > 0 && std::ranges::count(extents, extent) == 0) extents.push_back(extent);
    }
  }
  return extents;
}

Arrays Trial::evaluate(const OpArgsHolder& call) const {
  restart_random_stream();
  return op_.evaluate(call);
}

void Trial::execute(const OpArgsHolder& call, ArraySpan outputs) const {
  restart_random_stream();
  op_.execute(call, outputs);
}

Outcome Trial::attempt(const std::function<Arrays()>& run) const { return attempt_call(op_, run); }

Outcome Trial::attempt(const OpArgsHolder& call) const {
  return attempt([&] { return evaluate(call); });
}

Outcome Trial::expect_consistent(const OpArgsHolder& call, const ArraySpecs& fallback) const {
  ArraySpecs specs = fallback;
  const Outcome inferred = attempt([&] {
    specs = op_.calculateOutputShape(call);
    return Arrays();
  });
  Outcome evaluated = attempt(call);
  if (!evaluated.error) {
    if (inferred.error) throw Mismatch(text("it gave a result, but shape inference threw: ", inferred.error->what()));
    expect_specs(specs, evaluated.results);
  }
  if (!std::ranges::all_of(specs, is_small, &ArraySpec::shape)) return evaluated;

  const GuardedOutputs outputs(specs, Layout::kContiguous);
  const Outcome executed = attempt([&] {
    execute(call, outputs.arrays());
    return outputs.arrays();
  });
  if (executed.error) {
    expect(evaluated.error.has_value(), "evaluate gave a result, but execute threw: ", executed.error->what());
    outputs.expect_unwritten();
  } else {
    if (evaluated.error) throw Mismatch(text("execute gave a result, but evaluate threw: ", evaluated.error->what()));
    outputs.expect_guards_intact();
    expect_same_results(executed.results, evaluated.results, coarsest_type(call.getInArrs()));
  }
  return evaluated;
}

void Trial::vary(const std::string& variation, const std::function<void()>& body) const {
  ++report_.variations;
  const auto report = [&](std::string problem) {
    report_.failures.push_back({op_.getOpName(), sample_, variation, std::move(problem)});
  };
  try {
    body();
  } catch (const Mismatch& mismatch) {
    report(mismatch.what());
  } catch (const Error& error) {
    report(text("it threw: ", error.what()));
  } catch (const std::exception& other) {
    report(text("it threw something other than an ndops::Error: ", other.what()));
  }
}

Outcome attempt_call(const DeclarableOp& op, const std::function<Arrays()>& run) {
  try {
    return {run(), std::nullopt};
  } catch (const Error& error) {
    const bool names_the_op = std::string_view(error.what()).starts_with(op.getOpName() + ": ");
    expect(names_the_op && !error.cause().empty(), "its error must be the op's name and a cause: ", error.what());
    return {{}, error};
  }
}

const DeclarableOp& forward_op_of(const DeclarableOp& op) {
  // NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter): ops live in the registry
  return op.schema().derived_from.empty() ? op : find_op(op.schema().derived_from);
}

Report for_each_sample(const DeclarableOp& op, const std::function<void(const Trial&)>& check) {
  Report report;
  for (const std::string& sample : forward_op_of(op).schema().samples) {
    try {
      check(Trial(op, sample, report));
    } catch (const std::exception& error) {
      report.failures.push_back({op.getOpName(), sample, "as given", text("it threw: ", error.what())});
    }
  }
  return report;
}

Report for_each_plain_sample(const DeclarableOp& op, const std::function<void(const Trial&)>& check) {
  return op.schema().uses_lists ? Report() : for_each_sample(op, check);
}

DataType coarsest_type(ArraySpan arrays) {
  DataType coarsest = kFloat64;
  for (const NDArray& array : arrays) {
    if (array.defined() && tolerance_of(array.dtype()) > tolerance_of(coarsest)) coarsest = array.dtype();
  }
  return coarsest;
}

void restart_random_stream() { set_seed(2718); }

OpArgsHolder with_own_arrays(OpArgsHolder call) {
  for (NDArray& array : call.getInArrs()) {
    if (array.defined()) array = copy_of(array);
  }
  return call;
}

ArraySpecs specs_of(ArraySpan arrays) {
  ArraySpecs specs;
  for (const NDArray& array : arrays) specs.push_back(array.spec());
  return specs;
}

void expect_specs(const ArraySpecs& inferred, ArraySpan results) {
  expect(inferred.size() == results.size(), "got ", results.size(), " result(s), but ", inferred.size(), " inferred");
  for (std::size_t k = 0; k < results.size(); ++k) {
    expect(inferred[k] == results[k].spec(), "result ", k, " is ", results[k].spec(), ", but ", inferred[k],
           " was inferred");
  }
}

Dims with_extent(IntSpan shape, int64_t from, int64_t to) {
  Dims result = shape;
  std::ranges::replace(result, from, to);
  return result;
}

}  // namespace ndops::checks
