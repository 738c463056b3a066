// Gated recurrent units, simple recurrent units and plain tanh networks.

#include "ndops/ops/elementwise.h"
#include "ndops/ops/nn.h"
#include "ndops/ops/rearrange.h"
#include "ndops/ops/shapes.h"
#include "ops/built_in_ops.h"
#include "ops/primitives.h"
#include "ops/recurrence.h"
#include "ops/selection.h"

namespace ndops {
namespace {

/// gate * open + (1 - gate) * closed, which is exactly one of them when the gate is saturated.
NDArray gated(const NDArray& gate, const NDArray& open, const NDArray& closed) {
  return gate * open + (1 - gate) * closed;
}

NDOPS_OP(gruCell)
    .doc(
        "One GRU step on x [batch, inputs], with the reset gate applied before the product. r and u are the two blocks "
        "of sigmoid(concat(x, initial_h) @ gate_weights + gate_bias), c = tanh(concat(x, r * initial_h) @ "
        "candidate_weights + candidate_bias), and h = u * initial_h + (1 - u) * c. All are [batch, units].")
    .input("x", kFloating)
    .input("initial_h", kFloating)
    .input("gate_weights", kFloating)
    .input("candidate_weights", kFloating)
    .optional_input("gate_bias", kFloating)
    .optional_input("candidate_bias", kFloating)
    .outputs({"r", "u", "c", "h"})
    .in_float32()
    .composite([](const NDArray& x, const NDArray& initial, const NDArray& gate_weights,
                  const NDArray& candidate_weights, const NDArray& gate_bias, const NDArray& candidate_bias) {
      check_rank(x, "x", 2, "[batch, inputs]");
      check_rank(initial, "initial_h", 2, "[batch, units]");
      const int64_t units = initial.extent(1);
      const int64_t rows = checked_add(x.extent(1), units);
      const int64_t width = checked_multiply(2, units);
      const NDArray h = with_shape(initial, "initial_h", {x.extent(0), units}, "[batch, units]");
      const NDArray sums = projected(
          concat({x, h}, 1), with_shape(gate_weights, "gate_weights", {rows, width}, "[inputs + units, 2 * units]"),
          with_shape(gate_bias, "gate_bias", {width}, "[2 * units]"));
      const Arrays gates = gate_blocks(sigmoid(sums), 2);
      const NDArray candidate =
          tanh(projected(concat({x, gates[0] * h}, 1),
                         with_shape(candidate_weights, "candidate_weights", {rows, units}, "[inputs + units, units]"),
                         with_shape(candidate_bias, "candidate_bias", {units}, "[units]")));
      return Arrays{gates[0], gates[1], candidate, gated(gates[1], h, candidate)};
    })
    .sample("[3,1] [3,2] [3,4]:-1..1 [3,2]:-1..1 [4] [2]");

NDOPS_OP(gru)
    .doc(
        "A GRU over x [time, batch, inputs], with the reset gate applied after the product. At each step, with the "
        "three blocks a of x @ input_weights + bias and b of h @ recurrent_weights: r = sigmoid(a0 + b0), u = "
        "sigmoid(a1 + b1), and h becomes u * h + (1 - u) * tanh(a2 + r * b2). Returns h for all steps, as [time, "
        "batch, units].")
    .input("x", kFloating)
    .input("initial_h", kFloating)
    .input("input_weights", kFloating)
    .input("recurrent_weights", kFloating)
    .optional_input("bias", kFloating)
    .in_float32()
    .composite([](const NDArray& x, const NDArray& initial, const NDArray& input_weights,
                  const NDArray& recurrent_weights, const NDArray& bias) {
      check_rank(x, "x", 3, "[time, batch, inputs]");
      check_rank(initial, "initial_h", 2, "[batch, units]");
      const int64_t units = initial.extent(1);
      const int64_t width = checked_multiply(3, units);
      const NDArray h = with_shape(initial, "initial_h", {x.extent(1), units}, "[batch, units]");
      const NDArray weights = with_shape(recurrent_weights, "recurrent_weights", {units, width}, "[units, 3 * units]");
      const NDArray inputs =
          projected(x, with_shape(input_weights, "input_weights", {x.extent(2), width}, "[inputs, 3 * units]"),
                    with_shape(bias, "bias", {width}, "[3 * units]"));
      const auto step = [&](const NDArray& input, const Arrays& state) {
        const Arrays a = gate_blocks(input, 3);
        const Arrays b = gate_blocks(matmul(state[0], weights), 3);
        return Arrays{gated(sigmoid(a[1] + b[1]), state[0], tanh(a[2] + sigmoid(a[0] + b[0]) * b[2]))};
      };
      return unroll(inputs, {h}, {}, step).sequences;
    })
    .sample("[2,2,2] [2,1] [2,3]:-1..1 [1,3]:-1..1 [3]");

/// An SRU's gates depend on its input alone, so all but c's own recurrence is computed for all steps at once.
struct SruGates {
  /// `sums` are the candidate and the two gates' arguments, without their biases.
  SruGates(const Arrays& sums, const NDArray& bias) {
    const Arrays biases = gate_blocks(bias, 2);
    forget = sigmoid(sums[1] + biases[0]);
    reset = sigmoid(sums[2] + biases[1]);
    inflow = (1 - forget) * sums[0];
  }

