#include "ops/recurrence.h"

#include <vector>

#include "ndops/ops/elementwise.h"
#include "ndops/ops/nn.h"
#include "ndops/ops/rearrange.h"
#include "ndops/ops/shapes.h"
#include "ops/primitives.h"

namespace ndops {
namespace {

/// Without any step, one on zeros gives the shapes. Nothing uses its results, so it never runs.
Unrolled unroll_nothing(const NDArray& inputs, const Arrays& state, const RecurrentStep& step) {
  Unrolled result{{}, state};
  for (const NDArray& value : step(constant_view(0, inputs.dtype(), inputs.shape().subspan(1)), state)) {
    result.sequences.push_back(constant_view(0, value.dtype(), join({{0}, value.shape()})));
  }
  return result;
}

}  // namespace

void check_step_count(int64_t steps) {
  // Unrolled, every step adds calls to a call list, however small its arrays are.
  constexpr int64_t kMostSteps = 100'000;
  require(steps <= kMostSteps, "a sequence may have at most ", kMostSteps, " steps, not ", steps);
}

Unrolled unroll(const NDArray& inputs, Arrays state, const Timeline& timeline, const RecurrentStep& step) {
  const int64_t steps = inputs.extent(0);
  check_step_count(steps);
  if (steps == 0) return unroll_nothing(inputs, state, step);

  // The gradient of separate slices would be an array of the whole size for each of them.
  const Arrays slices = unstack(inputs, 0);
  const Arrays active = timeline.active.defined() ? unstack(timeline.active, 0) : Arrays();
  std::vector<Arrays> history;
  for (int64_t k = 0; k < steps; ++k) {
    const int64_t time = timeline.backwards ? steps - 1 - k : k;
    const Arrays values = step(slices[time], state);
    if (history.empty()) history.assign(values.size(), Arrays::filled(steps));
    for (std::size_t v = 0; v < values.size(); ++v) history[v][time] = values[v];
    for (std::size_t v = 0; v < state.size(); ++v) {
      state[v] = active.empty() ? values[v] : where(active[time], values[v], state[v]);
    }
  }
  Unrolled result{{}, std::move(state)};
  for (const Arrays& values : history) result.sequences.push_back(only_where(timeline.active, stack(values, 0)));
  return result;
}

NDArray steps_within(const NDArray& lengths, int64_t steps, int64_t batch) {
  if (!lengths.defined()) return {};
  const NDArray counts = with_shape(lengths, "lengths", {batch}, "[batch]").as_type(kInt64);
  return reshaped(iota(steps), {steps, 1, 1}) < reshaped(counts, {batch, 1});
}

NDArray only_where(const NDArray& active, const NDArray& x) { return active.defined() ? where(active, x, 0) : x; }

Arrays gate_blocks(const NDArray& x, int64_t count) {
  return unstack(reshaped(x, join({x.shape().first(x.rank() - 1), {count, x.extent(-1) / count}})), x.rank() - 1);
}

NDArray projected(const NDArray& x, const NDArray& weights, const NDArray& bias) {
  return bias.defined() ? xw_plus_b(x, weights, bias) : matmul(x, weights);
}

void check_rank(const NDArray& x, std::string_view name, int rank, std::string_view layout) {
  require(x.rank() == rank, "'", name, "' must be ", layout, ", but has shape ", x.shape());
}

NDArray with_shape(const NDArray& x, std::string_view name, IntSpan shape, std::string_view layout) {
  if (!x.defined()) return x;
  const auto extra = x.rank() - std::ssize(shape);
  require(extra >= 0 && x.shape() == join({Dims::filled(extra, 1), shape}), "'", name, "' must be ", layout,
          ", which is ", shape, " here, but has shape ", x.shape());
  return reshaped(x, shape);
}

NDArray initial_state(const NDArray& x, std::string_view name, IntSpan shape, std::string_view layout, DataType dtype) {
  return x.defined() ? with_shape(x, name, shape, layout) : constant_view(0, dtype, shape);
}

}  // namespace ndops
