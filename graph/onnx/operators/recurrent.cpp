#include "graph/onnx/operator.h"
#include "ndops/ops/elementwise.h"
#include "ndops/ops/nn.h"
#include "ndops/ops/registry.h"
#include "ndops/ops/shapes.h"
#include "ops/lstm_step.h"
#include "ops/selection.h"

namespace ndops::onnx {
namespace {

using Kind = RecurrentFunction::Kind;

/// In the order of RecurrentFunction::Kind.
constexpr std::array<std::string_view, 11> kActivationNames = {
    "tanh",       "relu",        "sigmoid", "affine",   "leakyrelu", "thresholdedrelu",
    "scaledtanh", "hardsigmoid", "elu",     "softsign", "softplus"};

Kind activation_kind(const std::string& name) {
  const auto* const known = std::ranges::find_if(kActivationNames, [&](std::string_view lower) {
    return std::ranges::equal(lower, name, [](char a, char b) { return a == b || a == b - 'A' + 'a'; });
  });
  require(known != kActivationNames.end(), "there is no activation '", name, "'");
  return static_cast<Kind>(known - kActivationNames.begin());
}

/// Those of each direction in turn. Each takes the next alpha and beta only if it uses them.
std::vector<RecurrentFunction> activations_of(const Node& node, std::initializer_list<Kind> usual,
                                              std::size_t directions) {
  const std::vector<std::string> names = node.strings("activations");
  require(names.empty() || names.size() == usual.size() * directions || names.size() == usual.size() * 2, "needs ",
          usual.size() * directions, " activations, not ", names.size());
  const std::array parameters = {node.reals("activation_alpha"), node.reals("activation_beta")};
  std::array<std::size_t, 2> taken = {0, 0};
  std::vector<RecurrentFunction> activations;
  for (std::size_t k = 0; k < usual.size() * directions; ++k) {
    RecurrentFunction activation{names.empty() ? usual.begin()[k % usual.size()] : activation_kind(names[k])};
    const int count = activation.kind == Kind::kHardSigmoid ? 2 : activation.parameter_count();
    if (count > 0 && taken[0] < parameters[0].size()) activation.alpha = parameters[0][taken[0]++];
    if (count > 1 && taken[1] < parameters[1].size()) activation.beta = parameters[1][taken[1]++];
    activations.push_back(activation);
  }
  return activations;
}

NDArray apply(const RecurrentFunction& activation, const NDArray& x) {
  if (activation.kind != Kind::kHardSigmoid) return activation(x);
  return clipbyvalue((activation.alpha.value_or(0.2) * x) + activation.beta.value_or(0.5), 0, 1);
}

/// One direction of a node, with time first and in float32 or wider.
struct Pass {
  /// Activation `k` of a gate's clipped input.
  NDArray gate(std::size_t k, const NDArray& sum) const {
    return apply(activations[k], clip ? clipbyvalue(sum, -*clip, *clip) : sum);
  }
  NDArray summed_bias() const { return input_bias.defined() ? input_bias + recurrent_bias : NDArray(); }

  /// The first state at all times, and then each last state.
  Arrays run(const NDArray& bias, const RecurrentStep& step) const {
    const Timeline timeline{steps_within(lengths, x.extent(0), x.extent(1)), backwards};
    const NDArray inputs = projected(only_where(timeline.active, x), input_weights.transpose(), bias);
    const Unrolled unrolled = unroll(inputs, state, timeline, step);
    const NDArray has_steps = lengths.defined() ? expand_dims(lengths > 0, 1) : NDArray();
    Arrays results = {unrolled.sequences[0]};
    for (const NDArray& last : unrolled.state) results.push_back(only_where(has_steps, last));
    return results;
  }

