// Ops that memory or vector math limits, and the cost of a call.

#include <benchmark/benchmark.h>

#include <cmath>
#include <cstring>
#include <ndops/ndops.hpp>

#include "comparison.h"

namespace ndops::bench {
namespace {

constexpr int64_t kSide = 4096;

using Work = std::function<NDArray(const NDArray&, const NDArray&)>;

/// `arrays_moved` counts the 16M-element arrays that the op reads and writes; the copy moves two.
void against_memcpy(const std::string& name, double target, double arrays_moved, const Work& work) {
  compare(name, "memcpy on all threads, bytes/s", target, [=] {
    const NDArray x = random_normal({kSide, kSide});
    const NDArray y = random_normal({kSide, kSide});
    const NDArray source = x.dup();
    const NDArray copy = NDArray::zeros({kSide, kSide});
    const auto threaded_copy = [=] {
      const float* const from = source.data<float>();
      float* const to = copy.mutable_data<float>();
      parallel_for(copy.size(), 1, [&](int64_t begin, int64_t end) {
        std::memcpy(to + begin, from + begin, (end - begin) * sizeof(float));
      });
    };
    return Contest{[=] { work(x, y); }, threaded_copy, arrays_moved / 2};
  });
}

template <class Scalar>
void against_scalar_loop(const std::string& op_name, NDArray (*op)(const NDArray&), Scalar function) {
  for (const int64_t size : {kSide * kSide, int64_t{1} << 18}) {
    for (const bool shared : {false, true}) {
      const bool is_large = size == kSide * kSide;
      const std::string name = text(op_name, is_large ? ", 16M" : ", 256K (in cache)", shared ? ", both threaded" : "");
      compare(name, text("std::", op_name, " loop", shared ? " on all threads" : ""), shared ? 0 : 5, [=] {
        const NDArray x = random_normal({size}, 0, 2);
        const NDArray out = NDArray::zeros({size});
        const auto loop = [=] {
          const float* const from = x.data<float>();
          float* const to = out.mutable_data<float>();
          parallel_for(size, shared ? 1 : size, [&](int64_t begin, int64_t end) {
            for (int64_t k = begin; k < end; ++k) to[k] = function(from[k]);
          });
        };
        return Contest{[=] { op(x); }, loop};
      });
    }
  }
}

/// Sharing pays once a thread's part takes longer than waking the team. These rows set the CPU kernels' threshold.
void threshold() {
  compare("threshold: waking the team", "add of 32K on one thread", 0, [] {
    const NDArray x = random_normal({32768});
    return Contest{[] { parallel_for(thread_count(), 1, [](int64_t, int64_t) {}); }, [=] { add(x, x); }, 1, 100};
  });
  for (const int64_t size : {65536, 131072}) {
    compare(text("threshold: add of ", size / 1024, "K, shared"), "the same on one thread", 0, [=] {
      const NDArray x = random_normal({size});
      const auto alone = [=, threads = thread_count()] {
        set_thread_count(1);
        add(x, x);
        set_thread_count(threads);
      };
      return Contest{[=] { add(x, x); }, alone, 1, 100};
    });
  }
}

[[maybe_unused]] const bool kRegistered = [] {
  using X = const NDArray&;
  against_memcpy("add, 16M", 0.8, 3, [](X x, X y) { return x + y; });
  against_memcpy("relu, 16M", 0.8, 2, [](X x, X /*y*/) { return relu(x); });
  against_memcpy("row sums, 4096x4096", 0.8, 1, [](X x, X /*y*/) { return reduce_sum(x, {1}); });
  against_memcpy("column sums, 4096x4096", 0.8, 1, [](X x, X /*y*/) { return reduce_sum(x, {0}); });
  against_scalar_loop("exp", exp, [](float x) { return std::exp(x); });
  against_scalar_loop("tanh", tanh, [](float x) { return std::tanh(x); });

  compare("add, 4x4, fresh result", "a loop into a new std::vector", 0, [] {
    const NDArray x = random_normal({4, 4});
    const auto by_hand = [values = x.to_vector<float>()] {
      std::vector<float> sums(values.size());
      for (std::size_t k = 0; k < sums.size(); ++k) sums[k] = values[k] + values[k];
      benchmark::DoNotOptimize(sums.data());
    };
    return Contest{[=] { add(x, x); }, by_hand, 1, 10000};
  });
  threshold();
  return true;
}();

}  // namespace
}  // namespace ndops::bench
