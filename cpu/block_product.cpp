// A block of the left operand stays in the L2 cache, and a group of panels in the L1 cache while its rows pass by. The
// tiles share the job of prefetching the next group, so weights stream from memory at an even rate.

#include "cpu/block_product.h"

#include "cpu/isa.h"
#include "ops/strided.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/block_product.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "cpu/strip-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ndops::cpu::HWY_NAMESPACE {
namespace {

/// Floats in a group of panels: three quarters of the L1 cache.
constexpr int64_t kGroupSize = 6144;
/// Terms between visits to c. Each such pass is summed from zero, which keeps the rounding error of a long sum small.
constexpr int64_t kDepth = kPanelWidth > 16 ? 192 : 384;
/// Floats in a block of the left operand: half of a small L2 cache.
constexpr int64_t kBlockSize = 61440;
/// Rows of a page or more fall evenly on the L2 cache's sets, whatever their stride.
constexpr int64_t kSlabDepth = 1152;
constexpr int64_t kMostBlockRows = 264;

/// From this many tiles on, one line for every four terms of each more than covers the next panel. None is then lower
/// than kLowestLeanTile.
constexpr int64_t kTilesForLean = 5;
constexpr int kLowestLeanTile = (((kTilesForLean - 1) * kTileRows) + 1) / kTilesForLean;

template <int kVectors, bool kIsLean, int... kLess>
constexpr auto strip_table(std::integer_sequence<int, kLess...> /*rows*/) {
  return std::array{multiply_strip < kLess + 1, kVectors, kIsLean && kLess + 1 >= kLowestLeanTile > ...};
}
constexpr auto kLeanStrips = strip_table<2, true>(std::make_integer_sequence<int, kTileRows>());
constexpr auto kWholeStrips = strip_table<2, false>(std::make_integer_sequence<int, kTileRows>());
constexpr auto kHalfStrips = strip_table<1, false>(std::make_integer_sequence<int, kTileRows>());

HWY_INLINE Strip from_column(Strip strip, int64_t column) {
  strip.b += column / kPanelWidth * strip.panel_stride;
  strip.c += column;
  if (strip.bias != nullptr) strip.bias += column;
  if (strip.residual != nullptr) strip.residual += column;
  return strip;
}

/// The last columns, fewer than a panel's. Unless they fill one vector, they go through a buffer.
void multiply_edge(const Strip& strip, int64_t rows, int64_t columns) {
  const auto multiply = (columns <= kTileLanes ? kHalfStrips : kWholeStrips)[rows - 1];
  if (columns == kTileLanes) {
    multiply(strip, 1);
    return;
  }
  HWY_ALIGN float sums[kTileRows * kPanelWidth];
  Strip plain = strip;
  plain.c = sums;
  plain.c_stride = kPanelWidth;
  plain.bias = plain.residual = nullptr;
  plain.continues = plain.clamps = false;
  multiply(plain, 1);
  const hn::CappedTag<float, 1> d;
  for (int64_t row = 0; row < rows; ++row) {
    float* const c = strip.c + (row * strip.c_stride);
    for (int64_t column = 0; column < columns; ++column) {
      float sum = sums[(row * kPanelWidth) + column];
      if (strip.continues) sum += c[column];
      if (strip.bias != nullptr) sum += strip.bias[column];
      if (strip.residual != nullptr) sum += strip.residual[(row * strip.residual_stride) + column];
      const auto x = hn::Set(d, sum);
      hn::StoreU(strip.clamps ? clamped(x, hn::Set(d, strip.low), hn::Set(d, strip.high)) : x, d, c + column);
    }
  }
}

HWY_INLINE void multiply_across(const Strip& strip, int64_t rows, int64_t columns, bool is_lean) {
  const int64_t whole = columns / kPanelWidth;
  if (whole > 0) (is_lean ? kLeanStrips : kWholeStrips)[rows - 1](strip, whole);
  if (columns % kPanelWidth > 0) multiply_edge(from_column(strip, whole * kPanelWidth), rows, columns % kPanelWidth);
}

/// A tile of one or two rows has too few sums to hide the latency of an FMA, so it takes several panels.
constexpr int64_t panels_in_a_tile(int64_t rows) { return rows == 1 ? 4 : (rows == 2 ? 2 : 1); }

/// Runs a strip, which starts at its first row, down all of them. For the same reason the tiles are of even height.
HWY_INLINE void multiply_group(Strip& strip, int64_t rows, int64_t columns, bool is_lean, int64_t ahead_of_next_tile) {
  if (rows <= 2) {
    const int64_t tiles = columns / kPanelWidth / panels_in_a_tile(rows);
    const int64_t done = tiles * panels_in_a_tile(rows) * kPanelWidth;
    if (tiles > 0) (rows == 1 ? multiply_strip<1, 8> : multiply_strip<2, 4>)(strip, tiles);
    if (done < columns) multiply_across(from_column(strip, done), rows, columns - done, false);
    return;
  }
  const int64_t count = ceil_div(rows, kTileRows);
  const int64_t low = rows / count;
  for (int64_t k = 0, taller = rows % count;; ++k) {
    const int64_t height = low + (k < taller ? 1 : 0);
    multiply_across(strip, height, columns, is_lean);
    if (k + 1 == count) return;
    strip.a += height * strip.a_stride;
    strip.c += height * strip.c_stride;
    if (strip.residual != nullptr) strip.residual += height * strip.residual_stride;
    strip.ahead += ahead_of_next_tile;
  }
}

int64_t even_part(int64_t total, int64_t most, int64_t step) {
  return total <= most ? total : ceil_div(ceil_div(total, ceil_div(total, most)), step) * step;
}

int64_t depth_of_block(int64_t depth) { return std::max<int64_t>(even_part(depth, kDepth, 16), 1); }

/// For an a that fits the L2 cache, and has contiguous rows.
void multiply_slab(const blas::Matrix<const float>& a, int64_t block, const Panels& b, const blas::Matrix<float>& c,
                   const Finish& finish, bool accumulates) {
  // Activations that are too long for a tile run on several groups at once, before those leave the cache.
  constexpr int64_t kActivatedColumns = 128;
  constexpr int64_t kBytes = sizeof(float);
  const Activation activation = finish.epilogue.activation;
  const bool activates_later = activation != Activation::kNone && activation != Activation::kClamp;
  const int64_t tile_width = panels_in_a_tile(c.rows) * kPanelWidth;
  const int64_t width =
      c.columns * block <= kGroupSize ? c.columns : std::max(kGroupSize / block & -tile_width, tile_width);
  const bool is_packed = b.row_stride == kPanelWidth;
  const int64_t tiles = ceil_div(c.rows, kTileRows);
  const bool is_lean = is_packed && tiles >= kTilesForLean;
  const int64_t share = is_packed ? ceil_div((is_lean ? 4 : 1) * kPanelWidth * kBytes, tiles) : 0;
  int64_t activated = 0;
  for (int64_t column = 0; column < c.columns; column += width) {
    const int64_t columns = std::min(width, c.columns - column);
    for (int64_t k = 0; k == 0 || k < a.columns; k += block) {
      const bool is_last = k + block >= a.columns;
      const int64_t depth = std::min(block, a.columns - k);
      const Finish here = is_last ? finish.at(0, column) : Finish{};
      const int64_t to_next =
          is_packed && is_last ? (width * b.column_stride) - (k * kPanelWidth) : depth * b.row_stride;
      // For few rows, packed panels are fetched in four streams, which get far more out of memory than one. Each tile
      // takes its share. Panels that lie in a matrix are fetched row by row.
      Strip strip{.a = a.data + k,
                  .a_stride = a.row_stride,
                  .depth = depth,
                  .b = b.from(column).data + (k * b.row_stride),
                  .panel_stride = kPanelWidth * b.column_stride,
                  .b_stride = b.row_stride,
                  .ahead = to_next * kBytes,
                  .ahead_gap = (is_packed ? depth * kPanelWidth / 4 : b.row_stride) * kBytes,
                  .ahead_step = is_packed ? share : 4 * b.row_stride * kBytes,
                  .c = c.data + column,
                  .c_stride = c.row_stride,
                  .bias = here.bias,
                  .residual = here.residual,
                  .residual_stride = here.residual_stride,
                  .low = static_cast<float>(here.epilogue.low),
                  .high = static_cast<float>(here.epilogue.high),
                  .continues = accumulates || k > 0,
                  .clamps = here.epilogue.activation == Activation::kClamp};
      multiply_group(strip, c.rows, columns, is_lean, share * depth / 4);
    }
    const int64_t end = column + columns;
    if (activates_later && (end - activated >= kActivatedColumns || end == c.columns)) {
      finish_block(part_of(c, 0, activated, c.rows, end - activated), {finish.epilogue});
      activated = end;
    }
  }
}

void multiply_in_slabs(const blas::Matrix<const float>& a, const Panels& b, const blas::Matrix<float>& c,
                       const Finish& finish, bool accumulates) {
  if (c.rows == 0) return;
  const int64_t block = depth_of_block(b.depth);
  int64_t slab = std::max(b.depth, block);
  int64_t rows = c.rows;
  if (rows > kMostBlockRows || rows * slab > kBlockSize) {
    if (slab > kSlabDepth) slab = even_part(ceil_div(slab, block), kSlabDepth / block, 1) * block;
    rows = even_part(rows, std::min(ceil_div(kBlockSize / slab, kTileRows) * kTileRows, kMostBlockRows), kTileRows);
  }
  // Rows may crowd into a few of the L2 cache's sets, which matters if they are read often.
  const int64_t period = a.row_stride & -a.row_stride;
  const bool is_crowded = period > slab && rows * period > 2 * kBlockSize && c.columns > 4 * kPanelWidth;
  const bool copies = !has_contiguous_rows(a) || is_crowded;
  // One size for all blocks, since which of them a thread gets varies, and a warm loop mustn't need a new size.
  const int64_t needed = copies ? rows * spread_stride(slab) : 0;
  OperandRoom room(needed <= OperandRoom::kOnStack ? needed : std::max(needed, 3 * kBlockSize / 2));
  for (int64_t row = 0; row < c.rows; row += rows) {
    const blas::Matrix<float> results = part_of(c, row, 0, rows, c.columns);
    for (int64_t k = 0; k == 0 || k < b.depth; k += slab) {
      blas::Matrix<const float> part = part_of(a, row, k, results.rows, slab);
      if (copies) part = copy_rows(part, room.data(), spread_stride(slab));
      multiply_slab(part, block, {b.data + (k * b.row_stride), part.columns, b.column_stride, b.row_stride}, results,
                    k + slab >= b.depth ? finish.at(row, 0) : Finish{}, accumulates || k > 0);
    }
  }
}

}  // namespace
}  // namespace ndops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ndops::cpu {

HWY_EXPORT(depth_of_block);
HWY_EXPORT(multiply_in_slabs);

int64_t block_depth(int64_t depth) { return NDOPS_DISPATCH(depth_of_block)(depth); }

void multiply_block(const blas::Matrix<const float>& a, const Panels& b, const blas::Matrix<float>& c,
                    const Finish& finish, bool accumulates) {
  NDOPS_DISPATCH(multiply_in_slabs)(a, b, c, finish, accumulates);
}

}  // namespace ndops::cpu
#endif
