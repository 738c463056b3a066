// A block of the left operand stays in the L2 cache, and a group of panels in the L1 cache while its rows pass by. The
// tiles share the job of prefetching the next group, so weights stream from memory at an even rate.

#include "cpu/block_product.h"

#include "cpu/isa.h"
#include "ops/strided.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/block_product.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "cpu/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ndops::cpu::HWY_NAMESPACE {
namespace {

/// Floats in a group of panels.
constexpr int64_t kGroupSize = 4096;
/// Terms between visits to c. Each such pass is summed from zero, which keeps the rounding error of a long sum small.
constexpr int64_t kDepth = kPanelWidth > 16 ? 128 : 256;
/// Floats in a block of the left operand: half of a small L2 cache.
constexpr int64_t kBlockSize = 57344;
/// Rows of a page or more fall evenly on the L2 cache's sets, whatever their stride.
constexpr int64_t kSlabDepth = 1024;
constexpr int64_t kMostBlockRows = 264;

/// Some rows times some panels, over one block of terms.
struct Strip {
  const float* const* starts;  // of the first row's first segment in this block
  int64_t segments;
  int64_t length;
  int64_t offset;  // into that segment
  int64_t depth;
  const float* b;
  int64_t panel_stride;
  int64_t b_stride;
  int64_t tiles;
  int64_t ahead;       // bytes from a panel to what its tile prefetches
  int64_t ahead_step;  // bytes for every two terms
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

/// Takes a number, since the address may lie past the end of the array.
HWY_INLINE void prefetch(std::uintptr_t address) { __builtin_prefetch(reinterpret_cast<const void*>(address), 0, 2); }

#define NDOPS_FOR_EACH_SUM(statement)                                         \
  _Pragma("GCC unroll 12") for (int row = 0; row < kRows; ++row) {            \
    _Pragma("GCC unroll 8") for (int v = 0; v < kVectors; ++v) { statement; } \
  }

template <int kRows, int kVectors>
HWY_INLINE void add_term(TileVector (&sums)[kRows][kVectors], const float* const (&a)[kRows], int64_t k, const float* b,
                         int64_t panel_stride) {
  const TileTag d;
  TileVector terms[kVectors];
#pragma GCC unroll 8
  for (int v = 0; v < kVectors; ++v) terms[v] = hn::LoadU(d, b + (v / 2 * panel_stride) + (v % 2 * kTileLanes));
  NDOPS_FOR_EACH_SUM(sums[row][v] = hn::MulAdd(hn::Set(d, a[row][k]), terms[v], sums[row][v]))
}

template <int kRows, int kVectors>
HWY_INLINE void store_tile(TileVector (&sums)[kRows][kVectors], const Strip& strip, int64_t column) {
  const TileTag d;
  float* const c = strip.c + column;
  const int64_t stride = strip.c_stride;
  if (strip.continues) {
    NDOPS_FOR_EACH_SUM(sums[row][v] = hn::Add(sums[row][v], hn::LoadU(d, c + (row * stride) + (v * kTileLanes))))
  }
  if (strip.bias != nullptr) {
    NDOPS_FOR_EACH_SUM(sums[row][v] = hn::Add(sums[row][v], hn::LoadU(d, strip.bias + column + (v * kTileLanes))))
  }
  if (strip.residual != nullptr) {
    const float* const residual = strip.residual + column;
    NDOPS_FOR_EACH_SUM(
        sums[row][v] = hn::Add(sums[row][v], hn::LoadU(d, residual + (row * strip.residual_stride) + (v * kTileLanes))))
  }
  if (strip.clamps) {
    NDOPS_FOR_EACH_SUM(sums[row][v] = clamped(sums[row][v], hn::Set(d, strip.low), hn::Set(d, strip.high)))
  }
  NDOPS_FOR_EACH_SUM(hn::StoreU(sums[row][v], d, c + (row * stride) + (v * kTileLanes)))
}

template <int kRows, int kVectors>
HWY_NOINLINE void multiply_strip(const Strip& strip) {
  for (int64_t tile = 0; tile < strip.tiles; ++tile) {
    const int64_t column = tile * kVectors * kTileLanes;
    const int64_t panel_stride = strip.panel_stride;
    const int64_t b_stride = strip.b_stride;
    const float* b = strip.b + (tile * (kVectors / 2) * panel_stride);
    std::uintptr_t ahead = reinterpret_cast<std::uintptr_t>(b) + strip.ahead;
    const int64_t ahead_step = strip.ahead_step;
#pragma GCC unroll 12
    for (int row = 0; row < kRows; ++row) __builtin_prefetch(strip.c + (row * strip.c_stride) + column + kTileLanes);
    if (strip.residual != nullptr) {
#pragma GCC unroll 12
      for (int row = 0; row < kRows; ++row) {
        __builtin_prefetch(strip.residual + (row * strip.residual_stride) + column + kTileLanes);
      }
    }

    TileVector sums[kRows][kVectors];
    NDOPS_FOR_EACH_SUM(sums[row][v] = hn::Zero(TileTag()))
    const float* const* starts = strip.starts;
    for (int64_t left = strip.depth, k = strip.offset; left > 0; ++starts, k = 0) {
      const float* a[kRows];
#pragma GCC unroll 12
      for (int row = 0; row < kRows; ++row) a[row] = starts[row * strip.segments];
      const int64_t end = std::min(strip.length, k + left);
      left -= end - k;
      for (; k < end - 3; k += 4) {
#pragma GCC unroll 4
        for (int step = 0; step < 4; ++step, b += b_stride) {
          add_term(sums, a, k + step, b, panel_stride);
          if (kVectors <= 2 && step % 2 == 0) prefetch(std::exchange(ahead, ahead + ahead_step));
        }
      }
#pragma GCC unroll 1
      for (; k < end; ++k, b += b_stride) add_term(sums, a, k, b, panel_stride);
    }
    store_tile(sums, strip, column);
  }
}

#undef NDOPS_FOR_EACH_SUM

using StripFunction = void (*)(const Strip&);

template <int kVectors, int... kLess>
constexpr std::array<StripFunction, kTileRows> strip_table(std::integer_sequence<int, kLess...> /*rows*/) {
  return {multiply_strip<kLess + 1, kVectors>...};
}
constexpr auto kWholeStrips = strip_table<2>(std::make_integer_sequence<int, kTileRows>());
constexpr auto kHalfStrips = strip_table<1>(std::make_integer_sequence<int, kTileRows>());

/// The last columns, fewer than a panel's. Unless they fill one vector, they go through a buffer.
void multiply_edge(Strip strip, int64_t rows, int64_t columns) {
  strip.tiles = 1;
  const StripFunction multiply = (columns <= kTileLanes ? kHalfStrips : kWholeStrips)[rows - 1];
  if (columns == kTileLanes) {
    multiply(strip);
    return;
  }
  HWY_ALIGN float sums[kTileRows * kPanelWidth];
  Strip plain = strip;
  plain.c = sums;
  plain.c_stride = kPanelWidth;
  plain.bias = plain.residual = nullptr;
  plain.continues = plain.clamps = false;
  multiply(plain);
  for (int64_t row = 0; row < rows; ++row) {
    float* const c = strip.c + (row * strip.c_stride);
#pragma GCC unroll 1
    for (int64_t column = 0; column < columns; ++column) {
      const hn::CappedTag<float, 1> d;
      float sum = sums[(row * kPanelWidth) + column];
      if (strip.continues) sum += c[column];
      if (strip.bias != nullptr) sum += strip.bias[column];
      if (strip.residual != nullptr) sum += strip.residual[(row * strip.residual_stride) + column];
      const auto x = hn::Set(d, sum);
      hn::StoreU(strip.clamps ? clamped(x, hn::Set(d, strip.low), hn::Set(d, strip.high)) : x, d, c + column);
    }
  }
}

/// Runs a strip, which starts at its first row, down all of them. The tiles are of even height, since a low one has
/// too few accumulators to hide the latency of an FMA.
HWY_INLINE void multiply_group(Strip& strip, int64_t rows, int64_t columns) {
  const int64_t count = ceil_div(rows, kTileRows);
  const auto share = static_cast<int64_t>((static_cast<std::uint32_t>(2 * sizeof(float) * kPanelWidth + count) - 1) /
                                          static_cast<std::uint32_t>(count));
  strip.ahead_step = strip.b_stride == kPanelWidth ? share : 0;
  const int64_t low = static_cast<std::uint32_t>(rows) / static_cast<std::uint32_t>(count);
  const int64_t taller = rows - (low * count);
  // One or two rows take several panels at once, for the same reason.
  const bool is_wide = rows <= 2 && columns == (rows == 1 ? 4 : 2) * kPanelWidth;
  const int64_t whole = columns / kPanelWidth;
  strip.tiles = is_wide ? 1 : whole;
  for (int64_t k = 0; k < count; ++k) {
    const int64_t height = low + (k < taller ? 1 : 0);
    if (is_wide) {
      (rows == 1 ? multiply_strip<1, 8> : multiply_strip<2, 4>)(strip);
    } else if (whole > 0) {
      kWholeStrips[height - 1](strip);
    }
    if (const int64_t done = whole * kPanelWidth; done < columns) {
      Strip edge = strip;
      edge.b += whole * strip.panel_stride;
      edge.c += done;
      if (edge.bias != nullptr) edge.bias += done;
      if (edge.residual != nullptr) edge.residual += done;
      multiply_edge(edge, height, columns - done);
    }
    if (k + 1 == count) break;
    strip.starts += height * strip.segments;
    strip.c += height * strip.c_stride;
    if (strip.residual != nullptr) strip.residual += height * strip.residual_stride;
    strip.ahead += strip.ahead_step * strip.depth / 2;
  }
}

int64_t even_part(int64_t total, int64_t most, int64_t step) {
  return total <= most ? total : ceil_div(ceil_div(total, ceil_div(total, most)), step) * step;
}

int64_t depth_of_block(int64_t depth) { return std::max<int64_t>(even_part(depth, kDepth, 16), 1); }

/// The terms from `first` that b holds, for rows that fit the L2 cache.
void multiply_slab(const GatheredRows& a, int64_t first, int64_t block, const Panels& b, const blas::Matrix<float>& c,
                   const Finish& finish, bool accumulates) {
  // Activations that are too long for a tile run on several groups at once, before those leave the cache.
  constexpr int64_t kActivatedColumns = 128;
  const Activation activation = finish.epilogue.activation;
  const bool activates_later = activation != Activation::kNone && activation != Activation::kClamp;
  const int64_t panels = c.rows <= 2 ? 4 / c.rows : std::max<int64_t>(kGroupSize / kPanelWidth / block, 1);
  const int64_t width = panels * kPanelWidth;
  int64_t activated = 0;
  for (int64_t column = 0; column < c.columns; column += width) {
    const int64_t columns = std::min(width, c.columns - column);
    for (int64_t k = 0; k == 0 || k < b.depth; k += block) {
      const bool is_last = k + block >= b.depth;
      const Finish here = is_last ? finish.at(0, column) : Finish{};
      const int64_t segment = first + k < a.length || a.length == 0 ? 0 : (first + k) / a.length;
      const int64_t to_next = is_last ? (width * b.column_stride) - (k * b.row_stride) : block * b.row_stride;
      Strip strip{.starts = a.starts + segment,
                  .segments = a.segments,
                  .length = a.length,
                  .offset = first + k - (segment * a.length),
                  .depth = std::min(block, b.depth - k),
                  .b = b.from(column).data + (k * b.row_stride),
                  .panel_stride = kPanelWidth * b.column_stride,
                  .b_stride = b.row_stride,
                  .tiles = 0,
                  .ahead = to_next * int64_t{sizeof(float)},
                  .ahead_step = 0,
                  .c = c.data + column,
                  .c_stride = c.row_stride,
                  .bias = here.bias,
                  .residual = here.residual,
                  .residual_stride = here.residual_stride,
                  .low = static_cast<float>(here.epilogue.low),
                  .high = static_cast<float>(here.epilogue.high),
                  .continues = accumulates || k > 0,
                  .clamps = here.epilogue.activation == Activation::kClamp};
      multiply_group(strip, c.rows, columns);
    }
    const int64_t end = column + columns;
    if (activates_later && (end - activated >= kActivatedColumns || end == c.columns)) {
      finish_block(part_of(c, 0, activated, c.rows, end - activated), {finish.epilogue});
      activated = end;
    }
  }
}

struct Blocking {
  Blocking(int64_t all_rows, int64_t depth)
      : block(depth_of_block(depth)), slab(std::max(depth, block)), rows(all_rows) {
    if (all_rows <= kMostBlockRows && all_rows * depth <= kBlockSize) return;
    if (depth > kSlabDepth) slab = even_part(ceil_div(depth, block), kSlabDepth / block, 1) * block;
    rows = even_part(all_rows, std::min(ceil_div(kBlockSize / slab, kTileRows) * kTileRows, kMostBlockRows), kTileRows);
  }

