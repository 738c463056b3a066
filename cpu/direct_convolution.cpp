// Convolution as a register-tiled product whose left operand is read through two tables of offsets (see Bands). Going
// forward its rows are positions and its terms are a window's; for the weight gradient the two tables change places.

#include <cstring>

#include "cpu/bands.h"
#include "cpu/block_product.h"
#include "cpu/isa.h"
#include "cpu/thread_rooms.h"
#include "cpu/threshold.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/direct_convolution.cpp"
#include <hwy/cache_control.h>
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "cpu/convolution-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ndops::cpu::HWY_NAMESPACE {
namespace {

constexpr int kMostVectors = 3;
constexpr int64_t kMostColumns = kMostVectors * kLanes;
/// For each number of vectors. A tile has 12 sums, unless its rows' addresses would exhaust the integer registers.
constexpr std::array<int, kMostVectors> kTileHeights = {9, 6, 4};
constexpr int kMostHeight = kTileHeights[0];
/// Terms between visits to the sums, so that a panel's part stays in the L1 cache while the rows pass by.
constexpr int64_t kMostTerms = std::min<int64_t>(4096 / kPanelWidth, 256);

/// The weight gradient's terms are positions, each of which brings a cache line of x as well.
constexpr int64_t kMostPositions = kMostTerms / 2;

/// out = clamp(a * b + earlier + bias + residual), where a[row, term] is x[rows[row] + terms[term]].
struct TileJob {
  const float* x;
  const int64_t* rows;
  const int64_t* terms;
  int64_t depth;
  const float* b;
  int64_t panel_size;
  const float* earlier;
  int64_t earlier_stride;
  float* out;
  int64_t out_stride;
  const float* bias = nullptr;
  const float* residual = nullptr;  ///< With the stride of `out`.
  Bounds bounds = {};
  const float* ahead = nullptr;  ///< A line from here on is prefetched for every 4 terms.
};

template <int kRows, int kVectors>
HWY_NOINLINE void multiply_tile(const TileJob& job) {
  const Tag d;
  Vector sums[kRows][kVectors];
  const float* rows[kRows];
  unrolled<kRows>([&](int row) NDOPS_INLINED { rows[row] = job.x + job.rows[row]; });
  const auto each = [&](const auto& visit) NDOPS_INLINED {
    unrolled<kRows * kVectors>(
        [&](int k) NDOPS_INLINED { visit(sums[k / kVectors][k % kVectors], k / kVectors, k % kVectors * kLanes); });
  };
  each([&](Vector& sum, int /*row*/, int64_t /*column*/) NDOPS_INLINED { sum = hn::Zero(d); });

  const float* b = job.b;
  const int64_t panel_size = job.panel_size;
  const auto add_term = [&](int64_t offset) NDOPS_INLINED {
    Vector weights[kVectors];
    unrolled<kVectors>([&](int v) NDOPS_INLINED { weights[v] = hn::Load(d, b + (v < 2 ? v * kLanes : panel_size)); });
    unrolled<kRows>([&](int row) NDOPS_INLINED {
      const Vector value = hn::Set(d, rows[row][offset]);
      unrolled<kVectors>([&](int v) NDOPS_INLINED { sums[row][v] = hn::MulAdd(value, weights[v], sums[row][v]); });
    });
    b += kPanelWidth;
  };
  const int64_t* term = job.terms;
  const float* ahead = job.ahead;
  for (const int64_t* const end = term + (job.depth & ~int64_t{3}); term != end; term += 4, ahead += kFloatsInALine) {
    if constexpr (kVectors > 1) hwy::Prefetch(ahead);
    unrolled<4>([&](int k) NDOPS_INLINED { add_term(term[k]); });
  }
#pragma GCC unroll 1
  for (const int64_t* const end = job.terms + job.depth; term != end; ++term) add_term(*term);

  const auto add = [&](const float* from, int64_t stride) NDOPS_INLINED {
    if (from == nullptr) return;
    each([&](Vector& sum, int row, int64_t column)
             NDOPS_INLINED { sum = hn::Add(sum, hn::LoadU(d, from + (row * stride) + column)); });
  };
  float* const out = job.out;
  const int64_t out_stride = job.out_stride;
  add(job.earlier, job.earlier_stride);
  add(job.bias, 0);
  add(job.residual, out_stride);
  if (job.bounds.are_set) {
    const Clamp clamp(job.bounds);
    each([&](Vector& sum, int /*row*/, int64_t /*column*/) NDOPS_INLINED { sum = clamp(sum); });
  }
  each([&](Vector& sum, int row, int64_t column)
           NDOPS_INLINED { hn::StoreU(sum, d, out + (row * out_stride) + column); });
}

using TileFunction = void (*)(const TileJob&);

template <int kVectors, int... kLess>
constexpr std::array<TileFunction, kMostHeight> tiles_of(std::integer_sequence<int, kLess...> /*rows*/) {
  return {multiply_tile<kLess + 1, kVectors>...};
}
template <int kVectors>
constexpr auto kTilesOfWidth = tiles_of<kVectors>(std::make_integer_sequence<int, kTileHeights[kVectors - 1]>());
constexpr std::array kTiles = {kTilesOfWidth<1>, kTilesOfWidth<2>, kTilesOfWidth<3>};

/// Copies rows of a few floats. Calling memcpy for each would take longer than computing them.
void copy_short_rows(float* to, int64_t to_stride, const float* from, int64_t from_stride, int64_t rows,
                     int64_t count) {
  for (; rows > 0; --rows, to += to_stride, from += from_stride) {
    if (count < 4) {
      for (const int64_t k : {int64_t{0}, count / 2, count - 1}) to[k] = from[k];
      continue;
    }
    for (int64_t k = 0; k < kMostColumns - 4 && k < count - 4; k += 4) std::memcpy(to + k, from + k, 4 * sizeof(float));
    std::memcpy(to + count - 4, from + count - 4, 4 * sizeof(float));
  }
}

/// The outputs of one group that a tile spans: a panel's, and a last lone vector too.
struct Strip {
  static int64_t per_group(const Convolution& job) {
    return std::max<int64_t>(ceil_div(job.outputs() / job.groups, kLanes) / 2, 1);
  }

