// Checks that an op computes the same thing in every type that it declares.

#include <algorithm>
#include <cmath>
#include <map>

#include "trial.h"

namespace ndops::checks {
namespace {

/// For each type that the declaration admits, whether some sample ran in it.
using Acceptance = std::map<DataType, bool>;

/// A mode of an op may refuse a type that its other modes take, but must say so.
void expect_reason(const Error& error, DataType dtype) {
  expect(error.cause().find(to_string(dtype)) != std::string::npos,
         "it refused a declared type without naming it: ", error.what());
}

/// The same values with real inputs, floating gradients and `d=real` in float64.
OpArgsHolder in_float64(const Trial& trial, OpArgsHolder call) {
  for (int k = 0; k < call.getNumInArrs(); ++k) {
    NDArray& array = call.getInArrs()[k];
    if (trial.is_real(k) || trial.is_gradient(k)) array = copy_as(array, kFloat64);
  }
  call.getDArgs() = trial.forward_call(kFloat64).getDArgs();
  return call;
}

void expect_close_to_float64(const Trial& trial, const OpArgsHolder& call, ArraySpan results, DataType precision) {
  const OpArgsHolder wide = in_float64(trial, call);
  // A random op draws more bits for a wider result.
  if (trial.forward_op().schema().is_random && !(wide.getDArgs() == call.getDArgs())) return;
  const Arrays want = trial.evaluate(wide);
  expect(results.size() == want.size(), "got ", results.size(), " result(s), but ", want.size(), " in float64");
  for (std::size_t k = 0; k < results.size(); ++k) {
    if (!is_floating(results[k].dtype()) && !is_floating(precision)) continue;
    const double tolerance = std::max(tolerance_of(precision), tolerance_of(results[k].dtype()));
    expect_close(results[k], want[k], tolerance, text("against float64, result ", k));
  }
}

void vary_floating_types(const Trial& trial, Acceptance& accepted) {
  const ArraySpecs narrow = specs_of(trial.evaluate(trial.call(kFloat32)));
  const ArraySpecs wide = specs_of(trial.evaluate(trial.call(kFloat64)));
  for (const DataType real : {kFloat32, kFloat16, kBFloat16}) {
    trial.vary(text(real), [&] {
      accepted.try_emplace(real, false);
      const OpArgsHolder call = trial.call(real);
      const Outcome outcome = trial.attempt(call);
      if (outcome.error) return expect_reason(*outcome.error, real);
      accepted[real] = true;
      expect_close_to_float64(trial, call, outcome.results, real);
      for (std::size_t k = 0; k < outcome.results.size(); ++k) {
        const DataType want = narrow[k].dtype == wide[k].dtype ? wide[k].dtype : real;
        expect(outcome.results[k].dtype() == want, "result ", k, " is ", outcome.results[k].dtype(), ", want ", want);
      }
    });
  }
}

/// The call of a `_bp` can't be completed where the forward op refuses.
std::optional<OpArgsHolder> completed_or_refused(const Trial& trial, const OpArgsHolder& forward, DataType dtype) {
  try {
    return trial.completed(forward);
  } catch (const Error& error) {
    expect_reason(error, dtype);
    return std::nullopt;
  }
}

void vary_mixed_precision(const Trial& trial) {
  const OpArgsHolder sample = trial.forward_call(kFloat64);
  Dims reals;
  for (int k = 0; k < sample.getNumInArrs(); ++k) {
    if (trial.is_real(k)) reals.push_back(k);
  }
  if (reals.size() < 2) return;
  for (const int64_t k : reals) {
    trial.vary(text("array ", k, " in float32 among float64"), [&] {
      OpArgsHolder forward = sample;
      forward.getInArrs()[k] = copy_as(sample.getInArrs()[k], kFloat32);
      const std::optional<OpArgsHolder> call = completed_or_refused(trial, forward, kFloat32);
      if (!call) return;
      const Outcome outcome = trial.attempt(*call);
      if (outcome.error) return expect_reason(*outcome.error, kFloat32);
      expect_close_to_float64(trial, *call, outcome.results, kFloat32);
    });
  }
}

void expect_equal_to_int64(const Trial& trial, OpArgsHolder call, ArraySpan results, DataType dtype) {
  for (int k = 0; k < call.getNumInArrs(); ++k) {
    NDArray& array = call.getInArrs()[k];
    if ((trial.is_real(k) || trial.is_gradient(k)) && array.dtype() == dtype) array = copy_as(array, kInt64);
  }
  const Arrays want = trial.evaluate(call);
  expect(results.size() == want.size(), "got ", results.size(), " result(s), but ", want.size(), " in int64");
  for (std::size_t k = 0; k < results.size(); ++k) {
    if (!is_floating(results[k].dtype())) expect_close(results[k], want[k], 0, text("against int64, result ", k));
  }
}

void vary_whole_type(const Trial& trial, DataType dtype, Acceptance& accepted) {
  OpArgsHolder forward = trial.forward_call(kFloat32);
  bool is_declared = false;
  for (int k = 0; k < forward.getNumInArrs(); ++k) {
    if (!trial.is_real(k) || !trial.is_data(k) || !contains(trial.input(k)->types, dtype)) continue;
    forward.getInArrs()[k] = as_whole_numbers(forward.getInArrs()[k], dtype);
    is_declared = true;
  }
  if (!is_declared) return;
  trial.vary(text(dtype), [&] {
    accepted.try_emplace(dtype, false);
    const std::optional<OpArgsHolder> call = completed_or_refused(trial, forward, dtype);
    if (!call) return;
    const Outcome outcome = trial.attempt(*call);
    if (outcome.error) return expect_reason(*outcome.error, dtype);
    accepted[dtype] = true;
    expect_equal_to_int64(trial, *call, outcome.results, dtype);
    const auto is_real = [](const NDArray& result) { return is_floating(result.dtype()); };
    if (std::ranges::any_of(outcome.results, is_real)) expect_close_to_float64(trial, *call, outcome.results, dtype);
  });
}

/// Indices and axes mean the same in every integer type that holds them.
void vary_index_types(const Trial& trial) {
  const OpArgsHolder sample = trial.call(kFloat32);
  const Arrays want = trial.evaluate(sample);
  for (int k = 0; k < sample.getNumInArrs(); ++k) {
    const NDArray& array = sample.getInArrs()[k];
    if (!array.defined() || !is_integer(array.dtype()) || trial.is_gradient(k)) continue;
    for (const DataType dtype : kAllDataTypes) {
      if (!is_integer(dtype) || dtype == array.dtype()) continue;
      OpArgsHolder call = sample;
      call.getInArrs()[k] = copy_as(array, dtype);
      if (call.getInArrs()[k].to_vector<double>() != array.to_vector<double>()) continue;
      trial.vary(text("array ", k, " in ", dtype), [&] {
        const Outcome outcome = trial.attempt(call);
        if (outcome.error) return expect_reason(*outcome.error, dtype);
        expect(outcome.results.size() == want.size(), "got ", outcome.results.size(), " result(s), want ", want.size());
        for (std::size_t out = 0; out < want.size(); ++out) {
          expect_close(outcome.results[out], want[out], tolerance_of(kFloat32), text("result ", out));
        }
      });
    }
  }
}

}  // namespace

Report check_data_types(const DeclarableOp& op, const Options& /*options*/) {
  Acceptance accepted;
  Report report = for_each_plain_sample(op, [&](const Trial& trial) {
    vary_floating_types(trial, accepted);
    vary_mixed_precision(trial);
    for (const DataType dtype : kAllDataTypes) {
      if (!is_floating(dtype)) vary_whole_type(trial, dtype, accepted);
    }
    vary_index_types(trial);
  });
  for (const auto& [dtype, ran] : accepted) {
    if (!ran) report.failures.push_back({op.getOpName(), "", text(dtype), "it is declared, but no sample runs in it"});
  }
  return report;
}

}  // namespace ndops::checks
