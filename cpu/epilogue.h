#pragma once

#include "blas/blas.h"
#include "ops/fused_ops.h"

namespace ndops::cpu {

/// An epilogue with its operands, for one block of a float32 result: activation(c + bias + residual).
struct Finish {
  Epilogue epilogue = {};
  const float* bias = nullptr;      ///< One for each column, or null.
  const float* residual = nullptr;  ///< In contiguous rows that don't overlap the result, or null.
  int64_t residual_stride = 0;

  /// For the part of the block that starts there.
  Finish at(int64_t row, int64_t column) const {
    return {epilogue, bias != nullptr ? bias + column : nullptr,
            residual != nullptr ? residual + (row * residual_stride) + column : nullptr, residual_stride};
  }
  bool is_empty() const { return bias == nullptr && residual == nullptr && epilogue.activation == Activation::kNone; }
};

/// In place, on the calling thread. The rows of c are contiguous, and should be in the cache.
void finish_block(const blas::Matrix<float>& c, const Finish& finish);

}  // namespace ndops::cpu
