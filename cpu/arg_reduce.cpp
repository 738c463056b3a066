// The position of the first extreme element, where NaN beats every number.

#include "cpu/blocks.h"
#include "cpu/isa.h"
#include "cpu/registration.h"
#include "cpu/threshold.h"
#include "ops/dense.h"
#include "ops/functors.h"
#include "ops/scan.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/arg_reduce.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "cpu/vector_rows-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ndops::cpu::HWY_NAMESPACE {
namespace {

constexpr int64_t kStrip = 1024;
/// With fewer lines or strips than this, each is split into parts for the threads to share.
constexpr int64_t kEnoughTasks = 32;
/// Within a part, positions must fit a lane.
constexpr int64_t kLongestPart = int64_t{1} << 30;

template <bool kMinimum, class V>
HWY_INLINE auto is_ahead(V a, V b) {
  return kMinimum ? hn::Lt(a, b) : hn::Gt(a, b);
}

template <bool kMinimum, class V>
HWY_INLINE V better_of(V a, V b) {
  return kMinimum ? hn::Min(a, b) : hn::Max(a, b);
}

/// Each lane notes the first block of kParts vectors in which it met its best, and only the winning block is searched.
template <bool kMinimum, int kParts, class D, class T>
HWY_INLINE int64_t position_in_row(D d, const T* x, int64_t length) {
  const hn::RebindToSigned<D> whole;
  using Position = hn::TFromD<decltype(whole)>;
  const int64_t lanes = lanes_of(d);
  const auto position = [&](int64_t k) HWY_ATTR { return hn::Set(whole, static_cast<Position>(k)); };
  auto best = hn::Set(d, *x);
  auto starts = position(0);
  auto sum = hn::Zero(d);  // It is NaN if an element is, which is cheaper to learn this way than by comparing.
  const auto offer = [&](int64_t start) HWY_ATTR {
    auto block = hn::LoadU(d, x + start);
    auto block_sum = block;
#pragma GCC unroll 8
    for (int part = 1; part < kParts; ++part) {
      const auto more = hn::LoadU(d, x + start + (part * lanes));
      block = better_of<kMinimum>(block, more);
      block_sum = hn::Add(block_sum, more);
    }
    sum = hn::Add(sum, block_sum);
    starts = hn::IfThenElse(hn::RebindMask(whole, is_ahead<kMinimum>(block, best)), position(start), starts);
    best = better_of<kMinimum>(best, block);
  };
  const int64_t last = length - (kParts * lanes);
  for (int64_t start = 0; start < last; start += kParts * lanes) offer(start);
  offer(last);
  if constexpr (std::is_floating_point_v<T>) {
    if (!hn::AllFalse(d, hn::IsNaN(sum))) {
      const T* const nan = std::find_if(x, x + length, [](T value) { return functors::is_nan(value); });
      if (nan != x + length) return nan - x;
    }
  }
  const auto winner = kMinimum ? hn::MinOfLanes(d, best) : hn::MaxOfLanes(d, best);
  const auto where_winning = [&](auto values, auto yes, auto no) HWY_ATTR {
    return hn::IfThenElse(hn::RebindMask(whole, hn::Eq(values, winner)), yes, no);
  };
  const int64_t start = hn::GetLane(hn::MinOfLanes(whole, where_winning(best, starts, position(length))));
  auto found = position(length);
#pragma GCC unroll 8
  for (int part = kParts - 1; part >= 0; --part) {
    found = where_winning(hn::LoadU(d, x + start + (part * lanes)), hn::Iota(whole, part * lanes), found);
  }
  return start + hn::GetLane(hn::MinOfLanes(whole, found));
}

template <bool kMinimum, class T>
void positions_in_rows(const T* x, int64_t length, int64_t rows, int64_t* out) {
  const hn::ScalableTag<T> d;
  for (int64_t row = 0; row < rows; ++row, x += length) {
    out[row] = length >= 4 * lanes_of(d) ? position_in_row<kMinimum, 4>(d, x, length)
                                         : position_in_row<kMinimum, 1>(d, x, length);
  }
}

/// For at most kStrip columns, and at least a vector of them. Offering an element twice changes nothing.
template <bool kMinimum, class D, class T>
void positions_in_strip(D d, const T* x, int64_t length, int64_t row_stride, int64_t width, int64_t* out) {
  const hn::RebindToSigned<D> whole;
  using Position = hn::TFromD<decltype(whole)>;
  const int64_t lanes = lanes_of(d);
  // The last vector, which may overlap the one before, has entries of its own.
  HWY_ALIGN T bests[kStrip];
  HWY_ALIGN Position positions[kStrip];
  for (int64_t k = 0; k < width; k += lanes) {
    hn::Store(hn::LoadU(d, x + std::min(k, width - lanes)), d, bests + k);
    hn::Store(hn::Zero(whole), whole, positions + k);
  }
  constexpr int64_t kRows = 4;
  for (int64_t first = 1; first < length; first += kRows) {
    for (int64_t k = 0; k < width; k += lanes) {
      auto best = hn::Load(d, bests + k);
      auto position = hn::Load(whole, positions + k);
#pragma GCC unroll 4
      for (int64_t step = 0; step < kRows; ++step) {
        const int64_t row = std::min(first + step, length - 1);
        const auto value = hn::LoadU(d, x + (row * row_stride) + std::min(k, width - lanes));
        auto wins = is_ahead<kMinimum>(value, best);
        if constexpr (std::is_floating_point_v<T>) wins = hn::AndNot(hn::IsNaN(best), hn::Or(wins, hn::IsNaN(value)));
        best = hn::IfThenElse(wins, value, best);
        position = hn::IfThenElse(hn::RebindMask(whole, wins), hn::Set(whole, static_cast<Position>(row)), position);
      }
      hn::Store(best, d, bests + k);
      hn::Store(position, whole, positions + k);
    }
  }
  const int64_t last = (width - 1) / lanes * lanes;
  std::copy_n(positions, last, out);
  std::copy_n(positions + last, lanes, out + width - lanes);
}

template <bool kMinimum, class T>
void positions_in_columns(const T* x, int64_t length, int64_t row_stride, int64_t width, int64_t* out) {
  const hn::ScalableTag<T> d;
  if (width >= lanes_of(d)) return positions_in_strip<kMinimum>(d, x, length, row_stride, width, out);
  positions_in_strip<kMinimum>(hn::CappedTag<T, 1>(), x, length, row_stride, width, out);
}

/// Rows shorter than a vector are turned into columns.
template <bool kMinimum, class T>
void positions_in_short_rows(const T* x, int64_t length, int64_t rows, int64_t* out) {
  Tile tile;
  const int64_t widest = kTileElements / length;
  for (int64_t first = 0; first < rows; first += widest) {
    const int64_t width = std::min(widest, rows - first);
    block_copier(sizeof(T))(&tile, {width, 1}, x + (first * length), {1, length}, length, width);
    positions_in_columns<kMinimum>(reinterpret_cast<const T*>(&tile), length, width, width, out + first);
  }
}

/// Moves each position of `best` to that of `later`, in a later part of the lines, if the element there wins.
template <bool kMinimum, class T>
void keep_winners(const ScanShape& shape, const T* x, int64_t* best, const int64_t* later, int64_t later_start) {
  for (int64_t outer = 0; outer < shape.outer; ++outer) {
    for (int64_t inner = 0; inner < shape.inner; ++inner, ++best, ++later) {
      const T* const line = x + (outer * shape.length * shape.inner) + inner;
      const T held = line[*best * shape.inner];
      const T other = line[(later_start + *later) * shape.inner];
      const bool wins =
          (kMinimum ? other < held : other > held) || (functors::is_nan(other) && !functors::is_nan(held));
      *best = wins ? later_start + *later : *best;
    }
  }
}

template <bool kMinimum, class T>
void find_positions(const ScanShape& shape, const T* x, int64_t* out) {
  const int64_t strips = ceil_div(shape.inner, kStrip);
  const int64_t cost = shape.inner == 1 ? shape.length + 64 : 2 * shape.length * std::min(shape.inner, kStrip);
  const int64_t wanted = std::min({ceil_div(kEnoughTasks, shape.outer * strips), int64_t{thread_count()},
                                   cost / kElementsPerThread, shape.length / 32});
  const int64_t parts = std::max(wanted, ceil_div(shape.length, kLongestPart));
  if (shape.inner == 1 && parts == 1) {
    const auto find = shape.length < lanes_of(hn::ScalableTag<T>()) ? positions_in_short_rows<kMinimum, T>
                                                                    : positions_in_rows<kMinimum, T>;
    return parallel_for(shape.outer, grain_for(cost), [&](int64_t begin, int64_t end) {
      find(x + (begin * shape.length), shape.length, end - begin, out + begin);
    });
  }
  const int64_t results = shape.outer * shape.inner;
  const Scratch memory = Scratch::of<int64_t>((parts - 1) * results);
  const auto results_of = [&](int64_t part) { return part == 0 ? out : memory.as<int64_t>() + ((part - 1) * results); };
  const auto start_of = [&](int64_t part) {
    return (part * (shape.length / parts)) + std::min(part, shape.length % parts);
  };
  parallel_for(shape.outer * parts * strips, grain_for(cost / parts), [&](int64_t begin, int64_t end) {
    for (int64_t task = begin; task < end; ++task) {
      const int64_t column = task % strips * kStrip;
      const int64_t part = task / strips % parts;
      const int64_t outer = task / strips / parts;
      const T* const from = x + (((outer * shape.length) + start_of(part)) * shape.inner) + column;
      const int64_t length = start_of(part + 1) - start_of(part);
      int64_t* const to = results_of(part) + (outer * shape.inner) + column;
      if (shape.inner == 1) {
        positions_in_rows<kMinimum>(from, length, 1, to);
      } else {
        positions_in_columns<kMinimum>(from, length, shape.inner, std::min(kStrip, shape.inner - column), to);
      }
    }
  });
  for (int64_t part = 1; part < parts; ++part) keep_winners<kMinimum>(shape, x, out, results_of(part), start_of(part));
}

void arg_reduce(const KernelCall& call) {
  const Dense x(call.inputs[0], compute_type(call.inputs[0].dtype()));
  const ScanShape shape = scan_shape(x.view().shape(), call.arg("axis").as_int());
  visit_compute_type(x.view().dtype(), [&]<class T>() {
    const auto find = call.arg("minimum").as_bool() ? find_positions<true, T> : find_positions<false, T>;
    find(shape, x.as<T>(), call.outputs[0].as<int64_t>());
  });
}

}  // namespace
}  // namespace ndops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ndops::cpu {
namespace {

HWY_EXPORT(arg_reduce);

NDOPS_CPU_KERNEL(arg_reduce, {.run = [](const KernelCall& call) { NDOPS_DISPATCH(arg_reduce)(call); },
                              .strided_inputs = true,
                              .takes_halves = true});

}  // namespace
}  // namespace ndops::cpu
#endif
