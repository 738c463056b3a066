#include "ops/lstm_step.h"

#include "ndops/ops/elementwise.h"
#include "ndops/ops/nn.h"

namespace ndops {
namespace {

NDArray clipped(const NDArray& x, double limit) { return limit > 0 ? clipbyvalue(x, -limit, limit) : x; }

}  // namespace

NDArray RecurrentFunction::operator()(const NDArray& x) const {
  switch (kind) {
    case Kind::kRelu:
      return relu(x);
    case Kind::kSigmoid:
      return sigmoid(x);
    case Kind::kAffine:
      return alpha.value_or(1) * x + beta.value_or(0);
    case Kind::kLeakyRelu:
      return lrelu(x, alpha.value_or(0.01));
    case Kind::kThresholdedRelu:
      return where(x <= alpha.value_or(1), 0, x);
    case Kind::kScaledTanh:
      return alpha.value_or(1) * tanh(beta.value_or(1) * x);
    case Kind::kHardSigmoid:
      return clipbyvalue(0.2 * x + 0.5, 0, 1);
    case Kind::kElu:
      return elu(x, alpha.value_or(1));
    case Kind::kSoftsign:
      return softsign(x);
    case Kind::kSoftplus:
      return softplus(x);
    case Kind::kTanh:
      break;
  }
  return tanh(x);
}

int RecurrentFunction::parameter_count() const {
  if (kind == Kind::kAffine || kind == Kind::kScaledTanh) return 2;
  return kind == Kind::kLeakyRelu || kind == Kind::kThresholdedRelu || kind == Kind::kElu ? 1 : 0;
}

Arrays LstmStep::operator()(const NDArray& input, const Arrays& state) const {
  const Arrays blocks = gate_blocks(input + matmul(state[kOutput], recurrent_weights), 4);
  const auto gate_of = [&](const NDArray& block, const NDArray& cell, std::size_t peephole) {
    return gate(peepholes.empty() ? block : block + cell * peepholes[peephole]);
  };
  const NDArray& forget_block = blocks[candidate_is_second ? 2 : 1];
  const NDArray input_gate = gate_of(blocks[0], state[kCell], 0);
  const NDArray forget_gate = gate_of(forget_bias != 0 ? forget_block + forget_bias : forget_block, state[kCell], 1);
  const NDArray proposed = candidate(blocks[candidate_is_second ? 1 : 2]);
  const NDArray cell = clipped(forget_gate * state[kCell] + input_gate * proposed, cell_clip);
  const NDArray output_gate = gate_of(blocks[3], cell, 2);
  const NDArray activated = output(cell);
  NDArray hidden = output_gate * activated;
  if (projection.defined()) hidden = clipped(matmul(hidden, projection), projection_clip);
  if (!yields_gates) return {hidden, cell};
  return {hidden, cell, input_gate, forget_gate, output_gate, proposed, activated};
}

}  // namespace ndops