  Strip(const Convolution& job, int64_t number) {
    const int64_t strips = per_group(job);
    const int64_t group_outputs = job.outputs() / job.groups;
    group = number / strips;
    panel = number % strips;
    first = (group * group_outputs) + (panel * kPanelWidth);
    columns = panel + 1 < strips ? kPanelWidth : group_outputs - (panel * kPanelWidth);
    vectors = ceil_div(columns, kLanes);
  }

  int64_t width() const { return vectors * kLanes; }
  int height() const { return kTileHeights[vectors - 1]; }
  TileFunction tile(int64_t rows) const { return kTiles[vectors - 1][rows - 1]; }

  int64_t group;
  int64_t panel;
  int64_t first;
  int64_t columns;
  int64_t vectors;
};

/// Computes blocks of a forward convolution on one thread.
class Forward {
 public:
  static constexpr int64_t kMostRows = 108;

  Forward(const Convolution& job, const Bands& bands, const int64_t* terms, const PackedFilters& filters,
          const Finish& finish)
      : bands_(bands),
        terms_(terms),
        filters_(filters),
        finish_(finish),
        y_(job.y.as<float>()),
        outputs_(job.outputs()),
        depth_(job.depth()),
        step_(ceil_div(depth_, ceil_div(depth_, kMostTerms))) {}

  /// For `count` positions from `position` on, which have those offsets from x.
  void run(const float* x, const int64_t* offsets, int64_t position, int64_t count, const Strip& strip) {
    const float* const panel = filters_.panel(strip.group, strip.panel);
    const Cuts cuts(count, strip.height());
    const int64_t width = strip.width();
    TileJob tile{x + bands_.group_offset(strip.group), {}, {}, {}, {}, filters_.panel_size(), {}, width, {}, width};
    for (int64_t term = 0; term < depth_; term += step_) {
      tile.terms = terms_ + term;
      tile.depth = std::min(step_, depth_ - term);
      tile.b = panel + (term * kPanelWidth);
      const bool is_last = term + step_ >= depth_;
      if (is_last) prepare_to_finish(tile, strip);
      for (int64_t k = 0, row = 0; k < cuts.count; row += cuts.size(k++)) {
        tile.rows = offsets + row;
        tile.out = sums_ + (row * width);
        tile.earlier = term > 0 ? tile.out : nullptr;
        // The first few tiles fetch the next part of the filters between them.
        tile.ahead = tile.b + (tile.depth * std::min(kPanelWidth + (k * kFloatsInALine / 4), 2 * kPanelWidth));
        if (is_last) {
          finish_tile(tile, strip, position + row, cuts.size(k));
        } else {
          strip.tile(cuts.size(k))(tile);
        }
      }
    }
  }

