#include <limits>

#include "cpu/isa.h"
#include "cpu/registration.h"
#include "cpu/threshold.h"
#include "cpu/windows.h"
#include "ndops/array/parallel.h"
#include "ndops/ops/registry.h"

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
  double divisor;     ///< Of kSum's results.
  bool windows_tile;  ///< Whether each pixel is in exactly one window.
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
        return spread(a, out);
      case PoolMode::kRouteBack:
        return route_back(a, b, out);
      case PoolMode::kRoute:
        return route(a, b, out);
    }
  }

 private:
  using Vector = hn::Vec<Tag>;
  template <int kCount>
  using Vectors = std::array<Vector, kCount>;

  struct Maxima {
    template <int kCount, class Offsets>
    static HWY_INLINE Vectors<kCount> of(const T* x, const Offsets& offsets) {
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
    template <int kCount, class Offsets>
    static HWY_INLINE Vectors<kCount> of(const T* x, const Offsets& offsets) {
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

  /// Calls `visit(origin in x, offset in y, channels, offsets)`. Loops over the commonest window's four pixels are
  /// unrolled.
  template <class Visit>
  HWY_INLINE void for_each_window(const Visit& visit) const {
    const int64_t channels = channels_;
    const auto forward = [=](int64_t position, int64_t origin, IntSpan offsets) HWY_ATTR {
      if constexpr (std::is_same_v<T, float> && kLanes > 1) {
        if (offsets.size() == 4) {
          visit(origin, position * channels, channels, std::array{offsets[0], offsets[1], offsets[2], offsets[3]});
          return;
        }
      }
      visit(origin, position * channels, channels, offsets);
    };
    job_.windows.for_each_window(begin_, end_, channels, forward);
  }

  template <class Fold>
  void fold(const T* x, T* y) const {
    constexpr int kWide = 4;
    const auto divisor = static_cast<T>(job_.divisor);
    const auto store = [divisor](Vector total, T* to) HWY_ATTR {
      const bool divides = std::is_same_v<Fold, Sums> && divisor != 1;
      hn::StoreU(divides ? hn::Div(total, hn::Set(Tag(), divisor)) : total, Tag(), to);
    };
    for_each_window([=](int64_t in_x, int64_t in_y, int64_t channels, auto offsets) HWY_ATTR {
      int64_t next = 0;
      for (; next + (kWide * kLanes) <= channels; next += kWide * kLanes) {
        const auto totals = Fold::template of<kWide>(x + in_x + next, offsets);
        for (int v = 0; v < kWide; ++v) store(totals[v], y + in_y + next + (v * kLanes));
      }
      for (; next < channels; next += kLanes) {
        const int64_t channel = std::min(next, channels - kLanes);
        store(Fold::template of<1>(x + in_x + channel, offsets)[0], y + in_y + channel);
      }
    });
  }

  /// Calls `visit(offset, mask)` for each of a window's pixels, with the lanes in which it is the first maximum.
  template <class Offsets, class Visit>
  static HWY_INLINE void for_each_winner(const T* x, const Offsets& offsets, const Visit& visit) {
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

  void route(const T* x, const T* values, T* y) const {
    const int64_t channels = channels_;
    const auto visit = [=](int64_t position, int64_t origin, IntSpan offsets) HWY_ATTR {
      for (int64_t next = 0; next < channels; next += kLanes) {
        const int64_t channel = std::min(next, channels - kLanes);
        Vector chosen = hn::Zero(Tag());
        for_each_winner(x + origin + channel, offsets, [&](int64_t offset, auto wins) HWY_ATTR {
          chosen = hn::IfThenElse(wins, hn::LoadU(Tag(), values + origin + channel + offset), chosen);
        });
        hn::StoreU(chosen, Tag(), y + (position * channels) + channel);
      }
    };
    job_.windows.for_each_window(begin_, end_, channels, visit);
  }

  /// The vector of a pixel's channels from `next` on, moved back to fit. If it is to be added, the lanes that the one
  /// before has covered are 0.
  static HWY_INLINE Vector share_at(const T* y, int64_t next, int64_t channel, bool adds) {
    const Vector value = hn::LoadU(Tag(), y + channel);
    return adds && channel < next ? hn::IfThenZeroElse(hn::FirstN(Tag(), next - channel), value) : value;
  }
  static HWY_INLINE void send(Vector share, T* to, bool adds) {
    hn::StoreU(adds ? hn::Add(hn::LoadU(Tag(), to), share) : share, Tag(), to);
  }

  void spread(const T* y, T* out) const {
    const bool adds = !job_.windows_tile;
    for_each_window([=](int64_t in_x, int64_t in_y, int64_t channels, auto offsets) HWY_ATTR {
      for (const int64_t offset : offsets) {
        for (int64_t next = 0; next < channels; next += kLanes) {
          const int64_t channel = std::min(next, channels - kLanes);
          send(share_at(y + in_y, next, channel, adds), out + in_x + offset + channel, adds);
        }
      }
    });
  }

  void route_back(const T* x, const T* y, T* out) const {
    const bool adds = !job_.windows_tile;
    for_each_window([=](int64_t in_x, int64_t in_y, int64_t channels, auto offsets) HWY_ATTR {
      for (int64_t next = 0; next < channels; next += kLanes) {
        const int64_t channel = std::min(next, channels - kLanes);
        const Vector share = share_at(y + in_y, next, channel, adds);
        for_each_winner(x + in_x + channel, offsets, [&](int64_t offset, auto wins) HWY_ATTR {
          send(hn::IfThenElseZero(wins, share), out + in_x + channel + offset, adds);
        });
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

void pool_call(const KernelCall& call, PoolMode mode, IntSpan window, const Sliding& sliding, double divisor) {
  const bool goes_back = mode == PoolMode::kSpread || mode == PoolMode::kRouteBack;
  const ArrayView& out = call.outputs[0];
  const ArrayView& x = goes_back ? out : call.inputs[0];
  const ArrayView& y = goes_back ? call.inputs[mode == PoolMode::kSpread ? 0 : 1] : out;
  const Windows windows(spatial_extents(x.shape()), window, spatial_extents(y.shape()), sliding);
  Job job{mode, call.inputs[0], call.inputs.back(), out, windows, divisor, true};
  for (std::size_t axis = 0; axis < window.size(); ++axis) {
    const int64_t outputs = y.shape()[axis + 1];
    const bool are_end_to_end = sliding.dilations[axis] == 1 && (outputs == 1 || sliding.strides[axis] == window[axis]);
    if (!are_end_to_end || (outputs * window[axis]) - sliding.pad_before[axis] < x.shape()[axis + 1])
      job.windows_tile = false;
  }
  const auto pool_range = out.dtype() == kFloat64 ? pool_range_of<double, 4> : pool_range_of<float, 16>;

  // Going back, overlapping windows add to the same pixels, so each thread takes whole images.
  const bool adds = goes_back && !job.windows_tile;
  const int64_t unit = adds ? windows.positions_per_image() : 1;
  const int64_t count = y.size() / y.shape().back() / unit;
  const int64_t work = std::max(x.size(), y.size()) / count * (mode == PoolMode::kSum ? 1 : 2);
  parallel_for(count, grain_for(work), [&](int64_t begin, int64_t end) {
    if (!adds) {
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

void pool(const KernelCall& call) {
  NDOPS_DISPATCH(pool_call)(call, static_cast<PoolMode>(call.arg("mode").as_int()), call.arg("window").as_ints(),
                            Sliding::from(call.args), 1);
}

/// Whether an average is channels-last, and divides every window by the same number.
bool is_plain_average(ArraySpan inputs, const Args& args) {
  static const DeclarableOp& op = find_op("avgpool2d");
  const Call call{op, inputs, args};
  if (data_format_of(call) != DataFormat::kNHWC) return false;
  const Sliding sliding = sliding_of(call, spatial_extents(inputs[0].shape()), per_axis(call, "window", 2));
  return call.arg("count_padding").as_bool() || join({sliding.pad_before, sliding.pad_after}) == Dims::filled(4, 0);
}

/// Saves the composite's second pass, which takes longer than the sums.
void average(const KernelCall& call) {
  const Call named{call.op, {}, call.args};
  const Dims window = per_axis(named, "window", 2);
  NDOPS_DISPATCH(pool_call)(call, PoolMode::kSum, window,
                            sliding_of(named, spatial_extents(call.inputs[0].shape()), window),
                            static_cast<double>(element_count(window)));
}

NDOPS_CPU_KERNEL(pool, {.run = pool});
NDOPS_CPU_KERNEL(avgpool2d, {.run = average, .accepts = is_plain_average});

}  // namespace
}  // namespace ndops::cpu
#endif
