// Checks that results don't depend on where the arrays lie, and that an op writes only where it may.

#include <algorithm>

#include "trial.h"

namespace ndops::checks {
namespace {

/// A type with vector kernels, a wider one, and one that is converted on the way in and out.
constexpr std::array kRealTypes = {kFloat32, kFloat64, kFloat16};

void vary_strides(const Trial& trial, DataType real) {
  const OpArgsHolder call = trial.call(real);
  const Arrays want = trial.evaluate(call);
  const int count = call.getNumInArrs();
  const auto expect_same = [&](Layout layout, int first, int last) {
    OpArgsHolder varied = call;
    for (NDArray& array : std::span(varied.getInArrs()).subspan(first, last - first)) {
      if (array.defined()) array = GuardedArray(array, layout).array();
    }
    expect_same_results(trial.evaluate(varied), want, real);
  };
  for (const Layout layout : kAllLayouts) {
    if (count > 0) trial.vary(text(real, ", all arrays ", layout), [&] { expect_same(layout, 0, count); });
    for (int k = 0; k < count && count > 1; ++k) {
      trial.vary(text(real, ", array ", k, " ", layout), [&] { expect_same(layout, k, k + 1); });
    }
  }
}

/// The array with its first slice repeated along the axes.
NDArray repeated_along(const NDArray& array, IntSpan axes) {
  const NDArray stored = GuardedArray(array, Layout::kPaddedRows).array();
  Dims strides = stored.strides();
  for (const int64_t axis : axes) strides[axis] = 0;
  return NDArray::wrap_read_only(stored.strided_data(), {array.dtype(), array.shape(), strides}, [stored] {});
}

void vary_broadcasts(const Trial& trial, DataType real) {
  const OpArgsHolder call = trial.call(real);
  for (int k = 0; k < call.getNumInArrs(); ++k) {
    if (!trial.is_data(k)) continue;
    const NDArray& array = call.getInArrs()[k];
    const auto vary = [&](IntSpan axes) {
      trial.vary(text(real, ", array ", k, " broadcast along ", axes), [&] {
        OpArgsHolder varied = call;
        varied.getInArrs()[k] = repeated_along(array, axes);
        // Repeated values may be invalid, as for a matrix that has to be regular.
        const Outcome want = trial.attempt(with_own_arrays(varied));
        const Outcome got = trial.attempt(varied);
        expect(got.error.has_value() == want.error.has_value(), "only one of the view and its copy was refused");
        expect_same_results(got.results, want.results, real);
      });
    };
    for (int axis = 0; axis < array.rank(); ++axis) vary({axis});
    if (array.rank() > 1) vary(axis_range(0, array.rank()));
  }
}

void vary_output_layouts(const Trial& trial, const OpArgsHolder& call, const Arrays& want, DataType real) {
  for (const Layout layout : kAllLayouts) {
    trial.vary(text(real, ", ", layout, " outputs"), [&] {
      const GuardedOutputs outputs(specs_of(want), layout);
      trial.execute(call, outputs.arrays());
      outputs.expect_guards_intact();
      expect_same_results(outputs.arrays(), want, real);
    });
  }
}

void vary_overlap(const Trial& trial, const OpArgsHolder& call, const Arrays& want, DataType real) {
  const Arrays& inputs = call.getInArrs();
  const auto fits = [&](std::size_t out, std::size_t in) {
    return in < inputs.size() && inputs[in].defined() && inputs[in].spec() == want[out].spec();
  };
  bool all_fit = true;
  for (std::size_t out = 0; out < want.size(); ++out) {
    all_fit = all_fit && fits(out, out);
    for (std::size_t in = 0; in < inputs.size(); ++in) {
      const auto write_over = [&](bool reversed) {
        const OpArgsHolder own = with_own_arrays(call);
        const NDArray& target = own.getInArrs()[in];
        Arrays outputs = GuardedOutputs(specs_of(want), Layout::kContiguous).arrays();
        outputs[out] = reversed ? target(Slice{.step = -1}) : target;
        trial.execute(own, outputs);
        expect_same_results(outputs, want, real);
      };
      if (!fits(out, in)) continue;
      const std::string variation = text(real, ", output ", out, " over array ", in);
      trial.vary(variation, [&] { write_over(false); });
      if (inputs[in].rank() > 0) trial.vary(variation + " reversed", [&] { write_over(true); });
    }
  }
  if (!all_fit) return;
  trial.vary(text(real, ", in place"), [&] {
    const OpArgsHolder own = with_own_arrays(call);
    restart_random_stream();
    trial.op().execute_in_place(own);
    expect_same_results(ArraySpan(own.getInArrs()).first(want.size()), want, real);
  });
}

void vary_unfit_outputs(const Trial& trial, const OpArgsHolder& call, const ArraySpecs& fitting) {
  const auto vary = [&](const char* variation, const std::function<void(ArraySpecs&)>& spoil) {
    trial.vary(variation, [&] {
      ArraySpecs specs = fitting;
      spoil(specs);
      const GuardedOutputs outputs(specs, Layout::kContiguous);
      const Outcome outcome = trial.attempt([&] {
        trial.execute(call, outputs.arrays());
        return Arrays();
      });
      expect(outcome.error.has_value(), "it wasn't refused");
      outputs.expect_unwritten();
    });
  };
  vary("last output of another shape", [](ArraySpecs& specs) { specs.back().shape.insert_at(0, 2); });
  vary("last output of another type",
       [](ArraySpecs& specs) { specs.back().dtype = specs.back().dtype == kInt8 ? kInt16 : kInt8; });
  vary("an output too many", [](ArraySpecs& specs) { specs.push_back({kFloat32, {1}}); });
  vary("an output too few", [](ArraySpecs& specs) { specs.pop_back(); });
}

void expect_inputs_unchanged(const Trial& trial, const OpArgsHolder& call) {
  const OpArgsHolder before = with_own_arrays(call);
  const ArraySpecs specs = specs_of(trial.evaluate(call));
  trial.execute(call, GuardedOutputs(specs, Layout::kContiguous).arrays());
  for (int k = 0; k < call.getNumInArrs(); ++k) {
    const NDArray& array = call.getInArrs()[k];
    expect(!array.defined() || bytes_of(array) == bytes_of(before.getInArrs()[k]), "it changed array ", k);
  }
}

void expect_results_independent(const Trial& trial, const OpArgsHolder& call, DataType real) {
  const Arrays first = trial.evaluate(call);
  const Arrays second = trial.evaluate(call);
  Arrays want;
  for (std::size_t k = 0; k < first.size(); ++k) {
    const auto shares = [&](const NDArray& other) { return first[k].shares_buffer_with(other); };
    expect(std::ranges::none_of(call.getInArrs(), shares), "result ", k, " shares its buffer with an input");
    expect(std::ranges::count_if(first, shares) <= 1, "result ", k, " shares its buffer with another result");
    expect(std::ranges::none_of(second, shares), "result ", k, " shares its buffer with a later call's");
    expect(first[k].shape_info().is_dense(), "result ", k, " isn't dense: strides ", first[k].strides());
    want.push_back(copy_of(first[k]));
  }
  // A result that is a cached constant in disguise would carry this into the next call.
  for (const NDArray& result : first) {
    const std::vector<std::byte> ones(result.byte_size(), std::byte{1});
    result.write(ones.data(), ones.size());
  }
  expect_same_results(second, want, real);
  expect_same_results(trial.evaluate(call), want, real);
}

}  // namespace

Report check_input_layouts(const DeclarableOp& op, const Options& /*options*/) {
  return for_each_plain_sample(op, [](const Trial& trial) {
    for (const DataType real : kRealTypes) {
      vary_strides(trial, real);
      vary_broadcasts(trial, real);
    }
  });
}

Report check_outputs(const DeclarableOp& op, const Options& /*options*/) {
  return for_each_plain_sample(op, [](const Trial& trial) {
    for (const DataType real : kRealTypes) {
      const OpArgsHolder call = trial.call(real);
      const Arrays want = trial.evaluate(with_own_arrays(call));
      vary_output_layouts(trial, call, want, real);
      vary_overlap(trial, call, want, real);
      if (real == kFloat32) vary_unfit_outputs(trial, call, specs_of(want));
    }
  });
}

Report check_purity(const DeclarableOp& op, const Options& /*options*/) {
  return for_each_plain_sample(op, [](const Trial& trial) {
    for (const DataType real : kRealTypes) {
      trial.vary(text(real, ", inputs after the call"), [&] { expect_inputs_unchanged(trial, trial.call(real)); });
      if (trial.op().schema().returns_view) continue;
      trial.vary(text(real, ", repeated calls"), [&] { expect_results_independent(trial, trial.call(real), real); });
    }
  });
}

}  // namespace ndops::checks
