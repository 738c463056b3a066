// The eager matrix product, beside a direct call of OpenBLAS.

#include <cblas.h>

#include <ndops/ndops.hpp>

#include "comparison.h"

namespace ndops::bench {
namespace {

std::function<void()> sgemm(const NDArray& a, const NDArray& b) {
  return [=, c = NDArray::zeros({a.extent(0), b.extent(1)})] {
    const auto rows = static_cast<blasint>(a.extent(0));
    const auto depth = static_cast<blasint>(a.extent(1));
    const auto columns = static_cast<blasint>(b.extent(1));
    openblas_set_num_threads(thread_count());
    cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, rows, columns, depth, 1, a.data<float>(), depth,
                b.data<float>(), columns, 0, c.mutable_data<float>(), columns);
  };
}

[[maybe_unused]] const bool kRegistered = [] {
  compare("matmul, 1024x1024x1024", "cblas_sgemm", 0.97, [] {
    const NDArray a = random_normal({1024, 1024});
    const NDArray b = random_normal({1024, 1024});
    return Contest{[=] { matmul(a, b); }, sgemm(a, b)};
  });
  return true;
}();

}  // namespace
}  // namespace ndops::bench
