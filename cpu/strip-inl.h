// The innermost loops of the float32 product: a row of tiles, each summed in registers. Included once for each
// instruction set.

#if defined(NDOPS_CPU_STRIP_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef NDOPS_CPU_STRIP_INL_H
#undef NDOPS_CPU_STRIP_INL_H
#else
#define NDOPS_CPU_STRIP_INL_H
#endif

#include "cpu/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ndops::cpu::HWY_NAMESPACE {

using std::int64_t;

/// A few rows times some panels, over one block of terms.
struct Strip {
  const float* a;
  int64_t a_stride;
  int64_t depth;
  const float* b;
  int64_t panel_stride;
  int64_t b_stride;
  /// For every four terms a tile prefetches four lines, `ahead_gap` apart, and moves on by `ahead_step`. It starts
  /// `ahead` from its panel. All are in bytes.
  int64_t ahead;
  int64_t ahead_gap;
  int64_t ahead_step;
  float* c;
  int64_t c_stride;
  const float* bias;
  const float* residual;
  int64_t residual_stride;
  float low;
  float high;
  bool continues;
  bool clamps;
};

/// Hides where a value came from. Otherwise GCC works out every row's address ahead of the loops, and spills them all.
template <class T>
HWY_INLINE T opaque(T value) {
  asm volatile("" : "+r"(value));
  return value;
}

/// With so few registers to spare, GCC moves sums between them and spills some, unless it is told which form to use.
HWY_INLINE void add_product(TileVector& sum, TileVector a, TileVector b) {
#if HWY_TARGET == HWY_AVX2
  asm volatile("vfmadd231ps %2, %1, %0" : "+x"(sum.raw) : "x"(a.raw), "x"(b.raw));
#else
  sum = hn::MulAdd(a, b, sum);
#endif
}

/// Sums in registers, `kVectors` wide: half a panel, or whole ones.
template <int kRows, int kVectors>
class RegisterTile {
 public:
  HWY_INLINE RegisterTile() {
#pragma GCC unroll 24
    for (int n = 0; n < kRows * kVectors; ++n) sums_[n / kVectors][n % kVectors] = hn::Zero(TileTag());
  }

  HWY_INLINE void add_term(const float* const (&a)[kRows], int64_t k, const float* b, int64_t panel_stride) {
    const TileTag d;
    TileVector terms[kVectors];
#pragma GCC unroll 8
    for (int v = 0; v < kVectors; ++v) terms[v] = hn::LoadU(d, b + (v / 2 * panel_stride) + (v % 2 * kTileLanes));
#pragma GCC unroll 12
    for (int row = 0; row < kRows; ++row) {
      const TileVector factor = hn::Set(d, a[row][k]);
#pragma GCC unroll 8
      for (int v = 0; v < kVectors; ++v) add_product(sums_[row][v], factor, terms[v]);
    }
  }

  HWY_INLINE void add(const float* from, int64_t stride) {
#pragma GCC unroll 12
    for (int row = 0; row < kRows; ++row) {
      if (row > 0) from = opaque(from + stride);
#pragma GCC unroll 8
      for (int v = 0; v < kVectors; ++v) {
        sums_[row][v] = hn::Add(sums_[row][v], hn::LoadU(TileTag(), from + (v * kTileLanes)));
      }
    }
  }

  HWY_INLINE void clamp(TileVector low, TileVector high) {
#pragma GCC unroll 24
    for (int n = 0; n < kRows * kVectors; ++n) {
      sums_[n / kVectors][n % kVectors] = clamped(sums_[n / kVectors][n % kVectors], low, high);
    }
  }

  HWY_INLINE void store(float* to, int64_t stride) const {
#pragma GCC unroll 12
    for (int row = 0; row < kRows; ++row) {
      if (row > 0) to = opaque(to + stride);
#pragma GCC unroll 8
      for (int v = 0; v < kVectors; ++v) hn::StoreU(sums_[row][v], TileTag(), to + (v * kTileLanes));
    }
  }

 private:
  TileVector sums_[kRows][kVectors];
};

template <int kRows>
HWY_INLINE void prefetch_rows(const float* row, int64_t stride) {
  __builtin_prefetch(row);
#pragma GCC unroll 12
  for (int k = 1; k < kRows; ++k) __builtin_prefetch(row = opaque(row + stride));
}

/// With many rows, each tile has little to prefetch. The lean form takes only packed panels, prefetches one line in
/// place of four, and so has a tenth fewer instructions.
template <int kRows, int kVectors, bool kIsLean = false>
HWY_NOINLINE void multiply_strip(const Strip& strip, int64_t tiles) {
  constexpr int64_t kWidth = kVectors * kTileLanes;
  const float* a[kRows];
#pragma GCC unroll 12
  for (int row = 0; row < kRows; ++row) a[row] = opaque(strip.a + (row * strip.a_stride));
  for (int64_t column = 0; column < tiles * kWidth; column = opaque(column + kWidth)) {
    const int64_t panel_stride = strip.panel_stride;
    const int64_t b_stride = kIsLean ? kPanelWidth : strip.b_stride;
    const float* b = strip.b + (static_cast<std::uint64_t>(column) / kPanelWidth * panel_stride);
    // A number, since it may lie past the end of the array.
    std::uintptr_t ahead = reinterpret_cast<std::uintptr_t>(b) + strip.ahead;
    prefetch_rows<kRows>(strip.c + column + kWidth - 1, strip.c_stride);
    if (strip.residual != nullptr) prefetch_rows<kRows>(strip.residual + column + kWidth - 1, strip.residual_stride);

    RegisterTile<kRows, kVectors> tile;
    int64_t k = 0;
    for (const int64_t end = opaque(strip.depth - 3); k < end; k += 4, ahead += strip.ahead_step) {
      std::uintptr_t line = ahead;
#pragma GCC unroll 4
      for (int step = 0; step < 4; ++step, b = kIsLean ? b + b_stride : opaque(b + b_stride)) {
        tile.add_term(a, k + step, b, panel_stride);
        // A wide tile reads enough streams by itself.
        if (kVectors > 2 || (kIsLean && step > 0)) continue;
        if (step > 0) line = opaque(line + strip.ahead_gap);
        __builtin_prefetch(reinterpret_cast<const void*>(line), 0, 2);
      }
    }
#pragma GCC unroll 1
    for (; k < strip.depth; ++k, b += b_stride) tile.add_term(a, k, b, panel_stride);

    if (strip.continues) tile.add(strip.c + column, strip.c_stride);
    if (strip.bias != nullptr) tile.add(strip.bias + column, 0);
    if (strip.residual != nullptr) tile.add(strip.residual + column, strip.residual_stride);
    if (strip.clamps) tile.clamp(hn::Set(TileTag(), strip.low), hn::Set(TileTag(), strip.high));
    tile.store(strip.c + column, strip.c_stride);
  }
}

}  // namespace ndops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
