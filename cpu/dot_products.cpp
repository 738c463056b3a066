#include "cpu/dot_products.h"

#include <algorithm>

#include "cpu/isa.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/dot_products.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "cpu/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ndops::cpu::HWY_NAMESPACE {
namespace {

using std::int64_t;

constexpr int kColumns = 4;
constexpr int kMostRows = 3;
/// Each lane sums 256 terms from zero.
constexpr int64_t kDepth = 256 * kTileLanes;

HWY_INLINE void sum_lanes(const TileVector (&sums)[kColumns], float* totals) {
  const TileTag d;
#if HWY_TARGET == HWY_AVX2
  const auto pair = [&](int k) HWY_ATTR {
    return hn::Add(hn::InterleaveLower(d, sums[k], sums[k + 2]), hn::InterleaveUpper(d, sums[k], sums[k + 2]));
  };
  const TileVector halves = hn::Add(hn::InterleaveLower(d, pair(0), pair(1)), hn::InterleaveUpper(d, pair(0), pair(1)));
  const hn::Half<TileTag> quad;
  hn::StoreU(hn::Add(hn::LowerHalf(quad, halves), hn::UpperHalf(quad, halves)), quad, totals);
#else
  for (int k = 0; k < kColumns; ++k) totals[k] = hn::GetLane(hn::SumOfLanes(d, sums[k]));
#endif
}

/// Over the terms from `begin` to `end`.
template <int kRows>
HWY_INLINE void dot_tile(const float* a, int64_t a_stride, const float* const (&b)[kColumns], int64_t begin,
                         int64_t end, float (&totals)[kMostRows][kColumns]) {
  const TileTag d;
  TileVector sums[kRows][kColumns];
#pragma GCC unroll 12
  for (int n = 0; n < kRows * kColumns; ++n) sums[n / kColumns][n % kColumns] = hn::Zero(d);
  int64_t k = begin;
  for (; k + kTileLanes <= end; k += kTileLanes) {
#pragma GCC unroll 4
    for (int column = 0; column < kColumns; ++column) {
      const TileVector terms = hn::LoadU(d, b[column] + k);
#pragma GCC unroll 3
      for (int row = 0; row < kRows; ++row) {
        sums[row][column] = hn::MulAdd(hn::LoadU(d, a + (row * a_stride) + k), terms, sums[row][column]);
      }
    }
  }
#pragma GCC unroll 3
  for (int row = 0; row < kRows; ++row) sum_lanes(sums[row], totals[row]);
  for (int64_t last = 0; last < (end - k) % kTileLanes; ++last) {
    for (int row = 0; row < kRows; ++row) {
      for (int column = 0; column < kColumns; ++column) {
        totals[row][column] += a[(row * a_stride) + k + last] * b[column][k + last];
      }
    }
  }
}

void multiply(const blas::Matrix<const float>& a, const blas::Matrix<const float>& b, const blas::Matrix<float>& c,
              bool accumulates) {
  for (int64_t first = 0; first < c.columns; first += kColumns) {
    const int64_t columns = std::min<int64_t>(kColumns, c.columns - first);
    const float* starts[kColumns];  // Past the edge, the last is repeated.
    for (int64_t n = 0; n < kColumns; ++n) starts[n] = b.data + ((first + std::min(n, columns - 1)) * b.column_stride);
    for (int64_t k = 0; k == 0 || k < a.columns; k += kDepth) {
      const int64_t end = std::min(k + kDepth, a.columns);
      for (int64_t row = 0; row < c.rows; row += kMostRows) {
        const int64_t rows = std::min<int64_t>(kMostRows, c.rows - row);
        const float* const factors = a.data + (row * a.row_stride);
        float totals[kMostRows][kColumns];
        if (rows == 1) {
          dot_tile<1>(factors, a.row_stride, starts, k, end, totals);
        } else if (rows == 2) {
          dot_tile<2>(factors, a.row_stride, starts, k, end, totals);
        } else {
          dot_tile<3>(factors, a.row_stride, starts, k, end, totals);
        }
        for (int64_t m = 0; m < rows; ++m) {
          float* to = c.data + ((row + m) * c.row_stride) + (first * c.column_stride);
          for (int64_t n = 0; n < columns; ++n, to += c.column_stride) {
            *to = accumulates || k > 0 ? *to + totals[m][n] : totals[m][n];
          }
        }
      }
    }
  }
}

}  // namespace
}  // namespace ndops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ndops::cpu {

HWY_EXPORT(multiply);

void dot_products(const blas::Matrix<const float>& a, const blas::Matrix<const float>& b, const blas::Matrix<float>& c,
                  bool accumulates) {
  NDOPS_DISPATCH(multiply)(a, b, c, accumulates);
}

}  // namespace ndops::cpu
#endif
