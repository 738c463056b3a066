// Passes over a dense row that is at least one vector long. A row ends with a vector that overlaps the one before, so
// nothing outside it is touched. Included once for each instruction set.

#if defined(NDOPS_CPU_VECTOR_ROWS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef NDOPS_CPU_VECTOR_ROWS_INL_H
#undef NDOPS_CPU_VECTOR_ROWS_INL_H
#else
#define NDOPS_CPU_VECTOR_ROWS_INL_H
#endif

#include <hwy/cache_control.h>
#include <hwy/highway.h>

#include <algorithm>
#include <cstdint>

#include "cpu/streaming.h"

HWY_BEFORE_NAMESPACE();
namespace ndops::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

template <class D>
HWY_INLINE std::int64_t lanes_of(D d) {
  return static_cast<std::int64_t>(hn::Lanes(d));
}

/// The sum of the vectors `term(k)` over a row, in blocks whose totals are added in float64.
template <class D, class Term>
HWY_INLINE double sum_over(D d, std::int64_t count, const Term& term) {
  const std::int64_t lanes = lanes_of(d);
  const std::int64_t step = 4 * lanes;
  const auto across = [&](auto sums) HWY_ATTR { return static_cast<double>(hn::GetLane(hn::SumOfLanes(d, sums))); };
  double total = 0;
  auto a = hn::Zero(d);
  std::int64_t k = 0;
  while (k + step <= count) {
    if (k > 0) total += across(a);
    auto b = a = hn::Zero(d);
    auto c = a;
    auto e = a;
    for (const std::int64_t last = std::min(count - step, k + (63 * step)); k <= last; k += step) {
      a = hn::Add(a, term(k));
      b = hn::Add(b, term(k + lanes));
      c = hn::Add(c, term(k + (2 * lanes)));
      e = hn::Add(e, term(k + (3 * lanes)));
    }
    a = hn::Add(hn::Add(a, b), hn::Add(c, e));
  }
  for (; k + lanes <= count; k += lanes) a = hn::Add(a, term(k));
  if (k < count) a = hn::Add(a, hn::IfThenZeroElse(hn::FirstN(d, k + lanes - count), term(count - lanes)));
  return total + across(a);
}

/// Writes the vectors `value(k)` to a row, which they may also read unless it is streamed.
template <class D, class Value>
HWY_INLINE void write_row(D d, hn::TFromD<D>* out, std::int64_t count, bool streams, const Value& value) {
  constexpr auto kWidth = static_cast<std::int64_t>(sizeof(*out));
  constexpr std::int64_t kLine = 64 / kWidth;
  const std::int64_t lanes = lanes_of(d);
  const auto last = value(count - lanes);
  std::int64_t k = 0;
  if (streams && count * kWidth >= kShortestStreamedBytes) {
    const auto head = static_cast<std::int64_t>(-reinterpret_cast<std::uintptr_t>(out) % 64) / kWidth;
    const std::int64_t end = head + ((count - head) / kLine * kLine);
    for (; k < head; k += lanes) hn::StoreU(value(k), d, out + k);
    for (k = head; k < end; k += lanes) hn::Stream(value(k), d, out + k);
    if (k == count) return;
  }
#pragma GCC unroll 2
  for (; k < count - lanes; k += lanes) hn::StoreU(value(k), d, out + k);
  hn::StoreU(last, d, out + count - lanes);
}

}  // namespace ndops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
