// The registry's samples are small, so they reach a call for each matrix only with a batch of one.

#include <cstdlib>

#include "device_test.h"
#include "ndops/ops/elementwise.h"
#include "ndops/ops/linalg.h"
#include "ndops/ops/rearrange.h"
#include "ndops/ops/shapes.h"
#include "support/support.h"

namespace ndops::test {
namespace {

using Factorisations = DeviceTest;

constexpr Tolerance kClose{.of_largest = 1e-9};

TEST_F(Factorisations, BatchesAgreeWithTheCpuOnBothSidesOfEachLimit) {
  for (const int64_t side : {32, 33, 256, 257}) {
    const NDArray spread = matrix_diag(range(1, side + 1, 1, kFloat64));
    const NDArray a = random.reals(kFloat64, {3, side, side}) / side + spread;
    a.set({1, 0, 0}, kNan);
    const NDArray b = random.reals(kFloat64, {3, side, 2});
    const NDArray wide = a(Slice{}, Slice{.stop = 3});
    const auto compare = [&](const char* op, const std::function<NDArray()>& compute) {
      expect_as_on_cpu(text(op, " with a side of ", side), compute, kClose);
    };
    compare("cholesky", [&] { return cholesky(a); });
    compare("solve", [&] { return solve(reverse(a, {1}), b); });
    compare("qr", [&] { return qr(b).q; });
    compare("svd", [&] { return svd(wide).v; });
    compare("singular values", [&] { return singular_values(b); });
    if (side < 100) compare("eigh", [&] { return eigh(a).vectors; });
  }
}

TEST_F(Factorisations, ABatchMayHaveMoreMatricesThanOneCallTakes) {
  const NDArray a = whole(kFloat64, {70'000, 1, 1}, 1, 9);
  expect_as_on_cpu("matrix_inverse", [&] { return matrix_inverse(a); }, kClose);
}

TEST_F(Factorisations, ASolverFailureBecomesAnError) {
  if (!is_emulated()) GTEST_SKIP() << "only the emulator's libraries fail on request";
  const NDArray a = eye(3, 3).to(kGpu);
  setenv("NDOPS_EMULATOR_FAIL", "potrf", 1);
  EXPECT_TRUE(throws_error([&] { cholesky(a); }, ErrorCode::kDevice, {"cuSOLVER: ", " (at "}));
  unsetenv("NDOPS_EMULATOR_FAIL");
  expect_close("afterwards", cholesky(a), a);
}

}  // namespace
}  // namespace ndops::test
