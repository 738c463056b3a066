// LSTMs in the two forms that TensorFlow has: with a projection, and as a block that returns its gates.

#include "ops/built_in_ops.h"
#include "ops/lstm_step.h"
#include "ops/primitives.h"

namespace ndops {
namespace {

void with_projection(OpBuilder& op) {
  op.input("x", kFloating).input("initial_h", kFloating).input("initial_c", kFloating);
  op.input("input_weights", kFloating).input("recurrent_weights", kFloating);
  op.optional_input("peephole_weights", kFloating).optional_input("projection_weights", kFloating);
  op.optional_input("bias", kFloating);
  op.bool_arg("use_peepholes").in_list(ArgList::kI).bool_arg("use_projection").in_list(ArgList::kI);
  op.float_arg("cell_clip", 0).float_arg("projection_clip", 0).float_arg("forget_bias", 0);
  op.outputs({"h", "c"}).in_float32();
}

/// An input that a flag asks for.
NDArray demanded(const NDArray& x, std::string_view name, IntSpan shape, std::string_view layout) {
  require(x.defined(), "its flags ask for '", name, "', which is missing");
  return with_shape(x, name, shape, layout);
}

template <bool kIsSequence>
Arrays projecting_lstm(const NDArray& x, const NDArray& h, const NDArray& c, const NDArray& input_weights,
                       const NDArray& recurrent_weights, const NDArray& peephole_weights,
                       const NDArray& projection_weights, const NDArray& bias, bool use_peepholes, bool use_projection,
                       double cell_clip, double projection_clip, double forget_bias) {
  check_rank(x, "x", kIsSequence ? 3 : 2, kIsSequence ? "[time, batch, inputs]" : "[batch, inputs]");
  check_rank(h, "initial_h", 2, "[batch, outputs]");
  check_rank(c, "initial_c", 2, "[batch, units]");
  const int64_t batch = x.extent(-2);
  const int64_t units = c.extent(1);
  const int64_t width = checked_multiply(4, units);
  const int64_t outputs = use_projection ? h.extent(1) : units;
  const Arrays state = {with_shape(h, "initial_h", {batch, outputs}, "[batch, outputs]"),
                        with_shape(c, "initial_c", {batch, units}, "[batch, units]")};
  LstmStep step{
      .recurrent_weights = with_shape(recurrent_weights, "recurrent_weights", {outputs, width}, "[outputs, 4 * units]"),
      .forget_bias = forget_bias,
      .cell_clip = cell_clip,
      .projection_clip = projection_clip};
  if (use_peepholes) {
    step.peepholes = gate_blocks(demanded(peephole_weights, "peephole_weights", {3 * units}, "[3 * units]"), 3);
  }
  if (use_projection) {
    step.projection = demanded(projection_weights, "projection_weights", {units, outputs}, "[units, outputs]");
  }
  const NDArray inputs =
      projected(x, with_shape(input_weights, "input_weights", {x.extent(-1), width}, "[inputs, 4 * units]"),
                with_shape(bias, "bias", {width}, "[4 * units]"));
  return kIsSequence ? unroll(inputs, state, {}, step).sequences : step(inputs, state);
}

NDOPS_OP(lstmCell)
    .doc(
        "One LSTM step on x [batch, inputs], from initial_h [batch, outputs] and initial_c [batch, units]. The four "
        "blocks of x @ input_weights + initial_h @ recurrent_weights + bias are i, f, g and o. Then c = sigmoid(f + "
        "forget_bias) * initial_c + sigmoid(i) * tanh(g), and h = sigmoid(o) * tanh(c). With use_peepholes, the three "
        "blocks of peephole_weights, times initial_c, initial_c and c, are added to i, f and o. With use_projection, "
        "h is multiplied by projection_weights [units, outputs]. A positive clip limits the absolute values of c or "
        "of the projection.")
    .with(with_projection)
    .composite(&projecting_lstm<false>)
    .sample("[2,3] [2,1] [2,1] [3,4]:-1..1 [1,4]:-1..1 _ _ [4] i=0,0 t=0,0,1")
    .sample("[2,1] [2,3] [2,2] [1,8]:-1..1 [3,8]:-1..1 [6]:-1..1 [2,3] [8] i=1,1 t=0.9,0.4,0");

NDOPS_OP(lstm)
    .doc("lstmCell for each step of x [time, batch, inputs]. Returns h and c for all steps, with time first.")
    .with(with_projection)
    .composite(&projecting_lstm<true>)
    .sample("[2,2,2] [2,3] [2,1] [2,4]:-1..1 [3,4]:-1..1 [3]:-1..1 [1,3] [4] i=1,1 t=0.9,0,0.5");

void as_block(OpBuilder& op) {
  op.input("x", kFloating).input("initial_c", kFloating).input("initial_y", kFloating).input("weights", kFloating);
  for (const char* name : {"input_peephole", "forget_peephole", "output_peephole", "bias"}) {
    op.optional_input(name, kFloating);
  }
  op.bool_arg("use_peepholes").in_list(ArgList::kI).float_arg("forget_bias", 0).float_arg("cell_clip", 0);
  op.outputs({"i", "c", "f", "o", "z", "h", "y"}).in_float32();
}

/// x is one step, or a sequence with time first. `arrays` are the inputs that follow it.
Arrays block_lstm(const NDArray& x, ArraySpan arrays, bool use_peepholes, double forget_bias, double cell_clip) {
  check_rank(arrays[0], "initial_c", 2, "[batch, units]");
  const int64_t batch = x.extent(-2);
  const int64_t inputs = x.extent(-1);
  const int64_t units = arrays[0].extent(1);
  const int64_t width = checked_multiply(4, units);
  const Arrays state = {with_shape(arrays[1], "initial_y", {batch, units}, "[batch, units]"),
                        with_shape(arrays[0], "initial_c", {batch, units}, "[batch, units]")};
  const NDArray weights =
      with_shape(arrays[2], "weights", {checked_add(inputs, units), width}, "[inputs + units, 4 * units]");
  LstmStep step{.recurrent_weights = narrow(weights, 0, inputs, units),
                .candidate_is_second = true,
                .yields_gates = true,
                .forget_bias = forget_bias,
                .cell_clip = cell_clip};
  if (use_peepholes) {
    step.peepholes = {demanded(arrays[3], "input_peephole", {units}, "[units]"),
                      demanded(arrays[4], "forget_peephole", {units}, "[units]"),
                      demanded(arrays[5], "output_peephole", {units}, "[units]")};
  }
  const NDArray sums =
      projected(x, narrow(weights, 0, 0, inputs), with_shape(arrays[6], "bias", {width}, "[4 * units]"));
  const Arrays values = x.rank() == 3 ? unroll(sums, state, {}, step).sequences : step(sums, state);
  using enum LstmStep::Value;
  return {values[kInputGate], values[kCell],          values[kForgetGate], values[kOutputGate],
          values[kCandidate], values[kActivatedCell], values[kOutput]};
}

NDOPS_OP(lstmBlockCell)
    .doc(
        "One LSTM step on x [batch, inputs] that returns its gates, each [batch, units]. The four blocks of concat(x, "
        "initial_y) @ weights + bias give i (by sigmoid), z (by tanh), f (by sigmoid, after adding forget_bias) and o "
        "(by sigmoid). Then c = f * initial_c + i * z, within cell_clip if that is positive, h = tanh(c) and y = o * "
        "h. With use_peepholes, the peepholes times initial_c, initial_c and c are added before the sigmoids of i, f "
        "and o.")
    .with(as_block)
    .composite([](const NDArray& x, ArraySpan rest, bool use_peepholes, double forget_bias, double cell_clip) {
      check_rank(x, "x", 2, "[batch, inputs]");
      return block_lstm(x, rest, use_peepholes, forget_bias, cell_clip);
    })
    .sample("[3,1] [3,2] [3,2] [3,8]:-1..1 [2]:-1..1 [2]:-1..1 [2]:-1..1 [8] i=1 t=1,0.9");

NDOPS_OP(lstmBlock)
    .doc(
        "lstmBlockCell for each step of x. The data format orders time (T), batch (N) and features (S), in x and in "
        "all seven results. As in libnd4j, max_length has no effect: every step is computed.")
    .optional_input("max_length")
    .with(as_block)
    .choice_arg("data_format", {"TNS", "NST", "NTS"})
    .composite([](const NDArray& /*max_length*/, const NDArray& x, ArraySpan rest, bool use_peepholes,
                  double forget_bias, double cell_clip, std::size_t format) {
      check_rank(x, "x", 3, "of rank 3");
      const int64_t time_axis = std::array{0, 2, 1}.at(format);
      Arrays results = block_lstm(move_axis(x, time_axis, 0), rest, use_peepholes, forget_bias, cell_clip);
      for (NDArray& result : results) result = move_axis(result, 0, time_axis);
      return results;
    })
    .sample("int64[]=2 [2,2,2] [2,1] [2,1] [3,4]:-1..1 _ _ _ [4] i=0,1 t=1,0");

}  // namespace
}  // namespace ndops
