#pragma once

#include <functional>
#include <string_view>

#include "ndops/array/ndarray.h"

// Recurrences, unrolled inside a composite's body. Sequences have time as their first axis.

namespace ndops {

struct Timeline {
  /// Which steps count for which sample, as bools of shape [time, batch, 1]; all of them if undefined. A step that
  /// doesn't count keeps the state and yields zeros.
  NDArray active = {};
  bool backwards = false;
};

struct Unrolled {
  Arrays sequences;  ///< Each value that the step yields, for all times.
  Arrays state;      ///< The state after the last step.
};

/// Takes one time's input and the state. Yields the next state, and then any further values.
using RecurrentStep = std::function<Arrays(const NDArray& input, const Arrays& state)>;

void check_step_count(int64_t steps);
/// Runs a step for each time. It costs time and memory in proportion to their number, and so does its gradient.
Unrolled unroll(const NDArray& inputs, Arrays state, const Timeline& timeline, const RecurrentStep& step);

/// [time, batch, 1]: whether each step is among the first `lengths` of its sample. Undefined if the lengths are.
NDArray steps_within(const NDArray& lengths, int64_t steps, int64_t batch);
/// x where `active` holds or is undefined, and else 0, whatever x holds there.
NDArray only_where(const NDArray& active, const NDArray& x);

/// The last axis cut into equal blocks, whose gradients are joined in one copy.
Arrays gate_blocks(const NDArray& x, int64_t count);
/// x @ weights, plus the bias if there is one.
NDArray projected(const NDArray& x, const NDArray& weights, const NDArray& bias);

void check_rank(const NDArray& x, std::string_view name, int rank, std::string_view layout);
/// x with that shape, which it must have but for leading unit axes. An undefined array passes.
NDArray with_shape(const NDArray& x, std::string_view name, IntSpan shape, std::string_view layout);
/// The same, but zeros of that type stand in for an undefined array.
NDArray initial_state(const NDArray& x, std::string_view name, IntSpan shape, std::string_view layout, DataType dtype);

}  // namespace ndops
