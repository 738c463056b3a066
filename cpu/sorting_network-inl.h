// A bitonic sort of whole vectors, which sorts each lane by itself. It needs no shuffle and no branch on the data, so
// on many short lines it beats a vectorised quicksort of each. Included once for each instruction set.
//
// Every comparison moves the greater key to the later place. So keys beyond the `live` ones, which must be the greatest
// possible up to the next power of two, never move, and blocks of them are skipped.

#if defined(NDOPS_CPU_SORTING_NETWORK_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef NDOPS_CPU_SORTING_NETWORK_INL_H
#undef NDOPS_CPU_SORTING_NETWORK_INL_H
#else
#define NDOPS_CPU_SORTING_NETWORK_INL_H
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <bit>
#include <cstdint>

HWY_BEFORE_NAMESPACE();
namespace ndops::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

/// Places and sizes count vectors.
template <class Key>
class SortingNetwork {
 public:
  using D = hn::ScalableTag<Key>;
  static constexpr std::int64_t kLanes = hn::MaxLanes(D());

  /// The vectors that there must be room for.
  static std::int64_t padded(std::int64_t live) {
    return static_cast<std::int64_t>(std::bit_ceil(std::max<std::uint64_t>(live, 8)));
  }

  static void sort(Key* keys, std::int64_t live) {
    const std::int64_t size = padded(live);
    if (size > kCached) {
      sort(keys, size / 2);
      sort(keys + (size / 2 * kLanes), live - (size / 2));
      return merge(keys, live, size);
    }
    sort_eights(keys, live);
    for (std::int64_t merged = 16; merged <= size; merged *= 2) merge(keys, live, merged);
  }

 private:
  using V = hn::Vec<D>;
  /// As many as fit half of the first cache.
  static constexpr std::int64_t kCached = 16384 / (kLanes * sizeof(Key));

  static HWY_INLINE void order(V& low, V& high) {
    const V least = hn::Min(low, high);
    high = hn::Max(low, high);
    low = least;
  }

  /// Batcher's odd-even merge sort.
  static void sort_eights(Key* keys, std::int64_t live) {
    static constexpr int kPairs[19][2] = {{0, 1}, {2, 3}, {4, 5}, {6, 7}, {0, 2}, {1, 3}, {4, 6},
                                          {5, 7}, {1, 2}, {5, 6}, {0, 4}, {1, 5}, {2, 6}, {3, 7},
                                          {2, 4}, {3, 5}, {1, 2}, {3, 4}, {5, 6}};
    for (; live > 0; live -= 8, keys += 8 * kLanes) {
      V held[8];
#pragma GCC unroll 8
      for (int k = 0; k < 8; ++k) held[k] = hn::Load(D(), keys + (k * kLanes));
#pragma GCC unroll 19
      for (const auto& pair : kPairs) order(held[pair[0]], held[pair[1]]);
#pragma GCC unroll 8
      for (int k = 0; k < 8; ++k) hn::Store(held[k], D(), keys + (k * kLanes));
    }
  }

  /// Cuts each block of `size` into kParts bitonic parts that are in order, in one pass through the registers. The
  /// block is bitonic or, if kMirrors, two sorted halves.
  template <int kParts, bool kMirrors>
  static void split(Key* keys, std::int64_t live, std::int64_t size) {
    const std::int64_t part = size / kParts * kLanes;
    for (; live > 0; live -= size, keys += size * kLanes) {
      for (std::int64_t at = 0; at < part; at += kLanes) {
        const auto place = [&](int k) {
          return keys + (k * part) + (kMirrors && k >= kParts / 2 ? part - kLanes - at : at);
        };
        V held[kParts];
#pragma GCC unroll 8
        for (int k = 0; k < kParts; ++k) held[k] = hn::Load(D(), place(k));
#pragma GCC unroll 4
        for (int k = 0; k < kParts / 2; ++k) order(held[k], held[kMirrors ? kParts - 1 - k : k + (kParts / 2)]);
#pragma GCC unroll 2
        for (int gap = kParts / 4; gap > 0; gap /= 2) {
#pragma GCC unroll 4
          for (int pair = 0; pair < kParts / 2; ++pair) {
            const int low = pair + (pair / gap * gap);
            order(held[low], held[low + gap]);
          }
        }
#pragma GCC unroll 8
        for (int k = 0; k < kParts; ++k) hn::Store(held[k], D(), place(k));
      }
    }
  }

  /// Sorts each bitonic block of `size`, a power of 8.
  static void finish(Key* keys, std::int64_t live, std::int64_t size) {
    const std::int64_t step = std::max(size, kCached);
    for (; size > 1 && live > 0; live -= step, keys += step * kLanes) {
      split<8, false>(keys, std::min(live, step), size);
      finish(keys, std::min(live, step), size / 8);
    }
  }

  /// Sorts each block of `size` whose halves are sorted.
  static void merge(Key* keys, std::int64_t live, std::int64_t size) {
    const int stages = ((std::countr_zero(static_cast<std::uint64_t>(size)) - 1) % 3) + 1;
    if (stages == 1) split<2, true>(keys, live - (size / 2), size);
    if (stages == 2) split<4, true>(keys, live - (size / 2), size);
    if (stages == 3) split<8, true>(keys, live - (size / 2), size);
    finish(keys, live, size >> stages);
  }
};

}  // namespace ndops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
