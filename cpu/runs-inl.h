// Copying runs of bytes, without the cost of a call for each. Included once for each instruction set.

#if defined(NDOPS_CPU_RUNS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef NDOPS_CPU_RUNS_INL_H
#undef NDOPS_CPU_RUNS_INL_H
#else
#define NDOPS_CPU_RUNS_INL_H
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <cstdint>
#include <cstring>

HWY_BEFORE_NAMESPACE();
namespace ndops::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

inline constexpr std::size_t kCacheLine = 64;

/// For fewer than 2 * kPiece bytes: two pieces that may overlap.
template <std::size_t kPiece>
HWY_INLINE void copy_short_run(std::uint8_t* to, const std::uint8_t* from, std::size_t bytes) {
  if (bytes >= kPiece) {
    std::memcpy(to, from, kPiece);
    std::memcpy(to + bytes - kPiece, from + bytes - kPiece, kPiece);
  } else if constexpr (kPiece > 1) {
    copy_short_run<kPiece / 2>(to, from, bytes);
  }
}

HWY_INLINE void copy_run(void* destination, const void* source, std::size_t bytes) {
  auto* const to = static_cast<std::uint8_t*>(destination);
  const auto* const from = static_cast<const std::uint8_t*>(source);
  const hn::CappedTag<std::uint8_t, 32> d;
  const std::size_t lanes = hn::Lanes(d);
  if (bytes < 32) return copy_short_run<16>(to, from, bytes);
  if (lanes < 32) {
    std::memcpy(to, from, bytes);
    return;
  }
  hn::StoreU(hn::LoadU(d, from), d, to);
#pragma GCC unroll 2
  for (std::size_t k = lanes - (reinterpret_cast<std::uintptr_t>(to) % lanes); k < bytes - lanes; k += lanes) {
    hn::Store(hn::LoadU(d, from + k), d, to + k);
  }
  hn::StoreU(hn::LoadU(d, from + bytes - lanes), d, to + bytes - lanes);
}

/// The loop of `stream_bytes`.
HWY_INLINE void stream_run(void* destination, const void* source, std::size_t bytes) {
  auto* const to = static_cast<std::uint8_t*>(destination);
  const auto* const from = static_cast<const std::uint8_t*>(source);
  const hn::ScalableTag<std::uint8_t> d;
  const std::size_t head =
      hn::Lanes(d) < 16 ? bytes : std::min(bytes, -reinterpret_cast<std::uintptr_t>(to) % kCacheLine);
  const std::size_t end = head + ((bytes - head) / kCacheLine * kCacheLine);
  if (head > 0) copy_run(to, from, head);
  for (std::size_t k = head; k < end; k += hn::Lanes(d)) hn::Stream(hn::LoadU(d, from + k), d, to + k);
  if (end < bytes) copy_run(to + end, from + end, bytes - end);
}

}  // namespace ndops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