 private:
  void prepare_to_finish(TileJob& tile, const Strip& strip) {
    tile.bounds = Bounds(finish_.epilogue);
    if (finish_.bias == nullptr) return;
    std::copy_n(finish_.bias + strip.first, strip.columns, bias_);
    tile.bias = bias_;
  }

  void finish_tile(TileJob& tile, const Strip& strip, int64_t position, int64_t rows) {
    const int64_t corner = (position * outputs_) + strip.first;
    const float* const residual = finish_.residual != nullptr ? finish_.residual + corner : nullptr;
    if (strip.columns == strip.width()) {
      tile.out = y_ + corner;
      tile.out_stride = outputs_;
      tile.residual = residual;
      strip.tile(rows)(tile);
      return;
    }
    if (residual != nullptr) {
      copy_short_rows(residual_, strip.width(), residual, outputs_, rows, strip.columns);
      tile.residual = residual_;
    }
    strip.tile(rows)(tile);
    copy_short_rows(y_ + corner, outputs_, tile.out, strip.width(), rows, strip.columns);
  }

  const Bands& bands_;
  const int64_t* terms_;
  const PackedFilters& filters_;
  const Finish& finish_;
  float* y_;
  int64_t outputs_;
  int64_t depth_;
  int64_t step_;
  alignas(64) float sums_[kMostRows * kMostColumns];
  alignas(64) float bias_[kMostColumns] = {};
  alignas(64) float residual_[kMostHeight * kMostColumns] = {};
};

void forward(const Convolution& job, const PackedFilters& filters, const Finish& finish) {
  // Threads that keep to the same lines from layer to layer pass few pixels between their caches, but each reads all
  // the filters. No sum depends on the bands.
  constexpr int64_t kLeastShare = 48;
  const bool are_filters_smaller = job.w.size() < job.x.size() + job.y.size();
  const Bands bands(job, are_filters_smaller && job.positions() >= kLeastShare * thread_count() ? thread_count() : 1);
  const Scratch terms = bands.terms(Bands::Order::kChannelsOutside);
  const int64_t strips = job.groups * Strip::per_group(job);
  const int64_t work = bands.first_position(1) * job.depth();
  const bool is_product = job.is_pointwise() && job.x.info->is_contiguous();
  const auto run = [&](int64_t begin, int64_t end, float* room) {
    const Bands::Reader reader(bands, room);
    Forward block(job, bands, terms.as<int64_t>(), filters, finish);
    for_each_row_part(begin, end, strips, [&](int64_t band, int64_t first_strip, int64_t end_strip) {
      const float* const x = reader.read(band);
      const int64_t start = bands.first_position(band);
      const int64_t left = Strip(job, first_strip).first;
      const Strip last(job, end_strip - 1);
      const blas::Matrix<float> y{job.y.as<float>() + (start * job.outputs()) + left,
                                  bands.first_position(band + 1) - start, last.first + last.columns - left,
                                  job.outputs()};
      if (is_product) {
        const Panels panels{filters.panel(0, first_strip), job.depth(), job.depth(), kPanelWidth};
        multiply_block({x, y.rows, job.depth(), job.depth()}, panels, y, finish.at(start, left));
        return;
      }
      const Cuts cuts(y.rows, Forward::kMostRows);
      for (int64_t k = 0, row = 0; k < cuts.count; row += cuts.size(k++)) {
        for (int64_t strip = first_strip; strip < end_strip; ++strip) {
          block.run(x, bands.positions() + row, start + row, cuts.size(k), Strip(job, strip));
        }
        activate_unless_clamped(part_of(y, row, 0, cuts.size(k), y.columns), finish);
      }
    });
  };
  parallel_for_with_room<float>(bands.count() * strips, grain_for(work), bands.room_size(), run);
}

/// Lays out a strip of y's rows as panels. Columns past the strip's hold anything: their sums aren't used.
void pack_rows(const Convolution& job, const Strip& strip, int64_t position, int64_t count, float* to) {
  const Tag d;
  const int64_t outputs = job.outputs();
  const int64_t room = job.y.size() - (position * outputs) - strip.first;
  for (int64_t v = 0; v < strip.vectors; ++v) {
    float* const column = to + (v < 2 ? v * kLanes : kMostPositions * kPanelWidth);
    const float* const from = job.y.as<float>() + (position * outputs) + strip.first;
    for (int64_t row = 0, at = v * kLanes; row < count; ++row, at += outputs) {
      const bool fits = at + kLanes <= room;
      hn::Store(fits ? hn::LoadU(d, from + at) : hn::Zero(d), d, column + (row * kPanelWidth));
      if (!fits) std::copy(from + at, from + room, column + (row * kPanelWidth));
    }
  }
}

/// Adds what a band gives to a strip of the weight gradient, whose rows at `sums` are `strip.width()` long.
void add_band(const Convolution& job, const Bands& bands, int64_t band, const float* x, const int64_t* terms,
              const Strip& strip, float* sums, bool is_first) {
  alignas(64) float packed[2 * kMostPositions * kPanelWidth];
  const int64_t start = bands.first_position(band);
  const Cuts blocks(bands.first_position(band + 1) - start, kMostPositions);
  const Cuts cuts(job.depth(), strip.height());
  const int64_t width = strip.width();
  TileJob tile{x + bands.group_offset(strip.group), {}, {},    {}, packed,
               kMostPositions * kPanelWidth,        {}, width, {}, width};
  for (int64_t block = 0, position = 0; block < blocks.count; position += blocks.size(block++)) {
    tile.terms = bands.positions() + position;
    tile.depth = blocks.size(block);
    pack_rows(job, strip, start + position, tile.depth, packed);
    for (int64_t k = 0, row = 0; k < cuts.count; row += cuts.size(k++)) {
      tile.rows = terms + row;
      tile.ahead = tile.out = sums + (row * width);
      tile.earlier = is_first && block == 0 ? nullptr : tile.out;
      strip.tile(cuts.size(k))(tile);
    }
  }
}

/// The bands, which here depend on the shapes alone, are cut into parts whose sums are added in order.
void weight_gradient(const Convolution& job) {
  constexpr int64_t kMostParts = 16;
  constexpr int64_t kMostPartialValues = int64_t{1} << 19;
  const Bands bands(job);
  const Scratch terms = bands.terms(Bands::Order::kTapsOutside);
  const int64_t strips = job.groups * Strip::per_group(job);
  const int64_t depth = job.depth();
  const int64_t group_size = depth * ceil_div(job.outputs() / job.groups, kLanes) * kLanes;
  const int64_t size = checked_multiply(job.groups, group_size);
  const int64_t parts = std::clamp<int64_t>(std::min(bands.count(), kMostPartialValues / size), 1, kMostParts);
  const Scratch memory = Scratch::of<float>(parts * size);
  const auto sums_of = [&](int64_t part, const Strip& strip) {
    return memory.as<float>() + (part * size) + (strip.group * group_size) + (strip.panel * kPanelWidth * depth);
  };
  const auto run = [&](int64_t begin, int64_t end, float* room) {
    const Bands::Reader reader(bands, room);
    for_each_row_part(begin, end, strips, [&](int64_t part, int64_t first_strip, int64_t end_strip) {
      const int64_t first = part * bands.count() / parts;
      for (int64_t band = first; band < (part + 1) * bands.count() / parts; ++band) {
        const float* const x = reader.read(band);
        for (int64_t number = first_strip; number < end_strip; ++number) {
          const Strip strip(job, number);
          add_band(job, bands, band, x, terms.as<int64_t>(), strip, sums_of(part, strip), band == first);
        }
      }
    });
  };
  parallel_for_with_room<float>(parts * strips, grain_for(job.positions() / parts * depth), bands.room_size(), run);
  parallel_for(strips, grain_for(parts * depth * kPanelWidth), [&](int64_t begin, int64_t end) {
    for (int64_t number = begin; number < end; ++number) {
      const Strip strip(job, number);
      float* const total = sums_of(0, strip);
      for (int64_t part = 1; part < parts; ++part) {
        std::transform(total, total + (depth * strip.width()), sums_of(part, strip), total, std::plus());
      }
      copy_short_rows(job.w.as<float>() + strip.first, job.outputs(), total, strip.width(), depth, strip.columns);
    }
  });
}

}  // namespace
}  // namespace ndops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ndops::cpu {

HWY_EXPORT(forward);
HWY_EXPORT(weight_gradient);

void convolve_directly(const Convolution& job, const PackedFilters& filters, const Finish& finish) {
  NDOPS_DISPATCH(forward)(job, filters, finish);
}

void find_weight_gradient_directly(const Convolution& job) { NDOPS_DISPATCH(weight_gradient)(job); }

}  // namespace ndops::cpu
#endif
