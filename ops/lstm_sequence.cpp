#include "ops/lstm_sequence.h"

#include "array/array_access.h"
#include "ndops/ops/elementwise.h"
#include "ndops/ops/nn.h"
#include "ndops/ops/rearrange.h"
#include "ndops/ops/shapes.h"
#include "ops/inner_ops.h"
#include "ops/lstm_step.h"
#include "ops/primitives.h"

namespace ndops {
namespace {

constexpr int64_t kGateCount = 4;

/// The slices along the first axis, which are undefined if the array is.
Arrays slices_of(const NDArray& sequence, int64_t count) {
  return sequence.defined() ? unstack(sequence, 0) : Arrays::filled(count);
}

NDArray plus_any(const NDArray& x, const NDArray& more) { return more.defined() ? x + more : x; }

NDArray updated(const NDArray& active, const NDArray& next, const NDArray& old) {
  return active.defined() ? where(active, next, old) : next;
}

ArraySpecs forward_specs(const NDArray& sums, const NDArray& /*weights*/, const NDArray& h) {
  const ArraySpec states{h.dtype(), join({{sums.extent(0)}, h.shape()})};
  return {states, states, {h.dtype(), join({{sums.extent(0), kGateCount}, h.shape()})}};
}

Arrays forward(const NDArray& sums, const NDArray& weights, NDArray h, NDArray c, const NDArray& active,
               bool backwards) {
  using enum LstmStep::Value;
  const int64_t steps = sums.extent(0);
  const LstmStep step{.recurrent_weights = weights, .yields_gates = true};
  const Arrays inputs = unstack(sums, 0);
  const Arrays counts = slices_of(active, steps);
  Arrays all_h = Arrays::filled(steps);
  Arrays all_c = all_h;
  Arrays gates = Arrays::filled(steps * kGateCount);
  for (int64_t k = 0; k < steps; ++k) {
    const int64_t time = backwards ? steps - 1 - k : k;
    const Arrays values = step(inputs[time], {h, c});
    all_h[time] = h = updated(counts[time], values[kOutput], h);
    all_c[time] = c = updated(counts[time], values[kCell], c);
    int64_t place = time * kGateCount;
    for (const auto gate : {kInputGate, kForgetGate, kCandidate, kOutputGate})
      gates[place++] = only_where(counts[time], values[gate]);
  }
  return {stack(all_h), stack(all_c), reshaped(stack(gates), join({{steps, kGateCount}, h.shape()}))};
}

ArraySpecs backward_specs(ArraySpan inputs) {
  const NDArray& c = inputs[LstmSequenceBackward::kC];
  const ArraySpec state = inputs[LstmSequenceBackward::kInitialC].spec();
  return {{c.dtype(), {c.extent(0), c.extent(1), kGateCount * c.extent(2)}}, state, state};
}

Arrays backward(ArraySpan inputs, bool backwards) {
  using enum LstmSequenceBackward::Input;
  const int64_t steps = inputs[kC].extent(0);
  const auto each_gate = [&](const NDArray& all) {
    return slices_of(all.defined() ? reshaped(all, join({{steps * kGateCount}, all.shape().last(2)})) : all,
                     steps * kGateCount);
  };
  const Arrays counts = slices_of(inputs[kActive], steps);
  const Arrays cells = unstack(inputs[kC], 0);
  const Arrays gates = each_gate(inputs[kGates]);
  const Arrays given_h = slices_of(inputs[kOfH], steps);
  const Arrays given_c = slices_of(inputs[kOfC], steps);
  const Arrays given_gates = each_gate(inputs[kOfGates]);
  NDArray of_h = zeros_view(inputs[kInitialC]);
  NDArray of_c = of_h;
  Arrays of_sums = Arrays::filled(steps);
  for (int64_t k = steps - 1; k >= 0; --k) {
    const int64_t time = backwards ? steps - 1 - k : k;
    const NDArray& earlier = k == 0 ? inputs[kInitialC] : cells[backwards ? time + 1 : time - 1];
    const NDArray* const gate = &gates[time * kGateCount];
    of_h = plus_any(of_h, given_h[time]);
    of_c = plus_any(of_c, given_c[time]);
    const NDArray squashed = tanh(cells[time]);
    const NDArray of_cell = of_c + (of_h * gate[3] * (1 - square(squashed)));
    Arrays blocks = {of_cell * gate[2], of_cell * earlier, of_cell * gate[0], of_h * squashed};
    for (int64_t b = 0; b < kGateCount; ++b) {
      const NDArray slope = b == 2 ? 1 - square(gate[b]) : gate[b] * (1 - gate[b]);
      blocks[b] = only_where(counts[time], plus_any(blocks[b], given_gates[(time * kGateCount) + b]) * slope);
    }
    of_sums[time] = concat(blocks, 1);
    of_h = updated(counts[time], matmul(of_sums[time], inputs[kWeights].transpose()), of_h);
    of_c = updated(counts[time], of_cell * gate[1], of_c);
  }
  return {stack(of_sums), of_h, of_c};
}

/// A result that nothing uses gets one broadcast 0 as its gradient. A 0 that a tape follows still has a derivative.
NDArray unless_zero(const NDArray& gradient) {
  if (gradient.is_traced() || detail::is_on_open_tape(gradient)) return gradient;
  const auto [low, high] = gradient.shape_info().reach();
  return high - low == 1 && gradient.at<double>(Dims::filled(gradient.rank(), 0)) == 0 ? NDArray() : gradient;
}

Arrays derivative(const Backward& d, const NDArray& /*sums*/, const NDArray& weights, const NDArray& h,
                  const NDArray& c, const NDArray& active, bool backwards) {
  using enum LstmSequence::Output;
  static const DeclarableOp& op =
      make_inner_op({"lstm.sequence_backward", {{"backwards", ArgKind::kBool}}, &backward, {}, &backward_specs});
  const Arrays of = op.call({weights, c, active, d.outs[kC], d.outs[kGates], unless_zero(d.grads[kH]),
                             unless_zero(d.grads[kC]), unless_zero(d.grads[kGates])},
                            {backwards});
  // The weights' gradient is one product over all times.
  const NDArray others = narrow(d.outs[kH], 0, backwards ? 1 : 0, d.outs[kH].extent(0) - 1);
  const NDArray first = expand_dims(h, 0);
  const NDArray earlier = backwards ? concat({others, first}, 0) : concat({first, others}, 0);
  return {of[0], matmul(flatten_2d(earlier, 2).transpose(), flatten_2d(of[0], 2)), of[1], of[2]};
}

}  // namespace

Unrolled usual_lstm(const NDArray& sums, const NDArray& weights, const Arrays& state, const Timeline& timeline) {
  static const DeclarableOp& op =
      make_inner_op({"lstm.sequence", {{"backwards", ArgKind::kBool}}, &forward, &derivative, &forward_specs});
  check_step_count(sums.extent(0));
  const Arrays all = op.call({sums, weights, state[0], state[1], timeline.active}, {timeline.backwards});
  const auto last_of = [&](const NDArray& sequence) {
    return reshaped(narrow(sequence, 0, timeline.backwards ? 0 : sums.extent(0) - 1, 1), state[0].shape());
  };
  return {{only_where(timeline.active, all[LstmSequence::kH])},
          {last_of(all[LstmSequence::kH]), last_of(all[LstmSequence::kC])}};
}

}  // namespace ndops
