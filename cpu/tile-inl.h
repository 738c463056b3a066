// The shape of the float32 product's register tile, and what its users share. Included once for each instruction set.

#if defined(NDOPS_CPU_TILE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef NDOPS_CPU_TILE_INL_H
#undef NDOPS_CPU_TILE_INL_H
#else
#define NDOPS_CPU_TILE_INL_H
#endif

#include <hwy/highway.h>

#include <cstdint>

#if (HWY_DISABLED_TARGETS & HWY_SSSE3) != 0
#error "All users of the tile must agree on its width: add this file to their list in cmake/library.cmake."
#endif

HWY_BEFORE_NAMESPACE();
namespace ndops::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

// Capped, so that a tile is an array of ordinary vectors.
using TileTag = hn::CappedTag<float, HWY_ARCH_X86 ? 16 : 4>;
using TileVector = hn::Vec<TileTag>;
inline constexpr std::int64_t kTileLanes = hn::MaxLanes(TileTag());
inline constexpr std::int64_t kPanelWidth = 2 * kTileLanes;
/// Two accumulators each, which leaves 4 of 16 or 8 of 32 registers for the operands.
inline constexpr int kTileRows = HWY_TARGET == HWY_AVX3 ? 12 : 6;

/// Keeps NaN.
template <class V>
HWY_INLINE V clamped(V x, V low, V high) {
#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3
  return hn::Min(high, hn::Max(low, x));  // These give their second operand if either is NaN.
#else
  const V raised = hn::IfThenElse(hn::Lt(x, low), low, x);
  return hn::IfThenElse(hn::Gt(raised, high), high, raised);
#endif
}

}  // namespace ndops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
