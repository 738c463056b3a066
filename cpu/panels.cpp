#include "cpu/panels.h"

#include "cpu/isa.h"
#include "ops/strided.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/panels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "cpu/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ndops::cpu::HWY_NAMESPACE {
namespace {

using Source = blas::Matrix<const float>;

void copy_elements(const Source& from, float* HWY_RESTRICT to, int64_t to_stride) {
  for (int64_t row = 0; row < from.rows; ++row) {
    for (int64_t column = 0; column < from.columns; ++column) {
      to[(row * to_stride) + column] = from.data[(row * from.row_stride) + (column * from.column_stride)];
    }
  }
}

#if HWY_TARGET != HWY_SCALAR
/// The place may lie past the end of the array.
HWY_INLINE void prefetch_at(const float* base, int64_t offset) {
  const std::uintptr_t address = reinterpret_cast<std::uintptr_t>(base) + (offset * sizeof(float));
  __builtin_prefetch(reinterpret_cast<const void*>(address), 0, 2);
}

using TurnTag = hn::CappedTag<float, HWY_ARCH_X86 && kTileLanes >= 8 ? 8 : 4>;
constexpr auto kTurned = static_cast<int64_t>(hn::MaxLanes(TurnTag()));

/// Makes 4 rows of kTurned elements from as many runs of 4. The loads put each run in its half of a vector, so no
/// shuffle crosses the halves.
HWY_INLINE void turn(const float* from, int64_t from_stride, float* to, int64_t to_stride) {
  const TurnTag d;
  const hn::Full128<float> quad;
  const auto load = [&](int k) HWY_ATTR {
#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3
    return hn::Combine(d, hn::LoadU(quad, from + ((k + 4) * from_stride)), hn::LoadU(quad, from + (k * from_stride)));
#else
    return hn::LoadU(quad, from + (k * from_stride));
#endif
  };
  const std::array runs = {load(0), load(1), load(2), load(3)};
  const auto low02 = hn::InterleaveLower(d, runs[0], runs[2]);
  const auto low13 = hn::InterleaveLower(d, runs[1], runs[3]);
  const auto high02 = hn::InterleaveUpper(d, runs[0], runs[2]);
  const auto high13 = hn::InterleaveUpper(d, runs[1], runs[3]);
  hn::StoreU(hn::InterleaveLower(d, low02, low13), d, to);
  hn::StoreU(hn::InterleaveUpper(d, low02, low13), d, to + to_stride);
  hn::StoreU(hn::InterleaveLower(d, high02, high13), d, to + (2 * to_stride));
  hn::StoreU(hn::InterleaveUpper(d, high02, high13), d, to + (3 * to_stride));
}

/// For a source whose columns are contiguous. Only kTurned of them are read at a time, since at a power-of-two stride
/// more would push each other out of the L1 cache.
void copy_transposed(const Source from, float* to, int64_t to_stride) {
  // At the edges, the last block overlaps the one before it.
  for (int64_t next_column = 0; next_column < from.columns; next_column += kTurned) {
    const int64_t column = std::min(next_column, from.columns - kTurned);
    const float* const first = from.data + (column * from.column_stride);
    for (int64_t next_row = 0; next_row < from.rows; next_row += 4) {
      const int64_t row = std::min(next_row, from.rows - 4);
      if (next_row % 16 == 0 || row + 4 == from.rows) {
#pragma GCC unroll 8
        for (int64_t k = 0; k < kTurned; ++k) prefetch_at(first + row + 3, (kTurned + k) * from.column_stride);
      }
      turn(first + row, from.column_stride, to + (row * to_stride) + column, to_stride);
    }
  }
}
#endif

void copy_matrix(const Source& source, float* to, int64_t to_stride) {
  const Source from = source;  // Stores of vectors may alias anything that is reached through a reference.
  const TileTag d;
  if (from.column_stride == 1 && from.columns >= kTileLanes) {
    const int64_t last = from.columns - kTileLanes;
    for (int64_t row = 0; row < from.rows; ++row) {
      const float* const in = from.data + (row * from.row_stride);
      float* const out = to + (row * to_stride);
      for (int64_t k = 0; k < last; k += kTileLanes) hn::StoreU(hn::LoadU(d, in + k), d, out + k);
      hn::StoreU(hn::LoadU(d, in + last), d, out + last);
    }
#if HWY_TARGET != HWY_SCALAR
  } else if (from.row_stride == 1 && from.rows >= 4 && from.columns >= kTurned) {
    copy_transposed(from, to, to_stride);
#endif
  } else {
    copy_elements(from, to, to_stride);
  }
}

/// A few rows at a time, so that both the reads and the writes are runs of several cache lines.
void pack_whole_panels(const Source b, float* to) {
  constexpr int64_t kRowsAtOnce = 8;
  const TileTag d;
  for (int64_t first = 0; first < b.rows; first += kRowsAtOnce) {
    const int64_t rows = std::min(kRowsAtOnce, b.rows - first);
    for (int64_t column = 0; column < b.columns; column += kPanelWidth) {
      const float* in = b.data + (first * b.row_stride) + column;
      float* out = to + (column * b.rows) + (first * kPanelWidth);
      for (int64_t row = 0; row < rows; ++row, in += b.row_stride, out += kPanelWidth) {
        hn::StoreU(hn::LoadU(d, in), d, out);
        hn::StoreU(hn::LoadU(d, in + kTileLanes), d, out + kTileLanes);
      }
    }
  }
}

Panels pack(const Source& b, float* to) {
  int64_t column = 0;
  if (b.column_stride == 1) {
    column = b.columns / kPanelWidth * kPanelWidth;
    pack_whole_panels(part_of(b, 0, 0, b.rows, column), to);
  }
  for (; column < b.columns; column += kPanelWidth) {
    float* const panel = to + (column * b.rows);
    if (column + kPanelWidth > b.columns) std::fill_n(panel, b.rows * kPanelWidth, 0.0F);
    // In pieces, since a transposing copy visits each line of the panel more than once.
    constexpr int64_t kRowsAtOnce = 4096 / kPanelWidth;
    for (int64_t row = 0; row < b.rows; row += kRowsAtOnce) {
      copy_matrix(part_of(b, row, column, kRowsAtOnce, kPanelWidth), panel + (row * kPanelWidth), kPanelWidth);
    }
  }
  return {to, b.rows, b.rows, kPanelWidth};
}

int64_t width() { return kPanelWidth; }

}  // namespace
}  // namespace ndops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ndops::cpu {

HWY_EXPORT(copy_matrix);
HWY_EXPORT(pack);
HWY_EXPORT(width);

int64_t panel_width() {
  static const int64_t columns = NDOPS_DISPATCH(width)();
  return columns;
}

int64_t packed_size(int64_t depth, int64_t columns) {
  const int64_t spare = panel_width() - 1;
  return checked_multiply((columns + spare) & ~spare, depth);
}

Panels pack_panels(const blas::Matrix<const float>& b, float* to) { return NDOPS_DISPATCH(pack)(b, to); }

blas::Matrix<const float> copy_rows(const blas::Matrix<const float>& from, float* to, int64_t to_stride) {
  NDOPS_DISPATCH(copy_matrix)(from, to, to_stride);
  return {to, from.rows, from.columns, to_stride};
}

}  // namespace ndops::cpu
#endif
