#include "blas/lapack.h"
#include "cpu/matrix_batches.h"
#include "ops/compute_type.h"

namespace ndops::cpu {
namespace {

template <class T>
struct Host : blas::Lapack<T> {
  /// In tiles, because most jobs transpose.
  template <class Job>
  [[gnu::noinline]] static void each(int64_t count, int64_t rows, int64_t columns, Job job) {
    constexpr int64_t kTile = 32;
    for (int64_t k = 0; k < count; ++k) {
      for (int64_t top = 0; top < rows; top += kTile) {
        for (int64_t left = 0; left < columns; left += kTile) {
          for (int64_t i = top; i < std::min(top + kTile, rows); ++i) {
            for (int64_t j = left; j < std::min(left + kTile, columns); ++j) job(k, i, j);
          }
        }
      }
    }
  }
};

[[maybe_unused]] const bool kAreRegistered = [] {
  for_each_factorisation([](const char* name, auto step) {
    const auto run = [step](const KernelCall& call) {
      visit_real_type(call.inputs[0].dtype(), [&]<class T>() {
        for_each_run_of_matrices(
            call, [&](int64_t begin, int64_t end) { step(Factoriser<T, Host<T>>(call, Host<T>(), begin, end)); });
      });
    };
    register_kernel(name, DeviceKind::kCpu, {.run = run});
  });
  return true;
}();

}  // namespace
}  // namespace ndops::cpu
