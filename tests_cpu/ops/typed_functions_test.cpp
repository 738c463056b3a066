// The registry's walk calls ops by name. These tests see that the C++ functions reach the same ops, with each argument
// in its place.

#include "ndops/ndops.hpp"
#include "support/support.h"

namespace ndops::test {
namespace {

auto is_result_of(std::string_view op, ArraySpan inputs, std::initializer_list<Keyword> keywords = {}) {
  return equals_array(call_op(op, inputs, keywords).front());
}

NDArray matrix() { return array_of(kFloat64, {3, 3}, {2, 0.5, -1, 0.25, 3, 1, -0.5, 2, 4}); }
NDArray columns() { return array_of(kFloat64, {3, 2}, {1, 2, -3, 4, 5, 7}); }
NDArray fractions() { return NDArray::vector<double>({0.2, 0.5, 0.7}); }

TEST(TypedFunctions, OfOneArrayCallTheirOps) {
  const std::map<std::string, NDArray (*)(const NDArray&)> functions = {{"acos", acos},
                                                                        {"asin", asin},
                                                                        {"asinh", asinh},
                                                                        {"atan", atan},
                                                                        {"atanh", atanh},
                                                                        {"cosh", cosh},
                                                                        {"digamma", digamma},
                                                                        {"hardsigmoid", hardsigmoid},
                                                                        {"hardtanh", hardtanh},
                                                                        {"is_finite", is_finite},
                                                                        {"logsigmoid", logsigmoid},
                                                                        {"matrix_diag", matrix_diag},
                                                                        {"mish", mish},
                                                                        {"reciprocal", reciprocal},
                                                                        {"selu", selu},
                                                                        {"sinh", sinh},
                                                                        {"softsign", softsign},
                                                                        {"tan", tan}};
  for (const auto& [op, function] : functions)
    EXPECT_THAT(function(fractions()), is_result_of(op, {fractions()})) << op;
  EXPECT_THAT(acosh(fractions() + 1), is_result_of("acosh", {fractions() + 1}));
  EXPECT_THAT(pinv(columns()), is_result_of("pinv", {columns()}));
  EXPECT_THAT(matrix_diag_part(matrix()), is_array(kFloat64, {3}, {2, 3, 4}));
}

TEST(TypedFunctions, OfSeveralArraysKeepTheirOrder) {
  const NDArray a = NDArray::vector<double>({2, 3, 4});
  const NDArray x = fractions();
  const std::map<std::string, NDArray (*)(const NDArray&, const NDArray&)> functions = {
      {"cross", cross}, {"igamma", igamma}, {"igammac", igammac}, {"polygamma", polygamma}, {"zeta", zeta}};
  for (const auto& [op, function] : functions) EXPECT_THAT(function(a, x), is_result_of(op, {a, x})) << op;
  EXPECT_THAT(betainc(a, a + 1, x), is_result_of("betainc", {a, a + 1, x}));
  EXPECT_THAT(atan2(x, a), near_array(atan(x / a), 1e-12));
  EXPECT_THAT(matrix_set_diag(matrix(), x), is_result_of("matrix_set_diag", {matrix(), x}));
}

TEST(TypedFunctions, OnBitsTakeNumbers) {
  const NDArray x = NDArray::vector<std::int32_t>({12, -8});
  EXPECT_THAT(bitwise_and(x, 10), is_array(kInt32, {2}, {8, 8}));
  EXPECT_THAT(bitwise_or(x, 10), is_array(kInt32, {2}, {14, -6}));
  EXPECT_THAT(bitwise_xor(x, 10), is_array(kInt32, {2}, {6, -14}));
  EXPECT_THAT(toggle_bits(x), is_array(kInt32, {2}, {-13, 7}));
  EXPECT_THAT(shift_bits(x, 2), is_array(kInt32, {2}, {48, -32}));
  EXPECT_THAT(rshift_bits(x, 2), is_array(kInt32, {2}, {3, -2}));
  EXPECT_THAT(boolean_xor(x > 0, x < 20), is_array(kBool, {2}, {0, 1}));
}

TEST(TypedFunctions, ThatScatterCombineAsTheirNamesSay) {
  const NDArray x = NDArray::vector<double>({6, 6, 6});
  const NDArray indices = NDArray::vector<int64_t>({2, 0});
  const NDArray updates = NDArray::vector<double>({12, 3});
  EXPECT_THAT(scatter_sub(x, indices, updates), is_array(kFloat64, {3}, {3, 6, -6}));
  EXPECT_THAT(scatter_mul(x, indices, updates), is_array(kFloat64, {3}, {18, 6, 72}));
  EXPECT_THAT(scatter_div(x, indices, updates), is_array(kFloat64, {3}, {2, 6, 0.5}));
  EXPECT_THAT(scatter_max(x, indices, updates), is_array(kFloat64, {3}, {6, 6, 12}));
  EXPECT_THAT(scatter_min(x, indices, updates), is_array(kFloat64, {3}, {3, 6, 6}));
}

TEST(TypedFunctions, ThatRearrangePutEachArgumentInItsPlace) {
  const NDArray a = matrix();
  EXPECT_THAT(roll(a, {1}, {0}), is_result_of("roll", {a}, {{"shifts", Dims{1}}, {"axes", Dims{0}}}));
  EXPECT_THAT(repeat(a, {2}, 1), is_result_of("repeat", {a}, {{"repeats", Dims{2}}, {"axis", 1}}));
  EXPECT_THAT(matrix_band_part(a, 1, 0), is_result_of("matrix_band_part", {a}, {{"lower", 1}, {"upper", 0}}));
  EXPECT_THAT(tril(a, 1), is_result_of("tril", {a}, {{"offset", 1}}));
  const auto [values, positions] = top_k(fractions(), 2, false);
  EXPECT_THAT(values, is_array(kFloat64, {2}, {0.5, 0.7}));
  EXPECT_THAT(positions, is_array(kInt64, {2}, {1, 2}));
}

TEST(TypedFunctions, OfLinearAlgebraPutEachArgumentInItsPlace) {
  const NDArray a = matrix();
  const NDArray b = columns();
  EXPECT_THAT(solve(a, b, true), is_result_of("solve", {a, b}, {{"adjoint", true}}));
  EXPECT_THAT(lstsq(a, b, 0.5), is_result_of("lstsq", {a, b}, {{"l2_regularizer", 0.5}}));
  EXPECT_THAT(triangular_solve(a, b, {.adjoint = true}), is_result_of("triangular_solve", {a, b}, {{"adjoint", true}}));
  EXPECT_THAT(triangular_solve(a, b, {.lower = false, .unit_diagonal = true}),
              is_result_of("triangular_solve", {a, b}, {{"lower", false}, {"unit_diagonal", true}}));
  EXPECT_THAT(tensormmul(a, b, {1}, {0}), near_array(matmul(a, b), 1e-12));
  EXPECT_THAT(singular_values(b), near_array(svd(b).s, 1e-12));
  EXPECT_THAT(lu(a).factors, is_result_of("lu", {a}));
  EXPECT_THAT(eig(a).values, is_result_of("eig", {a}));
}

TEST(TypedFunctions, OfLayersPutEachArgumentInItsPlace) {
  const NDArray x = stack({matrix(), -matrix()});
  const NDArray bias = fractions();
  EXPECT_THAT(biasadd(x, bias), equals_array(x + bias));
  EXPECT_THAT(biasadd(x, bias, DataFormat::kNCHW), equals_array(x + bias.reshape({3, 1})));
  EXPECT_THAT(relu_layer(matrix(), -matrix(), bias), near_array(relu(matmul(matrix(), -matrix()) + bias), 1e-12));
  EXPECT_THAT(clipbynorm(x, 3, {2}), is_result_of("clipbynorm", {x}, {{"clip_norm", 3}, {"axes", Dims{2}}}));
}

TEST(TypedFunctions, WeightAndReduceTheCrossEntropyOfEachSample) {
  const NDArray logits = matrix();
  const NDArray labels = eye(3, 3, kFloat64);
  const NDArray each = softmax_cross_entropy_loss_with_logits(logits, labels);
  EXPECT_THAT(softmax_cross_entropy_loss(logits, labels), near_array(reduce_mean(each), 1e-12));
  EXPECT_THAT(softmax_cross_entropy_loss(logits, labels, {.reduction = LossReduction::kNone}), near_array(each, 1e-12));
  EXPECT_THAT(softmax_cross_entropy_loss(logits, labels, {fractions(), LossReduction::kSum}),
              near_array(reduce_sum(each * fractions()), 1e-12));
}

}  // namespace
}  // namespace ndops::test