  int64_t block;
  int64_t slab;  ///< Whole blocks.
  int64_t rows;
};

Panels terms_of(const Panels& b, int64_t first, int64_t count) {
  return {b.data + (first * b.row_stride), std::min(count, b.depth - first), b.column_stride, b.row_stride};
}

void multiply_gathered(const GatheredRows& a, const Panels& b, const blas::Matrix<float>& c, const Finish& finish,
                       bool accumulates) {
  const Blocking blocking(c.rows, b.depth);
  for (int64_t row = 0; row < c.rows; row += blocking.rows) {
    for (int64_t k = 0; k == 0 || k < b.depth; k += blocking.slab) {
      multiply_slab({a.starts + (row * a.segments), a.segments, a.length}, k, blocking.block,
                    terms_of(b, k, blocking.slab), part_of(c, row, 0, blocking.rows, c.columns),
                    k + blocking.slab >= b.depth ? finish.at(row, 0) : Finish{}, accumulates || k > 0);
    }
  }
}

/// Whether a block's rows would crowd into a few of the L2 cache's sets, and be read often enough for that to matter.
bool is_crowded(int64_t stride, const Blocking& blocking, int64_t columns) {
  const int64_t period = stride & -stride;
  return period > blocking.slab && blocking.rows * period > kBlockSize + (kBlockSize / 4) && columns > 4 * kPanelWidth;
}

void multiply_strided(const blas::Matrix<const float>& a, const Panels& b, const blas::Matrix<float>& c,
                      const Finish& finish, bool accumulates) {
  const Blocking blocking(c.rows, b.depth);
  const bool copies = !has_contiguous_rows(a) || is_crowded(a.row_stride, blocking, c.columns);
  const int64_t copy_stride = spread_stride(blocking.slab);
  OperandRoom room(copies ? blocking.rows * copy_stride : 0);
  const float* starts[kMostBlockRows];
  for (int64_t row = 0; row < c.rows; row += blocking.rows) {
    const blas::Matrix<float> results = part_of(c, row, 0, blocking.rows, c.columns);
    for (int64_t k = 0; k == 0 || k < b.depth; k += blocking.slab) {
      blas::Matrix<const float> part = part_of(a, row, k, results.rows, blocking.slab);
      if (copies) part = copy_rows(part, room.data(), copy_stride);
      for (int64_t n = 0; n < results.rows; ++n) starts[n] = part.data + (n * part.row_stride);
      multiply_slab({starts, 1, part.columns}, 0, blocking.block, terms_of(b, k, blocking.slab), results,
                    k + blocking.slab >= b.depth ? finish.at(row, 0) : Finish{}, accumulates || k > 0);
    }
  }
}

}  // namespace
}  // namespace ndops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ndops::cpu {

HWY_EXPORT(depth_of_block);
HWY_EXPORT(multiply_gathered);
HWY_EXPORT(multiply_strided);

int64_t block_depth(int64_t depth) { return NDOPS_DISPATCH(depth_of_block)(depth); }

void multiply_block(const blas::Matrix<const float>& a, const Panels& b, const blas::Matrix<float>& c,
                    const Finish& finish, bool accumulates) {
  NDOPS_DISPATCH(multiply_strided)(a, b, c, finish, accumulates);
}

void multiply_block(const GatheredRows& a, const Panels& b, const blas::Matrix<float>& c, const Finish& finish,
                    bool accumulates) {
  NDOPS_DISPATCH(multiply_gathered)(a, b, c, finish, accumulates);
}

}  // namespace ndops::cpu
#endif
