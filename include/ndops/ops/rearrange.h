#pragma once

#include "ndops/array/ndarray.h"

// Ops that pad, repeat, reorder and cut up arrays, and that build and read the diagonals of matrices.

namespace NDOPS_API ndops {

enum class PadMode : std::uint8_t {
  kConstant,   ///< 0 0 | a b c
  kReflect,    ///< c b | a b c
  kSymmetric,  ///< b a | a b c
};

/// `paddings` holds two counts for each axis: before and after. Only kConstant uses `value`.
NDArray pad(const NDArray& x, IntSpan paddings, PadMode mode = PadMode::kConstant, double value = 0);
/// The whole of x, repeats[k] times along axis k.
NDArray tile(const NDArray& x, IntSpan repeats);
/// Each element repeats[k] times along the axis; one number applies to all.
NDArray repeat(const NDArray& x, IntSpan repeats, int64_t axis);
/// No axes means none.
NDArray reverse(const NDArray& x, IntSpan axes);
/// Reverses the first lengths[b] steps of each sequence b.
NDArray reverse_sequence(const NDArray& x, const NDArray& lengths, int64_t sequence_axis, int64_t batch_axis);
/// Moves elements towards higher positions, and round the end. Without axes, x counts as one row-major sequence.
NDArray roll(const NDArray& x, IntSpan shifts, IntSpan axes = {});

/// Views of `count` equal parts, of parts of given sizes, and of each position without the axis.
Arrays split(const NDArray& x, int64_t count, int64_t axis = 0);
Arrays split_v(const NDArray& x, IntSpan sizes, int64_t axis = 0);
Arrays unstack(const NDArray& x, int64_t axis = 0);

// The rest work on the last two axes.

/// [batch_shape..., rows, columns], with ones on each diagonal.
NDArray eye(int64_t rows, int64_t columns, DataType dtype = kFloat32, IntSpan batch_shape = {});
/// Keeps `lower` diagonals below the main one and `upper` above it, and zeroes the rest. A negative count keeps all.
NDArray matrix_band_part(const NDArray& x, int64_t lower, int64_t upper);
/// Keeps the elements with column - row >= offset, and those with column - row <= offset.
NDArray triu(const NDArray& x, int64_t offset = 0);
NDArray tril(const NDArray& x, int64_t offset = 0);
/// [..., n] to diagonal matrices [..., n, n].
NDArray matrix_diag(const NDArray& diagonal);
/// [..., m, n] to the main diagonals [..., min(m, n)].
NDArray matrix_diag_part(const NDArray& x);
NDArray matrix_set_diag(const NDArray& x, const NDArray& diagonal);
NDArray trace(const NDArray& x);

}  // namespace ndops
