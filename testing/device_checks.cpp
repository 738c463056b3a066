// Checks an accelerator against the CPU, on the same calls.

#include <algorithm>

#include "ndops/ops/autodiff.h"
#include "trial.h"

namespace ndops::checks {
namespace {

constexpr std::array kFloatingTypes = {kFloat32, kFloat64, kFloat16, kBFloat16};

using Run = std::function<Arrays(const OpArgsHolder&)>;

/// Either side may be as far from the exact result as its type allows, and in opposite directions.
void expect_agreement(ArraySpan got, ArraySpan want, DataType precision) {
  expect(got.size() == want.size(), "got ", got.size(), " result(s), but ", want.size(), " on the CPU");
  for (std::size_t k = 0; k < got.size(); ++k) {
    expect(got[k].spec() == want[k].spec(), "result ", k, " is ", got[k].spec(), ", but ", want[k].spec(),
           " on the CPU");
    const double tolerance = 2 * std::max(tolerance_of(precision), tolerance_of(got[k].dtype()));
    expect_close(got[k], want[k], tolerance, text("against the CPU, result ", k));
  }
}

/// A device reports bad data only when it is waited for.
Outcome outcome_on(Device device, const std::function<Arrays()>& run) {
  const DeviceScope scope(device);
  try {
    Arrays results = run();
    synchronize(device);
    return {std::move(results), std::nullopt};
  } catch (const Error& error) {
    if (error.code() != ErrorCode::kInvalidArgument) throw;
    return {{}, error};
  }
}

/// One sample on the CPU and on the device.
class Comparison {
 public:
  Comparison(const Trial& trial, Device device) : trial_(trial), device_(device) {}

  void vary_floating_types() const {
    for (const DataType real : kFloatingTypes) {
      vary_call(text(real), trial_.forward_call(real), real);
      if (real == kFloat64) continue;
      OpArgsHolder mixed = trial_.forward_call(kFloat64);
      if (mixed.getNumInArrs() < 2 || !trial_.is_real(0)) continue;
      mixed.getInArrs()[0] = copy_as(mixed.getInArrs()[0], real);
      vary_call(text("array 0 in ", real, " among float64"), mixed, real);
    }
  }

  void vary_whole_types() const {
    const OpArgsHolder sample = trial_.forward_call(kFloat32);
    for (const DataType dtype : kAllDataTypes) {
      if (is_floating(dtype)) continue;
      OpArgsHolder whole = sample;
      OpArgsHolder indexed = sample;
      bool has_whole = false;
      bool has_indices = false;
      for (int k = 0; k < sample.getNumInArrs(); ++k) {
        const NDArray& array = sample.getInArrs()[k];
        if (trial_.input(k) == nullptr || !contains(trial_.input(k)->types, dtype)) continue;
        if (trial_.is_real(k) && trial_.is_data(k)) {
          whole.getInArrs()[k] = as_whole_numbers(array, dtype);
          has_whole = true;
        } else if (is_integer(array.dtype()) && array.dtype() != dtype) {
          indexed.getInArrs()[k] = copy_as(array, dtype);
          has_indices = true;
        }
      }
      if (has_whole) vary_call(text(dtype), whole, kFloat64);
      if (has_indices) vary_call(text("integer arrays in ", dtype), indexed, kFloat32);
    }
  }

  void vary_degenerate_shapes() const {
    const OpArgsHolder sample = trial_.forward_call(kFloat32);
    for (const Dims& shape : {Dims{}, Dims{0}, Dims{2, 0, 3}}) {
      vary_call(text("all inputs of shape ", IntSpan(shape)),
                trial_.reshaped(sample, [&](IntSpan /*own*/) { return shape; }), kFloat32);
    }
    for (const int64_t from : trial_.distinct_extents(sample)) {
      for (const int64_t to : {0, 1}) {
        const auto reshape = [&](IntSpan shape) { return with_extent(shape, from, to); };
        vary_call(text("each extent ", from, " set to ", to), trial_.reshaped(sample, reshape), kFloat32);
      }
    }
  }

