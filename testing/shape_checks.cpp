// Checks on calls whose shapes differ from the sample's: without elements, degenerate, and large.

#include <algorithm>

#include "ndops/array/parallel.h"
#include "trial.h"

namespace ndops::checks {
namespace {

/// Elements in a call's largest array. Kernels split the cheapest work at about half of this.
constexpr int64_t kLargeSize = 140'000;

std::optional<ArraySpecs> inferred(const DeclarableOp& op, const OpArgsHolder& call) {
  try {
    return op.calculateOutputShape(call);
  } catch (const Error&) {
    return std::nullopt;
  }
}

OpArgsHolder in_one_shape(const Trial& trial, IntSpan shape) {
  return trial.reshaped(trial.forward_call(kFloat32), [&](IntSpan /*own*/) { return Dims(shape); });
}

/// Whether the op has no axis to speak of, and gives back whatever shape its inputs have.
bool is_elementwise(const Trial& trial) {
  const auto is_integer_arg = [](const ArgSchema& arg) {
    return arg.kind == ArgKind::kInt || arg.kind == ArgKind::kInts;
  };
  if (std::ranges::any_of(trial.forward_op().schema().args, is_integer_arg)) return false;
  return std::ranges::all_of(std::array{Dims{5}, Dims{2, 3}}, [&](const Dims& shape) {
    const std::optional<ArraySpecs> specs = inferred(trial.forward_op(), in_one_shape(trial, shape));
    return specs && std::ranges::all_of(*specs, [&](const ArraySpec& spec) { return spec.shape == shape; });
  });
}

void vary_degenerate_shapes(const Trial& trial) {
  const OpArgsHolder sample = trial.forward_call(kFloat32);
  const ArraySpecs usual = trial.op().calculateOutputShape(trial.completed(sample));
  const auto vary = [&](const std::string& variation, const OpArgsHolder& forward, bool must_run) {
    trial.vary(variation, [&] {
      // A `_bp` can be called only where the forward op gives shapes for the gradients.
      if (!must_run && &trial.op() != &trial.forward_op() && !inferred(trial.forward_op(), forward)) return;
      const Outcome outcome = trial.expect_consistent(trial.completed(forward), usual);
      if (must_run && outcome.error) throw Mismatch(text("an elementwise op refused it: ", outcome.error->what()));
    });
  };
  const bool must_run = is_elementwise(trial);
  for (const Dims& shape : {Dims{}, Dims{0}, Dims{1}, Dims{2, 0, 3}}) {
    vary(text("all inputs of shape ", IntSpan(shape)), in_one_shape(trial, shape), must_run);
  }
  for (const int64_t from : trial.distinct_extents(sample)) {
    for (const int64_t to : {0, 1}) {
      if (from == to) continue;
      const auto reshape = [&](IntSpan shape) { return with_extent(shape, from, to); };
      vary(text("each extent ", from, " set to ", to), trial.reshaped(sample, reshape), false);
    }
  }
}

class ScopedThreads {
 public:
  explicit ScopedThreads(int count) : previous_(thread_count()) { set_thread_count(count); }
  ScopedThreads(const ScopedThreads&) = delete;
  ScopedThreads& operator=(const ScopedThreads&) = delete;
  ~ScopedThreads() { set_thread_count(previous_); }

