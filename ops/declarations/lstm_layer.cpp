// The general LSTM: any direction, activations and sequence lengths.

#include "ndops/ops/elementwise.h"
#include "ndops/ops/rearrange.h"
#include "ndops/ops/shapes.h"
#include "ops/built_in_ops.h"
#include "ops/lstm_sequence.h"
#include "ops/lstm_step.h"
#include "ops/primitives.h"

namespace ndops {
namespace {

enum class Format : std::uint8_t { kTNS, kNTS, kNST, kOnnx };
enum class Direction : std::uint8_t { kForward, kBackward, kSum, kConcat, kExtraAxis };

/// x and the two weights, which every call has.
constexpr std::size_t kRequiredArrays = 3;
constexpr std::size_t kActivations = 3;

/// libnd4j gives only the optional arrays that its flags announce; this leaves gaps for the others.
void spread_arrays(Arrays& arrays, std::span<const bool> is_given) {
  if (std::ranges::any_of(arrays, [](const NDArray& array) { return !array.defined(); })) return;
  const std::size_t announced = kRequiredArrays + std::ranges::count(is_given, true);
  require(arrays.size() == announced, "its flags announce ", announced, " arrays, but it got ", arrays.size());
  for (std::size_t k = 0; k < is_given.size(); ++k) {
    if (!is_given[k]) arrays.insert_at(kRequiredArrays + k, NDArray());
  }
}

/// libnd4j gives only the alphas and betas that the activations use, after the clip.
void spread_parameters(OpArgsHolder& call, std::size_t first_activation) {
  Floats& numbers = call.getTArgs();
  if (numbers.size() > 2 * kActivations) return;
  const Dims& integers = call.getIArgs();
  for (std::size_t k = 0; k < kActivations && first_activation + k < integers.size(); ++k) {
    const RecurrentFunction activation{static_cast<RecurrentFunction::Kind>(integers[first_activation + k])};
    for (std::size_t unused = activation.parameter_count(); unused < 2; ++unused) {
      if (const std::size_t at = 1 + (2 * k) + unused; at < numbers.size()) numbers.insert_at(at, 0);
    }
  }
}

void with_activations(OpBuilder& op) {
  const auto add_choice = [&](const char* name, int64_t fallback) {
    op.choice_arg(name,
                  {"tanh", "relu", "sigmoid", "affine", "leaky_relu", "thresholded_relu", "scaled_tanh", "hard_sigmoid",
                   "elu", "softsign", "softplus"},
                  fallback);
  };
  add_choice("gate_activation", 2);
  add_choice("cell_activation", 0);
  add_choice("output_activation", 0);
  op.float_arg("cell_clip", 0);
  for (const char* name : {"gate_alpha", "gate_beta", "cell_alpha", "cell_beta", "output_alpha", "output_beta"}) {
    op.float_arg(name).optional();
  }
}

LstmStep step_of(const Call& call, const NDArray& recurrent_weights, const NDArray& peephole_weights) {
  const auto activation = [&](std::string_view role) {
    const auto parameter = [&](std::string_view suffix) {
      const ArgValue& value = call.arg(text(role, suffix));
      return value.has_value() ? std::optional(value.as_float()) : std::nullopt;
    };
    return RecurrentFunction{static_cast<RecurrentFunction::Kind>(call.arg(text(role, "_activation")).as_int()),
                             parameter("_alpha"), parameter("_beta")};
  };
  const double clip = call.arg("cell_clip").as_float();
  require(clip >= 0, "cell_clip must be at least 0, not ", clip);
  return {.recurrent_weights = recurrent_weights,
          .peepholes = peephole_weights.defined() ? gate_blocks(peephole_weights, 3) : Arrays(),
          .cell_clip = clip,
          .gate = activation("gate"),
          .candidate = activation("cell"),
          .output = activation("output")};
}

/// The arrays of one direction, or of both along a first axis.
struct Parameters {
  /// `directions` is {} or {2}, and `batch` is {} for a single vector.
  Parameters checked(IntSpan directions, IntSpan batch, int64_t inputs, DataType dtype) const {
    const auto layout = [&](std::string_view axes) { return text(directions.empty() ? "[" : "[2, ", axes, "]"); };
    require(input_weights.rank() > 0, "'input_weights' must be ", layout("inputs, 4 * units"), ", but has rank 0");
    const int64_t units = input_weights.extent(-1) / 4;
    const auto fit = [&](const NDArray& array, std::string_view name, IntSpan shape, std::string_view axes) {
      return with_shape(array, name, join({directions, shape}), layout(axes));
    };
    const Dims state = join({directions, batch, {units}});
    const std::string state_layout = layout(batch.empty() ? "units" : "batch, units");
    return {fit(input_weights, "input_weights", {inputs, 4 * units}, "inputs, 4 * units"),
            fit(recurrent_weights, "recurrent_weights", {units, 4 * units}, "units, 4 * units"),
            fit(bias, "bias", {4 * units}, "4 * units"),
            initial_state(h, "initial_h", state, state_layout, dtype),
            initial_state(c, "initial_c", state, state_layout, dtype),
            fit(peephole_weights, "peephole_weights", {3 * units}, "3 * units")};
  }

