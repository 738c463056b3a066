#include "ndops/ops/elementwise.h"
#include "ops/binding.h"
#include "ops/built_in_ops.h"
#include "ops/drawing.h"
#include "ops/primitives.h"
#include "ops/variates.h"

namespace ndops {
namespace {

NDOPS_OP(variates)
    .doc(
        "float64 numbers that depend only on the key, their row-major position and their parameters: gamma of shape a, "
        "Poisson of mean a, binomial of a trials with probability b, or standard normal within +-a, for a of 1 or "
        "more. Parameters outside those domains give NaN.")
    .input("key", kInteger)
    .input("a", kFloating)
    .input("b", kFloating)
    .choice_arg("law", {"gamma", "poisson", "binomial", "truncated_normal"})
    .shapes([](const NDArray& key, const NDArray& a, const NDArray& b) {
      require(key.spec() == ArraySpec{kInt64, {2}}, "a key is int64[2], not ", key.spec());
      require(a.shape() == b.shape(), "a is ", a.spec(), " but b is ", b.spec());
      return ArraySpec{kFloat64, a.shape()};
    })
    .not_differentiable()
    .sample("int64[2]=7,1 [4]=0.25,1,3,40 [4] i=0")
    .sample("int64[2]=7,1 [4]=0,1,3,40 [4] i=1")
    .sample("int64[2]=7,1 [3]=0,5,40 [3]=0.5,0.25,0.75 i=2")
    .sample("int64[2]=7,1 [2]=1,2 [2] i=3");

NDArray variates(const NDArray& key, Law law, IntSpan shape, const NDArray& a, const NDArray& b = {}) {
  const NDArray first = broadcast(a, shape);
  return variates_op({key, first, b.defined() ? broadcast(b, shape) : first}, {law});
}

NDArray as_real(const NDArray& x, DataType dtype) {
  require(is_floating(dtype), "gives a floating type, not ", dtype);
  return x.as_type(dtype);
}

void seed_and_type(OpBuilder& op) { op.int_arg("seed", 0).dtype_arg("dtype", kFloat32); }

void normal_parameters(OpBuilder& op) {
  op.with(from_a_shape).float_operand("mean", 0).float_operand("stdev", 1).with(seed_and_type);
  op.sample("int64[2]=3,5 t=0.5,0.25 i=11 d=real");
}

NDArray rescaled(const NDArray& unit, const NDArray& mean, const NDArray& stdev) {
  return operand_as(mean, unit.dtype()) + unit * operand_as(stdev, unit.dtype());
}

/// ND4J repeats the shape as the integer arguments, where it would pass for a seed and give the same numbers on every
/// call. Beside a rate among the floats, libnd4j ignores further arrays.
void exponential_forms(OpArgsHolder& call) {
  Arrays& arrays = call.getInArrs();
  if (arrays.empty() || !arrays[0].defined()) return;
  if (IntSpan(call.getIArgs()) == integers_in(arrays[0], "shape")) call.getIArgs().clear();
  if (call.getNumTArgs() > 0 && arrays.size() > 1) arrays[1] = NDArray();
}

NDOPS_OP(random_exponential)
    .doc(
        "Exponentially distributed with that rate, so of mean 1 / rate. A seed of 0 draws from the process's stream. "
        "Integer arguments that repeat the shape, as ND4J's do, are no seed.")
    .aliases({"ExponentialDistribution", "ExponentialDistributionInv"})
    .with(from_a_shape)
    .float_operand("rate")
    .with(seed_and_type)
    .adapter(exponential_forms)
    .composite([](const NDArray& rate, const NDArray& key, IntSpan shape, int64_t /*seed*/, DataType dtype) {
      const NDArray unit = draw(key, Distribution::kUniform, shape, dtype);
      return as_real(abs(log1p(-unit)) / operand_as(rate, unit.dtype()), dtype);
    })
    .sample("int64[2]=3,5 t=2 i=11 d=real");

NDOPS_OP(random_lognormal)
    .doc("exp of a normal number with that mean and standard deviation. A seed of 0 draws from the process's stream.")
    .aliases({"LogNormalDistribution", "distribution_lognormal"})
    .with(normal_parameters)
    .composite([](const NDArray& mean, const NDArray& stdev, const NDArray& key, IntSpan shape, int64_t /*seed*/,
                  DataType dtype) {
      return as_real(exp(rescaled(draw(key, Distribution::kNormal, shape, dtype), mean, stdev)), dtype);
    });

NDOPS_OP(random_truncated_normal)
    .doc(
        "Normally distributed, but drawn again if more than two standard deviations from the mean. A seed of 0 draws "
        "from the process's stream.")
    .aliases({"TruncatedNormalDistribution", "distribution_truncated"})
    .with(normal_parameters)
    .composite([](const NDArray& mean, const NDArray& stdev, const NDArray& key, IntSpan shape, int64_t /*seed*/,
                  DataType dtype) {
      return as_real(rescaled(variates(key, Law::kTruncatedNormal, shape, NDArray::scalar(2.0)), mean, stdev), dtype);
    });

NDOPS_OP(random_binomial)
    .doc(
        "The number of successes in that many trials. Both numbers may be arrays that broadcast to the shape; invalid "
        "ones give NaN. A seed of 0 draws from the process's stream.")
    .aliases({"BinomialDistribution", "BinomialDistributionEx", "distribution_binomial", "distribution_binomial_ex"})
    .with(from_a_shape)
    .float_operand("trials")
    .float_operand("probability")
    .with(seed_and_type)
    .composite([](const NDArray& trials, const NDArray& probability, const NDArray& key, IntSpan shape,
                  int64_t /*seed*/, DataType dtype) {
      return variates(key, Law::kBinomial, shape, trials.as_type(kFloat64), probability.as_type(kFloat64))
          .as_type(dtype);
    })
    .sample("int64[2]=3,5 t=30,0.25 i=11 d=real");

void for_each_parameter(OpBuilder& op) {
  op.with(from_a_shape).int_arg("seed", 0).dtype_arg("dtype").optional().not_differentiable();
}

NDOPS_OP(random_gamma)
    .doc(
        "Gamma distributed with the shape parameter alpha and the rate beta, by default 1. The result's shape is "
        "`shape` and then the parameters', and its type by default alpha's. A seed of 0 draws from the process's "
        "stream.")
    .aliases({"GammaDistribution"})
    .with(for_each_parameter)
    .input("alpha", kFloating)
    .optional_input("beta", kFloating)
    .composite([](const NDArray& alpha, const NDArray& beta, const NDArray& key, IntSpan shape, int64_t /*seed*/,
                  std::optional<DataType> dtype) {
      const Dims own = beta.defined() ? broadcast_shapes(alpha.shape(), beta.shape()) : Dims(alpha.shape());
      const NDArray unit = variates(key, Law::kGamma, join({shape, own}), alpha);
      return as_real(beta.defined() ? unit / beta : unit, dtype.value_or(alpha.dtype()));
    })
    .sample("int64[1]=3 [2]=0.5,4 [2,1]=1,2 i=11");

NDOPS_OP(random_poisson)
    .doc(
        "Poisson distributed with those means. The result's shape is `shape` and then theirs, and its type by default "
        "theirs. A seed of 0 draws from the process's stream.")
    .aliases({"PoissonDistribution"})
    .with(for_each_parameter)
    .input("mean", kFloating)
    .composite([](const NDArray& mean, const NDArray& key, IntSpan shape, int64_t /*seed*/,
                  std::optional<DataType> dtype) {
      return variates(key, Law::kPoisson, join({shape, mean.shape()}), mean).as_type(dtype.value_or(mean.dtype()));
    })
    .sample("int64[1]=3 [2]=0.5,40 i=11");

NDOPS_OP(linspace_random)
    .doc("start, start + step, ... in row-major order; with a step of 0, evenly spaced from start to stop. Not random.")
    .aliases({"Linspace"})
    .ints_arg("shape")
    .in_list(ArgList::kNone)
    .or_input()
    .float_arg("start")
    .float_arg("stop")
    .float_arg("step", 0)
    .dtype_arg("dtype", kFloat32)
    .composite([](IntSpan shape, double start, double stop, double step, DataType dtype) {
      const int64_t count = element_count(shape);
      const NDArray k = reshaped(iota(count), shape).as_type(kFloat64);
      const NDArray share = k / std::max<int64_t>(count - 1, 1);
      return as_real(step != 0 ? start + k * step : start * (1 - share) + stop * share, dtype);
    })
    .sample("int64[2]=2,3 t=1,2 d=real");

}  // namespace
}  // namespace ndops
