#include <limits>

#include "cpu/isa.h"
#include "cpu/registration.h"
#include "cpu/threshold.h"
#include "cpu/windows.h"
#include "ndops/array/parallel.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/pooling.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace ndops::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

struct Job {
  PoolMode mode;
  ArrayView a;
  ArrayView b;
  ArrayView out;
  const Windows& windows;
  bool windows_overlap;
};

/// Pools a range of output positions, a vector of channels at a time. There must be at least a vector of them: the last
/// overlaps the one before.
template <class T, int kMostLanes>
class Pooling {
 public:
  using Tag = hn::CappedTag<T, kMostLanes>;
  static constexpr int64_t kLanes = hn::MaxLanes(Tag());

  Pooling(const Job& job, int64_t begin, int64_t end)
      : job_(job), channels_(job.out.shape().back()), begin_(begin), end_(end) {}

  void run() const {
    const T* const a = job_.a.as<T>();
    const T* const b = job_.b.as<T>();
    T* const out = job_.out.as<T>();
    switch (job_.mode) {
      case PoolMode::kMax:
        return fold<Maxima>(a, out);
      case PoolMode::kSum:
        return fold<Sums>(a, out);
      case PoolMode::kSpread:
        return send_back<false>(nullptr, a, out);
      case PoolMode::kRouteBack:
        return send_back<true>(a, b, out);
      case PoolMode::kRoute:
        return route(a, b, out);
    }
  }

 private:
  using Vector = hn::Vec<Tag>;
  template <int kCount>
  using Vectors = std::array<Vector, kCount>;

  struct Maxima {
    template <int kCount>
    static HWY_INLINE Vectors<kCount> of(const T* x, IntSpan offsets) {
      const Tag d;
      Vectors<kCount> best;
      Vectors<kCount> nans;  // Max drops NaN
      best.fill(hn::Set(d, -std::numeric_limits<T>::infinity()));
      nans.fill(hn::Zero(d));
      for (const int64_t offset : offsets) {
        for (int v = 0; v < kCount; ++v) {
          const Vector value = hn::LoadU(d, x + offset + (v * kLanes));
          best[v] = hn::Max(best[v], value);
          nans[v] = hn::Or(nans[v], hn::VecFromMask(d, hn::IsNaN(value)));
        }
      }
      for (int v = 0; v < kCount; ++v) best[v] = hn::IfThenElse(hn::MaskFromVec(nans[v]), hn::NaN(d), best[v]);
      return best;
    }
  };

  struct Sums {
    template <int kCount>
    static HWY_INLINE Vectors<kCount> of(const T* x, IntSpan offsets) {
      constexpr std::size_t kBlock = 64;
      if (offsets.size() > kBlock) return of_halves<kCount>(x, offsets);
      Vectors<kCount> sums;
      sums.fill(hn::Zero(Tag()));
      for (const int64_t offset : offsets) {
        for (int v = 0; v < kCount; ++v) sums[v] = hn::Add(sums[v], hn::LoadU(Tag(), x + offset + (v * kLanes)));
      }
      return sums;
    }

    /// A window may be a whole image.
    template <int kCount>
    static HWY_NOINLINE Vectors<kCount> of_halves(const T* x, IntSpan offsets) {
      Vectors<kCount> sums = of<kCount>(x, offsets.first(offsets.size() / 2));
      const Vectors<kCount> rest = of<kCount>(x, offsets.subspan(offsets.size() / 2));
      for (int v = 0; v < kCount; ++v) sums[v] = hn::Add(sums[v], rest[v]);
      return sums;
    }
  };

  template <class Fold>
  void fold(const T* x, T* y) const {
    constexpr int kWide = 4;
    const int64_t channels = channels_;
    job_.windows.for_each_window(
        begin_, end_, channels, [=](int64_t position, int64_t origin, IntSpan offsets) HWY_ATTR {
          T* const out = y + (position * channels);
          int64_t next = 0;
          for (; next + (kWide * kLanes) <= channels; next += kWide * kLanes) {
            const auto totals = Fold::template of<kWide>(x + origin + next, offsets);
            for (int v = 0; v < kWide; ++v) hn::StoreU(totals[v], Tag(), out + next + (v * kLanes));
          }
          for (; next < channels; next += kLanes) {
            const int64_t channel = std::min(next, channels - kLanes);
            hn::StoreU(Fold::template of<1>(x + origin + channel, offsets)[0], Tag(), out + channel);
          }
        });
  }

  /// Calls `visit(offset, mask)` for each of a window's pixels, with the lanes in which it is the first maximum.
  template <class Visit>
  static HWY_INLINE void for_each_winner(const T* x, IntSpan offsets, const Visit& visit) {
    if (offsets.empty()) return;
    const Tag d;
    const Vector best = Maxima::template of<1>(x, offsets)[0];
    auto is_open = hn::Eq(hn::Zero(d), hn::Zero(d));
    for (const int64_t offset : offsets) {
      const Vector value = hn::LoadU(d, x + offset);
      const auto wins = hn::And(is_open, hn::Or(hn::Eq(value, best), hn::IsNaN(value)));
      is_open = hn::AndNot(wins, is_open);
      visit(offset, wins);
    }
  }

