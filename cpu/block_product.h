#pragma once

#include "cpu/epilogue.h"
#include "cpu/panels.h"

// The register-tiled float32 product, on the calling thread. Each element is summed in blocks of terms that depend on
// the depth alone, so its bits don't depend on how a caller cuts up the rows and columns.

namespace ndops::cpu {

/// A multiple of a tile's height on every instruction set. Any number of rows from 4 up is nearly as good.
inline constexpr int64_t kRowStep = 12;

/// The terms in each block of a sum of that many.
int64_t block_depth(int64_t depth);

/// c = finish(a * b), or finish(c + a * b). c gives the numbers of rows and columns, and its rows are contiguous. a may
/// have any strides. It blocks for the caches and prefetches b, so the larger the block the better.
void multiply_block(const blas::Matrix<const float>& a, const Panels& b, const blas::Matrix<float>& c,
                    const Finish& finish = {}, bool accumulates = false);

}  // namespace ndops::cpu
