#pragma once

#include "ops/recurrence.h"

// The usual LSTM (sigmoid gates, tanh, nothing else) over a whole sequence, as two inner ops that a back end may give
// fused kernels. T is time, N the batch and H the units, none of them 0, and all floating arrays have one type. Both
// have one argument, `backwards`. A step that isn't active keeps the state, and its gates are 0.

namespace ndops {

/// `lstm.sequence`
struct LstmSequence {
  enum Input : std::uint8_t {
    kSums,      ///< [T,N,4H]: x @ input_weights + bias, in the blocks i, f, g, o.
    kWeights,   ///< [H,4H]
    kInitialH,  ///< [N,H]
    kInitialC,  ///< [N,H]
    kActive,    ///< [T,N,1] bools, or absent.
  };
  enum Output : std::uint8_t {
    kH,      ///< [T,N,H]: the state after each step.
    kC,      ///< [T,N,H]
    kGates,  ///< [T,4,N,H]: i, f, g and o after their activations.
  };
};

/// `lstm.sequence_backward`. Of the three incoming gradients, those that are 0 are absent.
struct LstmSequenceBackward {
  enum Input : std::uint8_t { kWeights, kInitialC, kActive, kC, kGates, kOfH, kOfC, kOfGates };
  enum Output : std::uint8_t { kOfSums, kOfInitialH, kOfInitialC };
};

/// What `unroll` gives with an LstmStep that has only recurrent weights, but for the sequence of cell states.
Unrolled usual_lstm(const NDArray& sums, const NDArray& weights, const Arrays& state, const Timeline& timeline);

}  // namespace ndops
