#include "ops/difference_sums.h"

#include "cpu/registration.h"
#include "cpu/threshold.h"
#include "ops/compute_type.h"

namespace ndops::cpu {
namespace {

constexpr int64_t kTile = 128;

/// Adds the terms at one depth to a tile of sums. Bit k of kVarying says that operand k varies along the tile; with
/// that and the term known, the loop vectorises.
template <class T, DifferenceTerm kTerm, unsigned kVarying>
void add_terms(T* __restrict sums, const T* __restrict x, const T* __restrict y, const T* __restrict weights,
               int64_t width) {
  const auto add = [&](int64_t k) {
    const T term = difference_term(kTerm, x[(kVarying & 1U) != 0 ? k : 0], y[(kVarying & 2U) != 0 ? k : 0]);
    sums[k] += weights[(kVarying & 4U) != 0 ? k : 0] * term;
  };
  // At -O2, GCC vectorises only loops that leave no remainder.
  const int64_t whole = width & ~int64_t{3};
#pragma GCC unroll 4
  for (int64_t k = 0; k < whole; ++k) add(k);
  for (int64_t k = whole; k < width; ++k) add(k);
}

template <class T>
auto adder_for(const DifferenceSum& job) {
  constexpr unsigned kPatterns = 8;
  constexpr unsigned kTerms = static_cast<unsigned>(DifferenceTerm::kUnequal) + 1;
  static constexpr auto kAdders = []<unsigned... kIndex>(std::integer_sequence<unsigned, kIndex...>) {
    return std::array{&add_terms<T, static_cast<DifferenceTerm>(kIndex / kPatterns), kIndex % kPatterns>...};
  }(std::make_integer_sequence<unsigned, kTerms * kPatterns>());
  const auto& [x, y, weights] = job.operands;
  return kAdders.at((static_cast<int64_t>(job.term) * kPatterns) + x.column_stride + (2 * y.column_stride) +
                    (4 * weights.column_stride));
}

template <class T>
void sum_differences(const DifferenceSum& job) {
  const auto add = adder_for<T>(job);
  const auto sum_tile = [&](int64_t row, int64_t first) {
    const int64_t width = std::min(kTile, job.columns - first);
    const auto at = [&](const DifferenceSum::Operand& from, int64_t depth) {
      return static_cast<const T*>(from.data) + (row * from.row_stride) + (depth * from.depth_stride) +
             (first * from.column_stride);
    };
    std::array<double, kTile> totals{};
    for (int64_t start = 0; start < job.depth; start += kTermsPerPartialSum) {
      std::array<T, kTile> sums{};
      for (int64_t depth = start; depth < std::min(start + kTermsPerPartialSum, job.depth); ++depth) {
        add(sums.data(), at(job.operands[0], depth), at(job.operands[1], depth), at(job.operands[2], depth), width);
      }
      for (int64_t k = 0; k < width; ++k) totals[k] += sums[k];
    }
    T* const out = static_cast<T*>(job.out) + (row * job.columns) + first;
    for (int64_t k = 0; k < width; ++k) out[k] = static_cast<T>(totals[k]);
  };
  // Neighbouring tasks share their columns, which keeps those in the cache.
  parallel_for(job.rows * ceil_div(job.columns, kTile), grain_for(job.depth * std::min(kTile, job.columns)),
               [&](int64_t begin, int64_t end) {
                 for (int64_t task = begin; task < end; ++task) sum_tile(task % job.rows, task / job.rows * kTile);
               });
}

void difference_sum(const KernelCall& call) {
  visit_real_type(call.outputs[0].dtype(), [&]<class T>() { sum_differences<T>(difference_sum_of(call)); });
}

NDOPS_CPU_KERNEL(difference_sum, {.run = difference_sum});

}  // namespace
}  // namespace ndops::cpu