  NDArray x;
  NDArray lengths;
  /// [gates * units, inputs] and [gates * units, units].
  NDArray input_weights;
  NDArray recurrent_weights;
  NDArray input_bias = {};
  NDArray recurrent_bias = {};
  NDArray peepholes = {};
  Arrays state = {};
  std::span<const RecurrentFunction> activations = {};
  std::optional<double> clip = std::nullopt;
  bool backwards = false;
};

Arrays rnn_pass(const Node& /*node*/, const Pass& pass) {
  const NDArray weights = pass.recurrent_weights.transpose();
  return pass.run(pass.summed_bias(), [&](const NDArray& input, const Arrays& state) {
    return Arrays{pass.gate(0, input + matmul(state[0], weights))};
  });
}

/// The blocks are the update gate, the reset gate and the candidate.
Arrays gru_pass(const Node& node, const Pass& pass) {
  const int64_t units = pass.recurrent_weights.extent(1);
  const NDArray weights = pass.recurrent_weights.transpose();
  const auto updated = [&](const NDArray& update_sum, const NDArray& candidate_sum, const NDArray& h) {
    const NDArray update = pass.gate(0, update_sum);
    return Arrays{((1 - update) * pass.gate(1, candidate_sum)) + (update * h)};
  };
  if (node.flag("linear_before_reset")) {
    return pass.run(pass.input_bias, [&](const NDArray& input, const Arrays& state) {
      const Arrays fed = gate_blocks(input, 3);
      const Arrays held = gate_blocks(projected(state[0], weights, pass.recurrent_bias), 3);
      return updated(fed[0] + held[0], fed[2] + (pass.gate(0, fed[1] + held[1]) * held[2]), state[0]);
    });
  }
  const NDArray gate_weights = narrow(weights, 1, 0, 2 * units);
  const NDArray candidate_weights = narrow(weights, 1, 2 * units, units);
  return pass.run(pass.summed_bias(), [&](const NDArray& input, const Arrays& state) {
    const Arrays fed = gate_blocks(input, 3);
    const Arrays held = gate_blocks(matmul(state[0], gate_weights), 2);
    const NDArray reset = pass.gate(0, fed[1] + held[1]);
    return updated(fed[0] + held[0], fed[2] + matmul(reset * state[0], candidate_weights), state[0]);
  });
}

/// The equal blocks of the first axis in another order, with that axis last. An undefined array passes.
NDArray reordered_blocks(const NDArray& x, const std::vector<int64_t>& order) {
  if (!x.defined()) return x;
  const int64_t count = std::ssize(order);
  const NDArray blocks = reshaped(x, join({{count, x.extent(0) / count}, x.shape().subspan(1)}));
  return reshaped(take(blocks, NDArray::vector(order), 0), x.shape()).transpose();
}

Arrays usual_lstm_pass(const Pass& pass) {
  const std::vector<int64_t> order = {0, 2, 3, 1};
  return call_op(
      "lstmLayer",
      {pass.x, reordered_blocks(pass.input_weights, order), reordered_blocks(pass.recurrent_weights, order),
       reordered_blocks(pass.summed_bias(), order), pass.lengths, pass.state[0], pass.state[1],
       reordered_blocks(pass.peepholes, {0, 2, 1})},
      {{"direction", pass.backwards ? "backward" : "forward"}, {"return_last_h", true}, {"return_last_c", true}});
}

/// The blocks are the input, output and forget gates and the candidate.
Arrays lstm_pass(const Node& node, const Pass& pass) {
  const bool couples_gates = node.flag("input_forget");
  const bool has_usual_activations = std::ranges::equal(
      pass.activations, std::array{Kind::kSigmoid, Kind::kTanh, Kind::kTanh}, {}, &RecurrentFunction::kind);
  // Going backwards, lstmLayer's lengths count the last steps, and ONNX's still the first.
  if (has_usual_activations && !pass.clip && !couples_gates && !(pass.backwards && pass.lengths.defined())) {
    return usual_lstm_pass(pass);
  }
  const NDArray weights = pass.recurrent_weights.transpose();
  const Arrays peepholes = pass.peepholes.defined() ? gate_blocks(pass.peepholes, 3) : Arrays();
  return pass.run(pass.summed_bias(), [&](const NDArray& input, const Arrays& state) {
    const Arrays sums = gate_blocks(input + matmul(state[0], weights), 4);
    const auto gate = [&](std::size_t k, const NDArray& cell) {
      return pass.gate(0, peepholes.empty() ? sums[k] : sums[k] + (cell * peepholes[k]));
    };
    const NDArray input_gate = gate(0, state[1]);
    const NDArray forget_gate = couples_gates ? 1 - input_gate : gate(2, state[1]);
    const NDArray cell = (forget_gate * state[1]) + (input_gate * pass.gate(1, sums[3]));
    return Arrays{gate(1, cell) * apply(pass.activations[2], cell), cell};
  });
}

NDArray checked_lengths(const Node& node, int64_t steps, int64_t batch) {
  if (!node.has_input(4)) return {};
  const NDArray lengths = with_shape(node[4], "sequence_lens", {batch}, "[batch]").as_type(kInt64);
  return checked_elements(lengths, lengths >= 0 && lengths <= steps, text("sequence_lens must be from 0 to ", steps));
}

Arrays recurrent_layer(const Node& node, int64_t gates, std::size_t states, std::initializer_list<Kind> usual,
                       Arrays (*run)(const Node&, const Pass&)) {
  check_rank(node[0], "X", 3, "a batch of sequences of vectors");
  check_rank(node[2], "R", 3, "[directions, gates * units, units]");
  const DataType dtype = promote(node[0].dtype(), kFloat32);
  const int batch_axis = node.flag("layout") ? 0 : 1;
  const NDArray x = move_axis(node[0], batch_axis, 1).as_type(dtype);
  const int64_t batch = x.extent(1);
  const std::string direction = node.string("direction", "forward");
  const int64_t directions = direction == "bidirectional" ? 2 : 1;
  const int64_t units = node.integer("hidden_size", node[2].extent(2));
  const int64_t rows = checked_multiply(gates, units);
  const NDArray lengths = checked_lengths(node, x.extent(0), batch);
  const std::vector<RecurrentFunction> activations = activations_of(node, usual, directions);

  std::vector<Arrays> outputs(1 + states);
  for (int64_t d = 0; d < directions; ++d) {
    const auto own = [&](std::size_t position, std::string_view name, IntSpan shape, std::string_view axes) {
      return with_shape(node[position], name, join({{directions}, shape}), text("[directions, ", axes, "]"))[d].as_type(
          dtype);
    };
    Pass pass{.x = x,
              .lengths = lengths,
              .input_weights = own(1, "W", {rows, x.extent(2)}, "gates * units, inputs"),
              .recurrent_weights = own(2, "R", {rows, units}, "gates * units, units"),
              .activations = std::span(activations).subspan(d * usual.size(), usual.size()),
              .backwards = d == 1 || direction == "reverse"};
    if (node.has_input(3)) {
      const NDArray biases = own(3, "B", {checked_multiply(2, rows)}, "2 * gates * units");
      pass.input_bias = narrow(biases, 0, 0, rows);
      pass.recurrent_bias = narrow(biases, 0, rows, rows);
    }
    for (std::size_t k = 0; k < states; ++k) {
      const NDArray both =
          initial_state(node.optional(5 + k), k == 0 ? "initial_h" : "initial_c",
                        batch_axis == 0 ? Dims{batch, directions, units} : Dims{directions, batch, units},
                        batch_axis == 0 ? "[batch, directions, units]" : "[directions, batch, units]", dtype);
      pass.state.push_back(move_axis(both, batch_axis, 1)[d].as_type(dtype));
    }
    if (node.has_input(7)) pass.peepholes = own(7, "P", {3 * units}, "3 * units");
    if (node.has("clip")) pass.clip = node.real("clip");
    require(pass.clip.value_or(1) > 0, "clip must be positive, not ", pass.clip.value_or(1));
    const Arrays results = run(node, pass);
    for (std::size_t k = 0; k < outputs.size(); ++k) outputs[k].push_back(results[k].as_type(node[0].dtype()));
  }

  // Each result has the directions just before the batch, which the other layout moves to the front.
  Arrays results;
  for (const Arrays& parts : outputs) {
    const NDArray joined = directions == 1 ? expand_dims(parts[0], -3) : stack(parts, -3);
    results.push_back(batch_axis == 0 ? move_axis(joined, -2, 0) : joined);
  }
  return results;
}

std::string with_recurrent_attributes(std::string_view others) {
  return text("activation_alpha:F activation_beta:F activations:S clip:f direction:s=forward|reverse|bidirectional ",
              "hidden_size:i layout:i ", others);
}

const bool kDeclared = declare({
    {"RNN", 7, with_recurrent_attributes("").c_str(),
     [](const Node& node) { return recurrent_layer(node, 1, 1, {Kind::kTanh}, rnn_pass); }},
    {"GRU", 7, with_recurrent_attributes("linear_before_reset:i").c_str(),
     [](const Node& node) { return recurrent_layer(node, 3, 1, {Kind::kSigmoid, Kind::kTanh}, gru_pass); }},
    {"LSTM", 7, with_recurrent_attributes("input_forget:i").c_str(),
     [](const Node& node) {
       return recurrent_layer(node, 4, 2, {Kind::kSigmoid, Kind::kTanh, Kind::kTanh}, lstm_pass);
     }},
});

}  // namespace
}  // namespace ndops::onnx
