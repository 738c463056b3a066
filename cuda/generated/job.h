#pragma once

#include <cstdint>

#include "cuda/kernels/queue.h"

// What the host and a generated kernel agree on. The kernel's one parameter is the operands' addresses, a Work, and for
// each axis a Divisor and the operands' strides. Its counts and strides are all of 32 bits, or all of 64.

namespace ndops::cuda::generated {

/// How an operand lies along the axis of which a thread takes several elements, its lanes, at a time.
enum class Access : std::uint8_t {
  kVector,    ///< Contiguous and aligned.
  kNumber,    ///< One element for the whole call.
  kRepeated,  ///< One element for all lanes.
  kStrided,
};

/// With it, n / value is (n + the high half of n * multiplier) >> shift, for any n whose top bit is clear.
template <class Count>
struct Divisor {
  Count value;
  Count multiplier;
  Count shift;
};

/// An item is one position of the walked axes, with all its lanes. A map has one walk, which the whole grid shares. A
/// reduction has one for each position of the kept axes, cut into parts; a group of threads shares each part.
template <class Count>
struct Work {
  Count items;
  Count step;  ///< The threads that share a walk.
  Count tail;  ///< Elements after the last item of a walk along one axis.

  Divisor<Count> walks;
  Count parts;
  Count group_shift;  ///< The logarithm of a group's size.
  double mean_of;     ///< 1, except for a mean.
  void* partial;      ///< If there are several parts, their totals: [output][part].
};

}  // namespace ndops::cuda::generated