  /// Calls `visit(origin in x, offset in y, offsets, lanes already visited)` for each vector of each window.
  template <class Visit>
  HWY_INLINE void for_each_vector(const Visit& visit) const {
    const int64_t channels = channels_;
    job_.windows.for_each_window(begin_, end_, channels,
                                 [=](int64_t position, int64_t origin, IntSpan offsets) HWY_ATTR {
                                   for (int64_t next = 0; next < channels; next += kLanes) {
                                     const int64_t channel = std::min(next, channels - kLanes);
                                     visit(origin + channel, (position * channels) + channel, offsets, next - channel);
                                   }
                                 });
  }

  void route(const T* x, const T* values, T* y) const {
    for_each_vector([=](int64_t in_x, int64_t in_y, IntSpan offsets, int64_t /*repeated*/) HWY_ATTR {
      Vector chosen = hn::Zero(Tag());
      for_each_winner(x + in_x, offsets, [&](int64_t offset, auto wins) HWY_ATTR {
        chosen = hn::IfThenElse(wins, hn::LoadU(Tag(), values + in_x + offset), chosen);
      });
      hn::StoreU(chosen, Tag(), y + in_y);
    });
  }

  /// Adds each y to its window's first maximum in x, or to the whole window, in `out`, which starts as zeros.
  template <bool kToMaximum>
  void send_back(const T* x, const T* y, T* out) const {
    const bool adds = job_.windows_overlap;
    for_each_vector([=](int64_t in_x, int64_t in_y, IntSpan offsets, int64_t repeated) HWY_ATTR {
      const Tag d;
      Vector value = hn::LoadU(d, y + in_y);
      if (adds && repeated > 0) value = hn::IfThenZeroElse(hn::FirstN(d, repeated), value);
      const auto send = [&](int64_t offset, Vector share) HWY_ATTR {
        T* const to = out + in_x + offset;
        hn::StoreU(adds ? hn::Add(hn::LoadU(d, to), share) : share, d, to);
      };
      if constexpr (kToMaximum) {
        for_each_winner(x + in_x, offsets,
                        [&](int64_t offset, auto wins) HWY_ATTR { send(offset, hn::IfThenElseZero(wins, value)); });
      } else {
        for (const int64_t offset : offsets) send(offset, value);
      }
    });
  }

  const Job& job_;
  int64_t channels_;
  int64_t begin_;
  int64_t end_;
};

/// With the widest vectors that the channels fill.
template <class T, int kMostLanes>
void pool_range_of(const Job& job, int64_t begin, int64_t end) {
  constexpr int kLanes = Pooling<T, kMostLanes>::kLanes;
  if constexpr (kLanes > 1) {
    constexpr int kNarrower = kLanes > 4 ? 4 : 1;
    if (job.out.shape().back() < kLanes) return pool_range_of<T, kNarrower>(job, begin, end);
  }
  Pooling<T, kMostLanes>(job, begin, end).run();
}

void pool_call(const KernelCall& call) {
  const auto mode = static_cast<PoolMode>(call.arg("mode").as_int());
  const bool goes_back = mode == PoolMode::kSpread || mode == PoolMode::kRouteBack;
  const ArrayView& out = call.outputs[0];
  const ArrayView& x = goes_back ? out : call.inputs[0];
  const ArrayView& y = goes_back ? call.inputs[mode == PoolMode::kSpread ? 0 : 1] : out;
  const IntSpan window = call.arg("window").as_ints();
  const Sliding sliding = Sliding::from(call.args);
  const Windows windows(spatial_extents(x.shape()), window, spatial_extents(y.shape()), sliding);
  Job job{mode, call.inputs[0], call.inputs[1], out, windows, false};
  for (std::size_t axis = 0; axis < window.size(); ++axis) {
    if ((window[axis] - 1) * sliding.dilations[axis] >= sliding.strides[axis]) job.windows_overlap = true;
  }
  const auto pool_range = out.dtype() == kFloat64 ? pool_range_of<double, 4> : pool_range_of<float, 16>;

  // Going back, overlapping windows add to the same pixels, so each thread takes whole images.
  const int64_t unit = goes_back ? windows.positions_per_image() : 1;
  const int64_t count = y.size() / y.shape().back() / unit;
  const int64_t work = std::max(x.size(), y.size()) / count * 2;
  parallel_for(count, grain_for(work), [&](int64_t begin, int64_t end) {
    if (!goes_back) {
      pool_range(job, begin, end);
      return;
    }
    // A few images at a time, so that their zeros are still in the cache.
    const int64_t image_bytes = out.info->byte_size() / count;
    for (int64_t first = begin, step = grain_for(work); first < end; first += step) {
      const int64_t last = std::min(first + step, end);
      std::fill(out.as<std::byte>() + (first * image_bytes), out.as<std::byte>() + (last * image_bytes), std::byte{0});
      pool_range(job, first * unit, last * unit);
    }
  });
}

}  // namespace
}  // namespace ndops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ndops::cpu {

HWY_EXPORT(pool_call);

namespace {

void pool(const KernelCall& call) { NDOPS_DISPATCH(pool_call)(call); }

NDOPS_CPU_KERNEL(pool, {.run = pool});

}  // namespace
}  // namespace ndops::cpu
#endif