 private:
  int previous_;
};

void expect_same_on_two_threads(const Trial& trial, const OpArgsHolder& call, const Options& options) {
  const auto run_on = [&](int count) {
    const ScopedThreads threads(count);
    return trial.attempt(call);
  };
  const Outcome one = run_on(1);
  const Outcome two = run_on(2);
  expect(one.error.has_value() == two.error.has_value(), "only one of the thread counts refused it");
  expect_specs(specs_of(one.results), two.results);
  for (std::size_t k = 0; k < one.results.size(); ++k) {
    if (bytes_of(one.results[k]) == bytes_of(two.results[k])) continue;
    // The rounding errors of a long sum add up like a random walk.
    const double tolerance = options.calls_blas ? 64 * tolerance_of(one.results[k].dtype()) : 0;
    expect_close(two.results[k], one.results[k], tolerance, text("on two threads, result ", k));
    expect(options.calls_blas, "result ", k, " has a zero or NaN with other bits on two threads");
  }
}

/// The least of 3, 7, 15, ... by which `scaled` makes a valid forward call with a large input or result. Odd factors
/// leave a tail after whole vectors and blocks.
std::optional<int64_t> enlarging_factor(const Trial& trial, const std::function<OpArgsHolder(int64_t)>& scaled) {
  for (int64_t factor = 3; factor < 2 * kLargeSize; factor = (2 * factor) + 1) {
    const OpArgsHolder call = scaled(factor);
    const std::optional<ArraySpecs> specs = inferred(trial.forward_op(), call);
    if (!specs) break;
    int64_t largest = 0;
    for (const ArraySpec& spec : *specs) largest = std::max(largest, element_count(spec.shape));
    for (const NDArray& array : call.getInArrs()) largest = std::max(largest, array.defined() ? array.size() : 0);
    if (largest >= kLargeSize) return largest <= 8 * kLargeSize ? std::optional(factor) : std::nullopt;
  }
  return std::nullopt;
}

void vary_large_inputs(const Trial& trial, const OpArgsHolder& sample, const Options& options) {
  for (const int64_t extent : trial.distinct_extents(sample)) {
    const std::optional<int64_t> factor = enlarging_factor(trial, [&](int64_t times) {
      OpArgsHolder call = sample;
      for (int k = 0; k < call.getNumInArrs(); ++k) {
        NDArray& array = call.getInArrs()[k];
        if (trial.is_data(k)) array = placeholder(array.dtype(), with_extent(array.shape(), extent, extent * times));
      }
      return call;
    });
    if (!factor) continue;
    trial.vary(text("each extent ", extent, " set to ", extent * *factor), [&] {
      const auto reshape = [&](IntSpan shape) { return with_extent(shape, extent, extent * *factor); };
      const OpArgsHolder forward = trial.reshaped(sample, reshape);
      // An op that reads values may refuse the new ones, and then gives no shapes for its `_bp`'s gradients.
      const bool is_derived = &trial.op() != &trial.forward_op();
      if (is_derived && trial.op().schema().reads_values && !inferred(trial.forward_op(), forward)) return;
      expect_same_on_two_threads(trial, trial.completed(forward), options);
    });
  }
}

/// An op that makes an array from nothing takes its shape from its integer arguments or its first array.
void vary_large_results(const Trial& trial, const OpArgsHolder& sample, const Options& options) {
  const auto vary = [&](const std::string& what, const std::function<OpArgsHolder(int64_t)>& scaled) {
    const std::optional<int64_t> factor = enlarging_factor(trial, scaled);
    if (!factor) return;
    trial.vary(text(what, " times ", *factor),
               [&] { expect_same_on_two_threads(trial, trial.completed(scaled(*factor)), options); });
  };
  for (int k = 0; k < sample.getNumIArgs(); ++k) {
    if (std::abs(static_cast<double>(sample.getIArgs()[k])) > kLargeSize) continue;
    vary(text("i[", k, "]"), [&](int64_t times) {
      OpArgsHolder call = sample;
      call.getIArgs()[k] *= times;
      return call;
    });
  }
  if (sample.getNumInArrs() == 0 || !sample.getInArrs()[0].defined() || trial.input(0) != nullptr) return;
  vary("array 0", [&](int64_t times) {
    OpArgsHolder call = sample;
    NDArray& array = call.getInArrs()[0];
    std::vector<double> values = array.to_vector<double>();
    for (double& value : values) value *= static_cast<double>(times);
    array = array_from(array.spec(), values);
    return call;
  });
}

}  // namespace

Report check_shape_inference(const DeclarableOp& op, const Options& /*options*/) {
  return for_each_sample(op, [](const Trial& trial) {
    for (const DataType real : {kFloat32, kFloat64, kFloat16}) {
      trial.vary(text(real, " placeholders"), [&] {
        OpArgsHolder call = trial.call(real);
        const Arrays results = trial.evaluate(call);
        expect_specs(trial.op().calculateOutputShape(call), results);
        for (int k = 0; k < call.getNumInArrs(); ++k) {
          NDArray& array = call.getInArrs()[k];
          if (trial.input(k) != nullptr || trial.is_gradient(k)) array = placeholder(array.dtype(), array.shape());
        }
        if (trial.op().schema().reads_values && !inferred(trial.op(), call)) return;
        expect_specs(trial.op().calculateOutputShape(call), results);
      });
    }
  });
}

Report check_degenerate_shapes(const DeclarableOp& op, const Options& /*options*/) {
  return for_each_plain_sample(op, vary_degenerate_shapes);
}

Report check_threads(const DeclarableOp& op, const Options& options) {
  return for_each_plain_sample(op, [&](const Trial& trial) {
    const OpArgsHolder sample = trial.forward_call(kFloat32);
    trial.vary("as given", [&] { expect_same_on_two_threads(trial, trial.completed(sample), options); });
    const Dims extents = trial.distinct_extents(sample);
    const bool has_real_input = std::ranges::any_of(axis_range(0, sample.getNumInArrs()),
                                                    [&](int64_t k) { return trial.is_real(k) && trial.is_data(k); });
    if (!extents.empty()) vary_large_inputs(trial, sample, options);
    if (!has_real_input) vary_large_results(trial, sample, options);
  });
}

}  // namespace ndops::checks
