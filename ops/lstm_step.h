#pragma once

#include "ops/recurrence.h"

// The one LSTM step of which all the LSTM ops are forms.

namespace ndops {

/// A function and its parameters, numbered as lstmLayer's choices are.
struct RecurrentFunction {
  enum class Kind : std::uint8_t {
    kTanh,
    kRelu,
    kSigmoid,
    kAffine,
    kLeakyRelu,
    kThresholdedRelu,
    kScaledTanh,
    kHardSigmoid,
    kElu,
    kSoftsign,
    kSoftplus,
  };

  NDArray operator()(const NDArray& x) const;
  /// How many of alpha and beta it uses.
  int parameter_count() const;

  Kind kind = Kind::kTanh;
  std::optional<double> alpha = std::nullopt;
  std::optional<double> beta = std::nullopt;
};

/// A RecurrentStep whose input is x @ input_weights + bias, and whose state is the output and the cell state.
struct LstmStep {
  /// What it yields, in order.
  enum Value : std::uint8_t { kOutput, kCell, kInputGate, kForgetGate, kOutputGate, kCandidate, kActivatedCell };

  Arrays operator()(const NDArray& input, const Arrays& state) const;

  NDArray recurrent_weights;
  /// For the input, forget and output gates, or none.
  Arrays peepholes = {};
  NDArray projection = {};
  /// Whether the blocks are input, candidate, forget, output, rather than input, forget, candidate, output.
  bool candidate_is_second = false;
  /// Whether to yield more than the state.
  bool yields_gates = false;
  double forget_bias = 0;
  /// Limits of the absolute values, if they are positive.
  double cell_clip = 0;
  double projection_clip = 0;
  RecurrentFunction gate = {RecurrentFunction::Kind::kSigmoid};
  RecurrentFunction candidate = {};
  RecurrentFunction output = {};
};

}  // namespace ndops