  Parameters of_direction(std::size_t direction) const {
    const auto part = [&](const NDArray& both) { return both.defined() ? NDArray(unstack(both, 0)[direction]) : both; };
    return {part(input_weights), part(recurrent_weights), part(bias), part(h), part(c), part(peephole_weights)};
  }

  NDArray input_weights;
  NDArray recurrent_weights;
  NDArray bias;
  NDArray h;
  NDArray c;
  NDArray peephole_weights;
};

void adapt_cell(OpArgsHolder& call) {
  spread_parameters(call, 0);
  const OpArgsHolder::Bools& flags = call.getBArgs();
  if (flags.size() >= 2) spread_arrays(call.getInArrs(), std::array{flags[0], true, true, flags[1]});
}

/// libnd4j gives the gradient of h alone.
void adapt_cell_bp(OpArgsHolder& call) {
  const OpArgsHolder::Bools& flags = call.getBArgs();
  if (call.isForBP() || flags.size() < 2) return;
  const int inputs = 5 + (flags[0] ? 1 : 0) + (flags[1] ? 1 : 0);
  if (call.getNumInArrs() == inputs + 1) call.getInArrs().push_back(NDArray::scalar(0.0F));
}

NDOPS_OP(lstmLayerCell)
    .doc(
        "One LSTM step on x [batch, inputs] or [inputs]. The four blocks of x @ input_weights + initial_h @ "
        "recurrent_weights + bias are i, f, g and o. With the three activations, c = gate(f) * initial_c + gate(i) * "
        "cell(g), within cell_clip unless that is 0, and h = gate(o) * output(c). The three blocks of "
        "peephole_weights, times initial_c, initial_c and c, are added to i, f and o. Arrays that are left out are 0. "
        "The activations with parameters are affine (alpha * x + beta; by default 1 and 0), leaky_relu (slope alpha; "
        "0.01), thresholded_relu (x above alpha, else 0; 1), scaled_tanh (alpha * tanh(beta * x); 1 and 1) and elu "
        "(1). In libnd4j's positional form, b[0] and b[1] say whether the bias and the peepholes are given, and only "
        "the alphas and betas that are used follow the clip.")
    .input("x", kFloating)
    .input("input_weights", kFloating)
    .input("recurrent_weights", kFloating)
    .optional_input("bias", kFloating)
    .optional_input("initial_h", kFloating)
    .optional_input("initial_c", kFloating)
    .optional_input("peephole_weights", kFloating)
    .with(with_activations)
    .outputs({"h", "c"})
    .adapter(adapt_cell)
    .in_float32()
    .composite([](const Call& call, const NDArray& x, ArraySpan rest) {
      require(x.rank() == 1 || x.rank() == 2, "'x' must be [batch, inputs] or [inputs], but has shape ", x.shape());
      const Parameters own = Parameters{rest[0], rest[1], rest[2], rest[3], rest[4], rest[5]}.checked(
          {}, x.shape().first(x.rank() - 1), x.extent(-1), x.dtype());
      const LstmStep step = step_of(call, own.recurrent_weights, own.peephole_weights);
      return step(projected(x, own.input_weights, own.bias), {own.h, own.c});
    })
    .bp_aliases({"lstmLayerCellBp"})
    .bp_adapter(adapt_cell_bp)
    .sample("[3,2] [2,4]:-1..1 [1,4]:-1..1 [4] [3,1] [3,1] [3]:-1..1 i=7,6,9 t=0.9,1.5,0.5 b=1,1")
    .sample("[1] [1,8]:-1..1 [2,8]:-1..1 _ [2] [2] i=10,8,3")
    .sample("[3,2] [2,4]:-1..1 [1,4]:-1..1 i=4,5,1 t=0,0.25,0.125");

void adapt_layer(OpArgsHolder& call) {
  constexpr std::size_t kOptionalArrays = 5;
  spread_parameters(call, 2);
  OpArgsHolder::Bools& flags = call.getBArgs();
  if (flags.size() < kOptionalArrays) return;
  spread_arrays(call.getInArrs(), std::span(flags).first(kOptionalArrays));
  for (std::size_t k = 0; k < kOptionalArrays; ++k) flags.erase_at(0);
}

bool has_usual_form(const LstmStep& step) {
  using Kind = RecurrentFunction::Kind;
  return step.peepholes.empty() && step.cell_clip == 0 && step.gate.kind == Kind::kSigmoid &&
         step.candidate.kind == Kind::kTanh && step.output.kind == Kind::kTanh;
}

/// All of h, with time first, and the last h and c.
Arrays run_direction(const Call& call, const NDArray& x, const Parameters& own, const Timeline& timeline) {
  const NDArray sums = projected(only_where(timeline.active, x), own.input_weights, own.bias);
  const LstmStep step = step_of(call, own.recurrent_weights, own.peephole_weights);
  const Arrays state = {own.h, own.c};
  const auto is_like_sums = [&](const NDArray& array) { return array.dtype() == sums.dtype(); };
  const bool is_usual = has_usual_form(step) && sums.size() > 0 && is_like_sums(own.recurrent_weights) &&
                        std::ranges::all_of(state, is_like_sums);
  const Unrolled run =
      is_usual ? usual_lstm(sums, own.recurrent_weights, state, timeline) : unroll(sums, state, timeline, step);
  return {run.sequences[LstmStep::kOutput], run.state[LstmStep::kOutput], run.state[LstmStep::kCell]};
}

Arrays run_both_directions(const Call& call, const NDArray& x, const Parameters& both, const NDArray& active,
                           Direction direction) {
  const Arrays forward = run_direction(call, x, both.of_direction(0), {active, false});
  const Arrays backward = run_direction(call, x, both.of_direction(1), {active, true});
  Arrays results = {stack({forward[0], backward[0]}, 1), stack({forward[1], backward[1]}),
                    stack({forward[2], backward[2]})};
  if (direction == Direction::kSum) results[0] = forward[0] + backward[0];
  if (direction == Direction::kConcat) results[0] = concat({forward[0], backward[0]}, 2);
  return results;
}

Arrays layer_body(const Call& call, const NDArray& given, ArraySpan rest, Format format, Direction direction) {
  check_rank(given, "x", 3, "of rank 3");
  const int64_t time_axis = format == Format::kOnnx ? 0 : static_cast<int64_t>(format);
  const NDArray x = move_axis(given, time_axis, 0);
  const int64_t steps = x.extent(0);
  const int64_t batch = x.extent(1);
  const bool is_bidirectional = direction >= Direction::kSum;
  const Parameters parameters = Parameters{rest[0], rest[1], rest[2], rest[4], rest[5], rest[6]}.checked(
      is_bidirectional ? Dims{2} : Dims{}, {batch}, x.extent(2), x.dtype());
  const NDArray& lengths = rest[3];
  NDArray active = steps_within(lengths, steps, batch);
  if (active.defined() && direction == Direction::kBackward) active = active(Slice{.step = -1});

  Arrays all = is_bidirectional ? run_both_directions(call, x, parameters, active, direction)
                                : run_direction(call, x, parameters, {active, direction == Direction::kBackward});
  if (direction != Direction::kExtraAxis) all[0] = move_axis(all[0], 0, time_axis);
  const NDArray has_steps = lengths.defined() ? reshaped(lengths, {batch, 1}) >= 1 : NDArray();
  Arrays results;
  if (call.arg("return_sequence").as_bool()) results.push_back(all[0]);
  if (call.arg("return_last_h").as_bool()) results.push_back(only_where(has_steps, all[1]));
  if (call.arg("return_last_c").as_bool()) results.push_back(only_where(has_steps, all[2]));
  require(!results.empty(), "one of return_sequence, return_last_h and return_last_c must be set");
  return results;
}

NDOPS_OP(lstmLayer)
    .doc(
        "lstmLayerCell for each step of x. It returns, of h for all steps, the last h and the last c, those that are "
        "asked for. The data format orders time (T), batch (N) and features (S) in x and in the sequence; ONNX is TNS. "
        "For two directions, every weight and state has a first axis of 2, and the two sequences are added, joined "
        "along the features, or stacked as [time, 2, batch, units]. `lengths` [batch] says how many steps of each "
        "sample count: the first ones, but the last ones if the direction is backward alone. h is 0 at the others, "
        "and a sample without any step ends with h and c of 0. In libnd4j's positional form, five flags come first "
        "and say which of the optional arrays are given.")
    .input("x", kFloating)
    .input("input_weights", kFloating)
    .input("recurrent_weights", kFloating)
    .optional_input("bias", kFloating)
    .optional_input("lengths", kNumeric)
    .optional_input("initial_h", kFloating)
    .optional_input("initial_c", kFloating)
    .optional_input("peephole_weights", kFloating)
    .choice_arg("data_format", {"TNS", "NTS", "NST", "ONNX"})
    .choice_arg("direction",
                {"forward", "backward", "bidirectional_sum", "bidirectional_concat", "bidirectional_extra_axis"})
    .with(with_activations)
    .bool_arg("return_sequence", true)
    .bool_arg("return_last_h")
    .bool_arg("return_last_c")
    .many_outputs()
    .adapter(adapt_layer)
    .in_float32()
    .composite(&layer_body)
    .sample(
        "[2,2,2] [2,4]:-1..1 [1,4]:-1..1 [4] int32[2]=1,2 [2,1] [2,1] [3]:-1..1 i=1,1,2,0,0 t=0.9 b=1,1,1,1,1,1,1,1")
    .sample("[2,2,2] [2,2,4]:-1..1 [2,1,4]:-1..1 i=2,3")
    .sample("[2,2,2] [2,2,4]:-1..1 [2,1,4]:-1..1 _ int32[2]=0,2 i=3,4 b=1,0,1");

}  // namespace
}  // namespace ndops
