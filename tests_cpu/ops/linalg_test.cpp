#include "ndops/ops/linalg.h"

#include <cmath>

#include "ndops/ndops.hpp"
#include "ndops/ops/rearrange.h"
#include "ndops/ops/sample.h"
#include "support/support.h"

namespace ndops::test {
namespace {

NDArray random_reals(DataType dtype, IntSpan shape) {
  return parse_sample(text(shape, ":-1..1"), dtype).getInArrs()[0];
}

double largest_difference(const NDArray& got, const NDArray& want) {
  return reduce_max(abs(got - want)).item<double>();
}

NDArray times_transpose(const NDArray& x, const NDArray& y) { return matmul(x, y, {.transpose_y = true}); }

TEST(Linalg, FactorsRebuildLargeMatricesAndLongBatches) {
  const ScopedThreadCount threads(2);
  // The first is large enough for LAPACK to share; the others fall into several runs on each thread.
  for (const Dims& shape : {Dims{410, 410}, Dims{3, 67, 67}, Dims{2001, 3, 3}}) {
    SCOPED_TRACE(to_string(IntSpan(shape)));
    const NDArray a = random_reals(kFloat64, shape);
    const NDArray identity = eye(shape.back(), shape.back(), kFloat64);
    const NDArray positive = times_transpose(a, a) + identity;
    const NDArray l = cholesky(positive);
    EXPECT_LT(largest_difference(times_transpose(l, l), positive), 1e-9);
    EXPECT_LT(largest_difference(matmul(a, matrix_inverse(a)), identity), 1e-8);
    EXPECT_LT(largest_difference(log_matrix_determinant(positive), logdet(positive)), 1e-9);
    const auto [q, r] = qr(a);
    EXPECT_LT(largest_difference(matmul(q, triu(r)), a), 1e-9);
    const auto [s, u, v] = svd(a);
    EXPECT_LT(largest_difference(times_transpose(u * expand_dims(s, -2), v), a), 1e-9);
    const auto [values, vectors] = eigh(positive);
    EXPECT_LT(largest_difference(times_transpose(vectors * expand_dims(values, -2), vectors), positive), 1e-9);
    if (shape.back() > 100) continue;
    const NDArray general = a + identity * (3 * std::sqrt(shape.back()) + 3);
    const NDArray root = sqrtm(general);
    EXPECT_LT(largest_difference(matmul(root, root), general), 1e-9);
  }
}

TEST(Linalg, ExtremeValuesMakeLapackPrintNothing) {
  testing::internal::CaptureStdout();
  testing::internal::CaptureStderr();
  for (const double scale : {0.0, 1e-44, 1e-38, 3e38, std::nan(""), HUGE_VAL}) {
    const NDArray a = sign(random_reals(kFloat32, {40, 40})) * scale;
    for (const char* op : {"cholesky", "matrix_inverse", "qr", "svd", "eigh", "eig", "sqrtm"}) find_op(op).call({a});
  }
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
  EXPECT_EQ(testing::internal::GetCapturedStdout(), "");
}

TEST(Linalg, AMatrixBeyondLapacksIntegersIsRefusedBeforeItIsCopied) {
  const NDArray huge = NDArray::scalar(1.0F).broadcast_to({50'000, 50'000});
  EXPECT_TRUE(throws_error([&] { cholesky(huge); }, ErrorCode::kInvalidArgument, {"50000 by 50000"}));
  EXPECT_TRUE(throws_error([&] { eigh(huge); }, ErrorCode::kInvalidArgument, {"at most 20000"}));
}

TEST(Linalg, TheSquareRootOfASingularCovarianceExists) {
  for (const DataType dtype : {kFloat32, kFloat64}) {
    const NDArray samples = random_reals(dtype, {20, 30, 4});
    const NDArray covariance = times_transpose(samples, samples);
    const NDArray root = sqrtm(covariance);
    EXPECT_LT(largest_difference(matmul(root, root), covariance), dtype == kFloat32 ? 1e-4 : 1e-12);
  }
}

TEST(Linalg, VectorsOfTiedValuesGetNoFiniteGradient) {
  GradientTape tape;
  const NDArray a = tape.watch(eye(2, 2, kFloat64));
  const Arrays gradients = tape.gradients({eigh(a).vectors}, {a}, {NDArray::of<double>({2, 2}, {1, 2, 3, 4})});
  EXPECT_FALSE(std::isfinite(gradients[0].at<double>({0, 1})));
}

TEST(Einsum, AvoidsAnOuterProductThatWouldNotFit) {
  const NDArray v = NDArray::ones({1'000'000});
  EXPECT_EQ(einsum("i,j,j,i->", {v, v, v, v}).item<float>(), 1e12F);
}

TEST(Einsum, MultipliesThousandsOfOperandsWithSmallIntermediates) {
  // A ring of 52 labels, 40 times over, and a number. A careless order would need 3^52 elements.
  const std::string letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZa";
  const NDArray link = NDArray::of<int64_t>({3, 3}, {1, 1, 0, 0, 1, 0, 0, 0, -1});
  std::string equation;
  Arrays operands = {NDArray::scalar(int64_t{5})};
  for (int k = 0; k < (52 * 40) - 1; ++k) {
    equation += "," + letters.substr(k * 7 % 52, 2);
    operands.push_back(link);
  }
  EXPECT_EQ(einsum(equation + "->q", operands).to_vector<int64_t>(), (std::vector<int64_t>{5, 5, -5}));
}

TEST(Einsum, SaysWhatIsWrongWithAnEquation) {
  const NDArray x = NDArray::ones({2, 3});
  const auto refuses = [&](const char* equation, const char* reason) {
    return throws_error([&] { einsum(equation, {x, x}); }, ErrorCode::kInvalidArgument, {equation, reason});
  };
  EXPECT_TRUE(refuses("ij", "1 operand(s), but got 2"));
  EXPECT_TRUE(refuses("ij,jk", "is 2 long in shape [2,3], but 3"));
  EXPECT_TRUE(refuses("ii,jk", "is 3 long"));
  EXPECT_TRUE(refuses("ijk,ij", "doesn't fit shape [2,3]"));
  EXPECT_TRUE(refuses("ij,i2", "only letters"));
  EXPECT_TRUE(refuses("ij,ij->ii", "repeats"));
  EXPECT_TRUE(refuses("ij,ij->k", "'k'"));
  EXPECT_TRUE(refuses("...j,...j->j", "needs a '...'"));
}

}  // namespace
}  // namespace ndops::test
