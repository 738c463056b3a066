#include "cpu/thin_products.h"

#include <algorithm>

#include "cpu/isa.h"
#include "cpu/panels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/thin_products.cpp"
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

void take_dots(const blas::Matrix<const float>& a, const blas::Matrix<const float>& b, const blas::Matrix<float>& c,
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

/// So many sums for each row stay in the L1 cache.
constexpr int64_t kSumsInARow = 1024;
constexpr int64_t kSumsPitch = kSumsInARow + 16;

/// Adds the first kTerms rows of b to each of kRows rows of sums, for the whole vectors from `begin` on.
template <int kRows, int kTerms, class D>
HWY_INLINE int64_t add_vectors(D d, const blas::Matrix<const float>& a, const float* b, int64_t b_stride, int64_t begin,
                               int64_t count, float* sums) {
  constexpr auto kStep = static_cast<int64_t>(hn::MaxLanes(D()));
  hn::Vec<D> factors[kRows][kTerms];
#pragma GCC unroll 8
  for (int n = 0; n < kRows * kTerms; ++n) {
    factors[n / kTerms][n % kTerms] = hn::Set(d, a.data[(n / kTerms * a.row_stride) + (n % kTerms * a.column_stride)]);
  }
  for (; begin + kStep <= count; begin += kStep) {
    hn::Vec<D> terms[kTerms];
#pragma GCC unroll 8
    for (int k = 0; k < kTerms; ++k) terms[k] = hn::LoadU(d, b + (k * b_stride) + begin);
#pragma GCC unroll 2
    for (int row = 0; row < kRows; ++row) {
      auto sum = hn::LoadU(d, sums + (row * kSumsPitch) + begin);
#pragma GCC unroll 8
      for (int k = 0; k < kTerms; ++k) sum = hn::MulAdd(factors[row][k], terms[k], sum);
      hn::StoreU(sum, d, sums + (row * kSumsPitch) + begin);
    }
  }
  return begin;
}

template <int kRows, int kTerms>
HWY_INLINE void add_rows(const blas::Matrix<const float>& a, const blas::Matrix<const float>& b, float* sums) {
  const int64_t done = add_vectors<kRows, kTerms>(TileTag(), a, b.data, b.row_stride, 0, b.columns, sums);
  if (done == b.columns) return;
  add_vectors<kRows, kTerms>(hn::CappedTag<float, 1>(), a, b.data, b.row_stride, done, b.columns, sums);
}

/// Takes kTerms rows of b at a time, from `k` on while there are as many, and returns where that ends.
template <int kTerms>
HWY_INLINE int64_t add_terms(const blas::Matrix<const float> a, const blas::Matrix<const float> b, int64_t k,
                             float* sums) {
  for (; k + kTerms <= b.rows; k += kTerms) {
    const blas::Matrix<const float> terms = part_of(b, k, 0, kTerms, b.columns);
    int64_t row = 0;
    for (; row + 2 <= a.rows; row += 2) {
      add_rows<2, kTerms>(part_of(a, row, k, 2, kTerms), terms, sums + (row * kSumsPitch));
    }
    if (row < a.rows) add_rows<1, kTerms>(part_of(a, row, k, 1, kTerms), terms, sums + (row * kSumsPitch));
  }
  return k;
}

void combine(const blas::Matrix<const float>& a, const blas::Matrix<const float>& b, const blas::Matrix<float>& c,
             bool accumulates) {
  constexpr int64_t kTermsFromZero = 256;
  HWY_ALIGN float sums[kMostCombinations * kSumsPitch];
  for (int64_t column = 0; column < c.columns; column += kSumsInARow) {
    for (int64_t first = 0; first < b.rows; first += kTermsFromZero) {
      const blas::Matrix<const float> factors = part_of(a, 0, first, a.rows, kTermsFromZero);
      const blas::Matrix<const float> terms = part_of(b, first, column, kTermsFromZero, kSumsInARow);
      for (int64_t row = 0; row < c.rows; ++row) std::fill_n(sums + (row * kSumsPitch), terms.columns, 0.0F);
      const int64_t done = add_terms<4>(factors, terms, 0, sums);
      add_terms<1>(factors, terms, done, sums);
      for (int64_t row = 0; row < c.rows; ++row) {
        const float* const from = sums + (row * kSumsPitch);
        float* const to = c.data + (row * c.row_stride) + column;
        if (accumulates || first > 0) {
          for (int64_t k = 0; k < terms.columns; ++k) to[k] += from[k];
        } else {
          std::copy_n(from, terms.columns, to);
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

HWY_EXPORT(take_dots);
HWY_EXPORT(combine);

void dot_products(const blas::Matrix<const float>& a, const blas::Matrix<const float>& b, const blas::Matrix<float>& c,
                  bool accumulates) {
  NDOPS_DISPATCH(take_dots)(a, b, c, accumulates);
}

void combine_rows(const blas::Matrix<const float>& a, const blas::Matrix<const float>& b, const blas::Matrix<float>& c,
                  bool accumulates) {
  NDOPS_DISPATCH(combine)(a, b, c, accumulates);
}

}  // namespace ndops::cpu
#endif