  /// These arrays live on the host, so the device works on copies that have the same strides and gaps.
  void vary_layouts(DataType real) const {
    const OpArgsHolder call = trial_.call(real);
    const Arrays want = trial_.evaluate(call);
    for (const Layout layout : kAllLayouts) {
      trial_.vary(text(real, ", ", layout, " inputs"), [&] {
        OpArgsHolder varied = call;
        for (NDArray& array : varied.getInArrs()) {
          if (array.defined()) array = GuardedArray(array, layout).array();
        }
        const DeviceScope scope(device_);
        expect_agreement(trial_.evaluate(varied), want, real);
      });
      trial_.vary(text(real, ", ", layout, " outputs"), [&] {
        const GuardedOutputs outputs(specs_of(want), layout);
        const DeviceScope scope(device_);
        trial_.execute(moved(call), outputs.arrays());
        expect_agreement(outputs.arrays(), want, real);
        outputs.expect_guards_intact();  // reading the outputs has brought the gaps back, too
      });
    }
    for (std::size_t out = 0; out < want.size(); ++out) {
      for (int in = 0; in < call.getNumInArrs(); ++in) {
        if (!call.getInArrs()[in].defined() || call.getInArrs()[in].spec() != want[out].spec()) continue;
        trial_.vary(text(real, ", output ", out, " over array ", in), [&] {
          const OpArgsHolder own = moved(call);
          Arrays outputs;
          for (const NDArray& result : want) {
            outputs.push_back(NDArray::empty(result.shape(), result.dtype(), Order::kC, device_));
          }
          outputs[out] = own.getInArrs()[in];
          trial_.execute(own, outputs);
          expect_agreement(outputs, want, real);
        });
      }
    }
  }

  void vary_tape(DataType real) const {
    const OpArgsHolder call = trial_.call(real);
    Dims watched;
    for (int k = 0; k < call.getNumInArrs(); ++k) {
      if (trial_.is_data(k) && call.getInArrs()[k].dtype() == real) watched.push_back(k);
    }
    if (watched.empty()) return;
    const auto gradients = [&](OpArgsHolder taped) {
      GradientTape tape;
      Arrays sources;
      for (const int64_t k : watched) sources.push_back(taped.getInArrs()[k] = tape.watch(taped.getInArrs()[k]));
      Arrays targets = trial_.evaluate(taped);
      // A tape refuses targets that are all constants, as the gradient of a linear function is.
      targets.push_back(sources[0]);
      Arrays incoming;
      for (const NDArray& target : targets) {
        incoming.push_back(random_array(target.spec(), incoming.size()).to(DeviceScope::current()));
      }
      return tape.gradients(targets, sources, incoming);
    };
    trial_.vary(text(real, " on a tape"), [&] { compare(call, gradients, real); });
  }

 private:
  OpArgsHolder moved(OpArgsHolder call) const {
    for (NDArray& array : call.getInArrs()) {
      if (array.defined()) array = array.to(device_);
    }
    return call;
  }

  void compare(const OpArgsHolder& call, const Run& run, DataType precision) const {
    const Outcome want = outcome_on(Device{}, [&] { return run(call); });
    const Outcome got = outcome_on(device_, [&] { return run(moved(call)); });
    if (got.error && !want.error) throw Mismatch(text("only the device refused it: ", got.error->what()));
    if (want.error && !got.error) throw Mismatch(text("only the CPU refused it: ", want.error->what()));
    for (const NDArray& result : got.results) {
      expect(result.device() == device_ || trial_.op().support(device_.kind) == Support::kHost, "a result is on ",
             result.device());
    }
    expect_agreement(got.results, want.results, precision);
  }

  void vary_call(const std::string& variation, const OpArgsHolder& forward, DataType precision) const {
    OpArgsHolder call;
    try {
      call = trial_.completed(forward);
    } catch (const Error&) {
      return;  // a `_bp` has no call where the forward op gives no shapes for the gradients
    }
    const auto evaluate = [&](const OpArgsHolder& given) { return trial_.evaluate(given); };
    trial_.vary(variation, [&] { compare(call, evaluate, precision); });
  }

  const Trial& trial_;
  Device device_;
};

}  // namespace

Report check_device(const DeclarableOp& op, Device device) {
  require(!device.is_cpu(), "check_device compares an accelerator with the CPU, so it can't take ", device);
  backend_of(device);
  const DeviceScope on_the_host(Device{});
  return for_each_plain_sample(op, [&](const Trial& trial) {
    const Comparison comparison(trial, device);
    comparison.vary_floating_types();
    comparison.vary_whole_types();
    comparison.vary_degenerate_shapes();
    for (const DataType real : {kFloat32, kFloat16}) comparison.vary_layouts(real);
    if (!op.schema().differentiable) return;
    for (const DataType real : {kFloat32, kFloat64}) comparison.vary_tape(real);
  });
}

}  // namespace ndops::checks
