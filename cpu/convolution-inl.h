// What the float32 convolution kernels share. Included once for each instruction set.

#if defined(NDOPS_CPU_CONVOLUTION_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef NDOPS_CPU_CONVOLUTION_INL_H
#undef NDOPS_CPU_CONVOLUTION_INL_H
#else
#define NDOPS_CPU_CONVOLUTION_INL_H
#endif

#include <hwy/highway.h>

#include "cpu/convolution.h"
#include "cpu/tile-inl.h"
#include "ops/strided.h"

/// For a lambda whose vectors must stay in registers.
#undef NDOPS_INLINED
#define NDOPS_INLINED HWY_ATTR __attribute__((always_inline))

HWY_BEFORE_NAMESPACE();
namespace ndops::cpu::HWY_NAMESPACE {

using Tag = TileTag;
using Vector = TileVector;
inline constexpr int64_t kLanes = kTileLanes;
inline constexpr int64_t kFloatsInALine = 16;

template <int kCount, class Visit>
HWY_INLINE void unrolled(const Visit& visit) {
#pragma GCC unroll 36
  for (int k = 0; k < kCount; ++k) visit(k);
}

/// An epilogue's clamp, which the kernels apply in registers.
struct Bounds {
  Bounds() = default;
  explicit Bounds(const Epilogue& epilogue) : are_set(epilogue.activation == Activation::kClamp) {
    if (!are_set) return;
    low = static_cast<float>(epilogue.low);
    high = static_cast<float>(epilogue.high);
  }

  bool are_set = false;
  float low = -std::numeric_limits<float>::infinity();
  float high = std::numeric_limits<float>::infinity();
};

struct Clamp {
  explicit Clamp(const Bounds& bounds) : low(hn::Set(Tag(), bounds.low)), high(hn::Set(Tag(), bounds.high)) {}

  HWY_INLINE Vector operator()(Vector x) const { return clamped(x, low, high); }

  Vector low;
  Vector high;
};

inline bool is_beyond_clamping(const Finish& finish) {
  return finish.epilogue.activation != Activation::kNone && finish.epilogue.activation != Activation::kClamp;
}

/// What is left of an epilogue after its bias, residual and Clamp.
inline void activate_unless_clamped(const blas::Matrix<float>& y, const Finish& finish) {
  if (is_beyond_clamping(finish)) finish_block(y, {finish.epilogue});
}

/// The fewest pieces of at most `most`, of nearly equal sizes.
struct Cuts {
  Cuts(int64_t total, int64_t most) : count(ceil_div(total, most)), least(total / count), larger(total % count) {}
  int64_t size(int64_t piece) const { return least + (piece < larger ? 1 : 0); }
  int64_t start(int64_t piece) const { return (piece * least) + std::min(piece, larger); }

  int64_t count;
  int64_t least;
  int64_t larger;
};

/// Calls `visit(row, first column, end column)` for a range of a table's cells, in row-major order.
template <class Visit>
void for_each_row_part(int64_t begin, int64_t end, int64_t columns, const Visit& visit) {
  for (int64_t row = begin / columns; row * columns < end; ++row) {
    visit(row, std::max<int64_t>(begin - (row * columns), 0), std::min(end - (row * columns), columns));
  }
}

}  // namespace ndops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
