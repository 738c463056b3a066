#pragma once

#include "cpu/block_product.h"
#include "cpu/product_parts.h"
#include "ndops/ops/kernel.h"

// Float32 products that use the thread team, if it is free and they are large enough. Their bits don't depend on the
// thread count. The operands may have any strides, but the rows of c are contiguous.

namespace ndops::cpu {

/// A right operand, laid out once in the order that the kernel reads it. BLAS does that anew in every call.
class PackedMatrix {
 public:
  explicit PackedMatrix(const blas::Matrix<const float>& matrix);

  /// c = finish(a * this).
  void multiply(const blas::Matrix<const float>& a, const blas::Matrix<float>& c, const Finish& finish = {}) const;

 private:
  Scratch memory_;
  Panels panels_;
};

/// c = finish(a * b), or finish(c + a * b), for a right operand that is used once.
void multiply(const blas::Matrix<const float>& a, const blas::Matrix<const float>& b, const blas::Matrix<float>& c,
              const Finish& finish = {}, bool accumulates = false);

}  // namespace ndops::cpu
