// A row is dealt into groups, and the best of each is found. The k-th best of those is a bar that at least k elements
// of the row reach, and usually few more.

#include "cpu/shortlist.h"

#include <bit>
#include <limits>

#include "cpu/isa.h"
#include "ops/compute_type.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/shortlist.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "cpu/vector_rows-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ndops::cpu::HWY_NAMESPACE {
namespace {

using std::int64_t;

constexpr int64_t kBlock = 32;
constexpr int64_t kMostGroups = 256;

int64_t groups_for(int64_t count) { return ((2 * count) + kBlock - 1) / kBlock * kBlock; }

template <bool kDescending, class T>
struct Race {
  using D = hn::CappedTag<T, 8>;
  using V = hn::Vec<D>;
  using Limits = std::numeric_limits<T>;
  static constexpr int64_t kLanes = hn::MaxLanes(D());
  static constexpr int64_t kParts = kBlock / kLanes;
  static constexpr T kLowest = Limits::has_infinity ? -Limits::infinity() : Limits::lowest();
  static constexpr T kHighest = Limits::has_infinity ? Limits::infinity() : Limits::max();

  static HWY_INLINE auto beats(V a, V b) { return kDescending ? hn::Gt(a, b) : hn::Lt(a, b); }

  /// NaN is passed over, which can only lower the bar.
  static void find_bests(const T* row, int64_t length, int64_t groups, T* bests) {
    const D d;
    for (int64_t first = 0; first < groups; first += kBlock) {
      V held[kParts];
#pragma GCC unroll 32
      for (V& best : held) best = hn::Set(d, kDescending ? kLowest : kHighest);
      for (int64_t k = first; k + kBlock <= length; k += groups) {
#pragma GCC unroll 32
        for (int64_t part = 0; part < kParts; ++part) {
          const V value = hn::LoadU(d, row + k + (part * kLanes));
          held[part] = hn::IfThenElse(beats(value, held[part]), value, held[part]);
        }
      }
#pragma GCC unroll 32
      for (int64_t part = 0; part < kParts; ++part) hn::Store(held[part], d, bests + first + (part * kLanes));
    }
  }

  /// The worst of those that fewer than `count` others beat.
  static V find_bar(const T* bests, int64_t groups, int64_t count) {
    const D d;
    const hn::RebindToSigned<D> whole;
    V bar = hn::Set(d, kDescending ? kHighest : kLowest);
    for (int64_t first = 0; first < groups; first += kLanes) {
      const V own = hn::Load(d, bests + first);
      auto spare = hn::Set(whole, static_cast<hn::TFromD<decltype(whole)>>(count));
#pragma GCC unroll 4
      for (int64_t other = 0; other < groups; ++other) {
        spare = hn::Add(spare, hn::BitCast(whole, hn::VecFromMask(d, beats(hn::Set(d, bests[other]), own))));
      }
      bar = hn::IfThenElse(hn::And(hn::RebindMask(d, hn::Gt(spare, hn::Zero(whole))), beats(bar, own)), own, bar);
    }
    return kDescending ? hn::MinOfLanes(d, bar) : hn::MaxOfLanes(d, bar);
  }

  /// A bit for each element of a block that the bar doesn't beat, as it never beats NaN.
  static HWY_INLINE std::uint32_t reaching(const T* block, V bar) {
    std::uint32_t beaten = 0;
#pragma GCC unroll 32
    for (int64_t part = 0; part < kParts; ++part) {
      std::uint8_t bits[8];
      hn::StoreMaskBits(D(), beats(bar, hn::LoadU(D(), block + (part * kLanes))), bits);
      beaten |= std::uint32_t{bits[0]} << (part * kLanes);
    }
    return ~beaten;
  }

  static int64_t run(const void* elements, int64_t length, int64_t count, int64_t* positions, int64_t room) {
    const auto* const row = static_cast<const T*>(elements);
    const int64_t groups = groups_for(count);
    HWY_ALIGN T bests[kMostGroups];
    find_bests(row, length, groups, bests);
    const V bar = find_bar(bests, groups, count);
    int64_t listed = 0;
    for (int64_t first = 0; first < length; first += 2 * kBlock) {
      const auto bits_from = [&](int64_t start) HWY_ATTR -> std::uint64_t {
        if (start + kBlock <= length) return reaching(row + start, bar);
        return start < length ? reaching(row + length - kBlock, bar) >> (start + kBlock - length) : 0;
      };
      for (std::uint64_t bits = bits_from(first) | (bits_from(first + kBlock) << kBlock); bits != 0; bits &= bits - 1) {
        if (listed == room) return 0;
        positions[listed++] = first + std::countr_zero(bits);
      }
    }
    return listed;
  }
};

Shortlister find_shortlister(DataType dtype, bool descending, int64_t length, int64_t count) {
  if (groups_for(count) > std::min(kMostGroups, length / 2)) return nullptr;
  return visit_compute_type(dtype, [&]<class T>() { return descending ? Race<true, T>::run : Race<false, T>::run; });
}

}  // namespace
}  // namespace ndops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ndops::cpu {

HWY_EXPORT(find_shortlister);

Shortlister shortlister(DataType dtype, bool descending, std::int64_t length, std::int64_t count) {
  return NDOPS_DISPATCH(find_shortlister)(dtype, descending, length, count);
}

}  // namespace ndops::cpu
#endif