  NDArray forget;
  NDArray reset;
  NDArray inflow;
};

/// c = forget * c + inflow for each time. That is one scan, in which the initial state is a step of its own.
Unrolled sru_states(const NDArray& forget, const NDArray& inflow, const NDArray& initial, bool backwards) {
  const int64_t steps = inflow.extent(0);
  const NDArray start = expand_dims(initial, 0);
  const auto extended = [&](const NDArray& first, const NDArray& rest) {
    return backwards ? concat({rest, first}, 0) : concat({first, rest}, 0);
  };
  const NDArray all =
      linear_recurrence(extended(start, inflow), extended(zeros_view(start), forget), 0, false, backwards);
  return {{narrow(all, 0, backwards ? 0 : 1, steps)}, {all[backwards ? 0 : steps]}};
}

NDOPS_OP(sruCell)
    .doc(
        "One step of a simple recurrent unit on x [batch, features]. z, f and r are the three blocks of x @ weights; f "
        "and r get the two blocks of the bias and a sigmoid. Then c = f * initial_c + (1 - f) * z, and h = r * tanh(c) "
        "+ (1 - r) * x.")
    .input("x", kFloating)
    .input("initial_c", kFloating)
    .input("weights", kFloating)
    .input("bias", kFloating)
    .outputs({"h", "c"})
    .in_float32()
    .composite([](const NDArray& x, const NDArray& initial, const NDArray& weights, const NDArray& bias) {
      check_rank(x, "x", 2, "[batch, features]");
      const int64_t features = x.extent(1);
      const NDArray sums = matmul(
          x, with_shape(weights, "weights", {features, checked_multiply(3, features)}, "[features, 3 * features]"));
      const SruGates gates(gate_blocks(sums, 3), with_shape(bias, "bias", {2 * features}, "[2 * features]"));
      const NDArray c = gates.forget * with_shape(initial, "initial_c", x.shape(), "[batch, features]") + gates.inflow;
      return Arrays{gated(gates.reset, tanh(c), x), c};
    })
    .sample("[3,2] [3,2] [2,6]:-1..1 [4]");

/// libnd4j passes the inputs but the mask, the saved c, the gradients of the last c and of h, and then the mask.
void adapt_sru_bp(OpArgsHolder& call) {
  Arrays& arrays = call.getInArrs();
  if (call.isForBP() || arrays.size() < 7 || arrays.size() > 8 || !arrays[4].defined() || arrays[4].rank() != 3) return;
  arrays.resize(8);
  arrays = Arrays{arrays[0], arrays[1], arrays[2], arrays[3], arrays[7], arrays[6], arrays[5]};
  call.getBArgs() = {true};
}

void as_sru(OpBuilder& op) {
  op.input("x", kFloating).input("weights", kFloating).input("bias", kFloating).input("initial_c", kFloating);
  op.optional_input("mask").without_gradient();
  op.bool_arg("last_c_only").outputs({"h", "c"}).in_float32().bp_adapter(adapt_sru_bp);
}

NDArray masked(const NDArray& x, const NDArray& mask) {
  if (!mask.defined()) return x;
  return x * with_shape(mask, "mask", x.shape().subspan(1), "[batch, features]").as_type(x.dtype());
}

NDOPS_OP(sru)
    .doc(
        "sruCell for each step of x [batch, features, time], but with transposed weights, [3 * features, features]. "
        "x is first multiplied by the dropout mask [batch, features]. h and c have x's shape; with last_c_only, c is "
        "the last state alone.")
    .with(as_sru)
    .composite([](const NDArray& given, const NDArray& weights, const NDArray& bias, const NDArray& initial,
                  const NDArray& mask, bool last_c_only) {
      check_rank(given, "x", 3, "[batch, features, time]");
      const NDArray x = masked(move_axis(given, 2, 0), mask);
      const int64_t features = x.extent(2);
      const NDArray sums = matmul(
          x, with_shape(weights, "weights", {checked_multiply(3, features), features}, "[3 * features, features]"),
          {.transpose_y = true});
      const SruGates gates(gate_blocks(sums, 3), with_shape(bias, "bias", {2 * features}, "[2 * features]"));
      const Unrolled c = sru_states(gates.forget, gates.inflow,
                                    with_shape(initial, "initial_c", x.shape().subspan(1), "[batch, features]"), false);
      return Arrays{move_axis(gated(gates.reset, tanh(c.sequences[0]), x), 0, 2),
                    last_c_only ? c.state[0] : move_axis(c.sequences[0], 0, 2)};
    })
    .sample("[3,2,3] [6,2]:-1..1 [4] [3,2]")
    .sample("[2,1,2] [3,1]:-1..1 [2] [2,1] [2,1]:0..2 b=1");

NDOPS_OP(sru_bi)
    .doc(
        "sruCell over x [time, batch, features], forwards for the first half of the features and backwards for the "
        "second. Columns 3k, 3k + 1 and 3k + 2 of the weights give z, f and r of feature k. The dropout mask [batch, "
        "features] multiplies x and tanh(c). h and c have x's shape; with last_c_only, c is the state that each "
        "direction ends with.")
    .with(as_sru)
    .composite([](const NDArray& given, const NDArray& weights, const NDArray& bias, const NDArray& initial,
                  const NDArray& mask, bool last_c_only) {
      check_rank(given, "x", 3, "[time, batch, features]");
      const int64_t features = given.extent(2);
      require(features % 2 == 0, "two directions can't share ", features, " features (shape ", given.shape(), ")");
      const NDArray x = masked(given, mask);
      const NDArray sums = matmul(
          x, with_shape(weights, "weights", {features, checked_multiply(3, features)}, "[features, 3 * features]"));
      const SruGates gates(unstack(reshaped(sums, join({x.shape(), {3}})), 3),
                           with_shape(bias, "bias", {2 * features}, "[2 * features]"));
      const Arrays forget = gate_blocks(gates.forget, 2);
      const Arrays inflow = gate_blocks(gates.inflow, 2);
      const Arrays start = gate_blocks(with_shape(initial, "initial_c", x.shape().subspan(1), "[batch, features]"), 2);
      const Unrolled forward = sru_states(forget[0], inflow[0], start[0], false);
      const Unrolled backward = sru_states(forget[1], inflow[1], start[1], true);
      const NDArray c = concat({forward.sequences[0], backward.sequences[0]}, 2);
      return Arrays{gated(gates.reset, masked(tanh(c), mask), x),
                    last_c_only ? concat({forward.state[0], backward.state[0]}, 1) : c};
    })
    .sample("[2,1,2] [2,6]:-1..1 [4] [1,2] [1,2]:0..2")
    .sample("[2,1,2] [2,6]:-1..1 [4] [1,2] b=1");

/// h for all steps and the last h, of one direction whose input weights are input `first` of the call.
Arrays tanh_network(const Call& call, std::size_t first, std::size_t initial, bool time_major, bool backwards) {
  const auto name = [&](std::size_t input) -> const std::string& { return call.op.schema().inputs[input].name; };
  const auto fit = [&](std::size_t input, IntSpan shape, std::string_view layout) {
    return with_shape(call.input(input), name(input), shape, layout);
  };
  check_rank(call.input(0), "x", 3, time_major ? "[time, batch, inputs]" : "[batch, time, inputs]");
  check_rank(call.input(first), name(first), 2, "[inputs, units]");
  const int64_t time_axis = time_major ? 0 : 1;
  const NDArray x = move_axis(call.input(0), time_axis, 0);
  const int64_t units = call.input(first).extent(1);
  const NDArray weights = fit(first + 1, {units, units}, "[units, units]");
  const Arrays biases = gate_blocks(fit(first + 2, {2 * units}, "[2 * units]"), 2);
  const NDArray h =
      initial_state(call.input(initial), name(initial), {x.extent(1), units}, "[batch, units]", x.dtype());
  const NDArray active = steps_within(call.inputs.back(), x.extent(0), x.extent(1));
  const NDArray inputs =
      projected(only_where(active, x), fit(first, {x.extent(2), units}, "[inputs, units]"), biases[0] + biases[1]);
  const Unrolled run = unroll(inputs, {h}, {active, backwards}, [&](const NDArray& input, const Arrays& state) {
    return Arrays{tanh(input + matmul(state[0], weights))};
  });
  return {move_axis(run.sequences[0], 0, time_axis), run.state[0]};
}

void one_direction(OpBuilder& op) {
  for (const char* name : {"x", "input_weights", "recurrent_weights", "bias"}) op.input(name, kFloating);
  op.optional_input("initial_h", kFloating).optional_input("lengths", kNumeric).outputs({"h", "last_h"}).in_float32();
  op.adapter([](OpArgsHolder& call) {
    Arrays& arrays = call.getInArrs();
    if (arrays.size() == 5 && arrays[4].defined() && arrays[4].rank() < 2) arrays.insert_at(4, NDArray());
  });
}

NDOPS_OP(static_rnn)
    .doc(
        "At each step of x [time, batch, inputs], h becomes tanh(x @ input_weights + h @ recurrent_weights + both "
        "halves of the bias). It starts at initial_h, or at 0. Only the first `lengths` [batch] steps of each sample "
        "count; the result is 0 at the others. Returns h for all steps, and the h that each sample ends with. In the "
        "positional form, the lengths may take the place of initial_h.")
    .with(one_direction)
    .composite([](const Call& call) { return tanh_network(call, 1, 4, true, false); })
    .sample("[3,3,3]:-1..1 [3,2]:-1..1 [2,2]:-1..1 [4]:-1..1 [3,2] int32[3]=2,0,3");

NDOPS_OP(dynamic_rnn)
    .doc("static_rnn, but x and h are [batch, time, ...] unless time_major is set.")
    .with(one_direction)
    .bool_arg("time_major")
    .in_list(ArgList::kI)
    .composite([](const Call& call, bool time_major) { return tanh_network(call, 1, 4, time_major, false); })
    .sample("[2,2,2] [2,1]:-1..1 [1,1]:-1..1 [2]:-1..1")
    .sample("[2,2,2] [2,1]:-1..1 [1,1]:-1..1 [2]:-1..1 _ int64[2]=2,1 i=1");

void two_directions(OpBuilder& op) {
  for (const char* name : {"x", "forward_input_weights", "forward_recurrent_weights", "forward_bias",
                           "backward_input_weights", "backward_recurrent_weights", "backward_bias"}) {
    op.input(name, kFloating);
  }
  op.optional_input("forward_initial_h", kFloating).optional_input("backward_initial_h", kFloating);
  op.optional_input("lengths", kNumeric).in_float32();
  op.adapter([](OpArgsHolder& call) {
    Arrays& arrays = call.getInArrs();
    if (arrays.size() != 8 || !arrays[7].defined() || arrays[7].rank() >= 2) return;
    arrays.resize(10);
    std::swap(arrays[7], arrays[9]);
  });
}

Arrays both_tanh_networks(const Call& call, bool time_major) {
  const Arrays forward = tanh_network(call, 1, 7, time_major, false);
  const Arrays backward = tanh_network(call, 4, 8, time_major, true);
  return {forward[0], backward[0], forward[1], backward[1]};
}

NDOPS_OP(static_bidirectional_rnn)
    .doc(
        "Two static_rnn over x [time, batch, inputs], of which the second runs from each sample's last step that "
        "counts to its first. Returns their h for all steps, joined along the last axis, and the h that each ends "
        "with. In the positional form, the lengths may take the place of both initial states.")
    .with(two_directions)
    .outputs({"h", "forward_last_h", "backward_last_h"})
    .composite([](const Call& call) {
      const Arrays results = both_tanh_networks(call, true);
      return Arrays{concat({results[0], results[1]}, 2), results[2], results[3]};
    })
    .sample("[2,2,2] [2,1]:-1..1 [1,1]:-1..1 [2]:-1..1 [2,2]:-1..1 [2,2]:-1..1 [4]:-1..1 [2,1] [2,2] int32[2]=1,2");

NDOPS_OP(dynamic_bidirectional_rnn)
    .doc(
        "static_bidirectional_rnn, but the two sequences are returned apart, and they and x are [batch, time, ...] "
        "unless time_major is set.")
    .with(two_directions)
    .bool_arg("time_major")
    .in_list(ArgList::kI)
    .outputs({"forward_h", "backward_h", "forward_last_h", "backward_last_h"})
    .composite(&both_tanh_networks)
    .sample("[2,2,2] [2,1]:-1..1 [1,1]:-1..1 [2]:-1..1 [2,1]:-1..1 [1,1]:-1..1 [2]:-1..1");

}  // namespace
}  // namespace ndops
