#include "ndops/ops/random.h"

#include <mutex>
#include <random>

#include "array/fork_guard.h"
#include "ndops/ops/elementwise.h"
#include "ops/adapters.h"
#include "ops/built_in_ops.h"
#include "ops/drawing.h"
#include "ops/own_random_stream.h"
#include "ops/primitives.h"

namespace ndops {
namespace {

/// The process's seed, and how many keys have been drawn from it.
struct Stream {
  ForkSafeMutex mutex;
  int64_t seed = static_cast<int64_t>((std::uint64_t{std::random_device()()} << 31U) ^ std::random_device()());
  int64_t drawn = 0;
};

Stream& stream() {
  static Stream instance;
  return instance;
}

constinit thread_local OwnRandomStream* own_stream = nullptr;

void draw_key(const KernelCall& call) {
  if (own_stream != nullptr) {
    call.outputs[0].as<int64_t>()[0] = own_stream->seed;
    call.outputs[0].as<int64_t>()[1] = own_stream->count++;
    return;
  }
  const std::lock_guard lock(stream().mutex);
  call.outputs[0].as<int64_t>()[0] = stream().seed;
  call.outputs[0].as<int64_t>()[1] = stream().drawn++;
}

NDOPS_OP(random_key)
    .doc("The next key of the process's random stream: its seed and a count, in int64.")
    .stateful()
    .shapes([] { return ArraySpec{kInt64, {2}}; })
    .kernel(DeviceKind::kCpu, {.run = draw_key})
    .sample("");

NDOPS_OP(get_seed)
    .doc("The seed of the process's random stream, in int64.")
    .stateful()
    .shapes([] { return ArraySpec{kInt64, {}}; })
    .kernel(DeviceKind::kCpu, {.run = [](const KernelCall& call) { *call.outputs[0].as<int64_t>() = get_seed(); }})
    .sample("");

NDOPS_OP(set_seed)
    .doc("Restarts the process's random stream from the seed, and gives a float32 0.")
    .int_arg("seed")
    .or_input()
    .adapter([](OpArgsHolder& call) {
      // libnd4j looks at the first array only, and at none if it has an integer.
      call.getInArrs().resize(call.getNumIArgs() > 0 ? 0 : std::min(call.getNumInArrs(), 1));
    })
    .stateful()
    .shapes([] { return ArraySpec{kFloat32, {}}; })
    .kernel(DeviceKind::kCpu, {.run =
                                   [](const KernelCall& call) {
                                     set_seed(call.arg("seed").as_int());
                                     *call.outputs[0].as<float>() = 0;
                                   }})
    .sample("i=7");

NDOPS_OP(philox)
    .doc("Numbers that depend only on the key and their row-major position: uniform in [0, 1), or standard normal.")
    .input("key", kInteger)
    .choice_arg("distribution", {"uniform", "normal"})
    .ints_arg("shape")
    .dtype_arg("dtype", kFloat32)
    .shapes([](const NDArray& key, Distribution /*distribution*/, IntSpan shape, DataType dtype) {
      require(key.spec() == ArraySpec{kInt64, {2}}, "a key is int64[2], not ", key.spec());
      require(dtype == kFloat32 || dtype == kFloat64, "gives float32 or float64, not ", dtype);
      return ArraySpec{dtype, shape};
    })
    .not_differentiable()
    .sample("int64[2]=7,1 i=0,3,5")
    .sample("int64[2]=7,1 i=1,7 d=float64");

NDOPS_OP(randomuniform)
    .doc("Uniform in [min, max). A seed of 0 draws from the process's stream.")
    .aliases({"UniformDistribution", "distribution_uniform"})
    .with(from_a_shape)
    .float_operand("min", 0)
    .float_operand("max", 1)
    .dtype_arg("dtype", kFloat32)
    .in_list(ArgList::kI)
    .int_arg("seed", 0)
    .composite([](const NDArray& min, const NDArray& max, const NDArray& key, IntSpan shape, DataType dtype) {
      require(dtype != kBool, "can't give bool; use random_bernoulli");
      const NDArray unit = draw(key, Distribution::kUniform, shape, dtype);
      const NDArray least = operand_as(min, unit.dtype());
      const NDArray limit = operand_as(max, unit.dtype());
      const NDArray exact = least + unit * (limit - least);
      const NDArray rounded = (is_integer(dtype) ? floor(exact) : exact).as_type(dtype);
      // Rounding can reach the limit, or pass one that the type can't hold.
      return where(rounded >= limit && least < limit, least.as_type(dtype), rounded);
    })
    .sample("int64[2]=3,4 t=-1,2 i=5,11")
    .sample("int32[1]=9 []=2 []=8 i=9,11");

NDOPS_OP(random_normal)
    .doc("Normally distributed. A seed of 0 draws from the process's stream.")
    .aliases({"randomnormal", "GaussianDistribution", "distribution_gaussian"})
    .with(from_a_shape)
    .float_operand("mean", 0)
    .float_operand("stdev", 1)
    .int_arg("seed", 0)
    .dtype_arg("dtype", kFloat32)
    .composite([](const NDArray& mean, const NDArray& stdev, const NDArray& key, IntSpan shape, int64_t /*seed*/,
                  DataType dtype) {
      require(is_floating(dtype), "gives a floating type, not ", dtype);
      const NDArray unit = draw(key, Distribution::kNormal, shape, dtype);
      return (operand_as(mean, unit.dtype()) + unit * operand_as(stdev, unit.dtype())).as_type(dtype);
    })
    .sample("int64[2]=3,5 t=1,2 i=11 d=real");

NDOPS_OP(random_bernoulli)
    .doc("1 with the probability, else 0. A seed of 0 draws from the process's stream.")
    .aliases({"BernoulliDistribution", "distribution_bernoulli"})
    .with(from_a_shape)
    .float_operand("probability")
    .int_arg("seed", 0)
    .dtype_arg("dtype", kFloat32)
    .composite([](const NDArray& probability, const NDArray& key, IntSpan shape, int64_t /*seed*/, DataType dtype) {
      return (draw(key, Distribution::kUniform, shape, kFloat32) < operand_as(probability, kFloat32)).as_type(dtype);
    })
    .sample("int64[2]=3,5 t=0.3 i=11");

NDOPS_OP(dropout)
    .doc(
        "Keeps each element with the probability, divided by it, and zeroes the rest; `inverted` makes it the "
        "probability of dropping. One draw serves all elements that noise_shape broadcasts over.")
    .aliases({"DropOutInverted", "dropout_inverted"})
    .input("x", kFloating)
    .ints_arg("noise_shape")
    .in_list(ArgList::kNone)
    .or_input()
    .float_arg("probability")
    .int_arg("seed", 0)
    .bool_arg("inverted")
    .bp_adapter(gradient_comes_second)
    .random()
    .composite([](const NDArray& x, const NDArray& key, IntSpan noise_shape, double probability, int64_t /*seed*/,
                  bool inverted) {
      require(probability >= 0 && probability <= 1, "the probability must be from 0 to 1, not ", probability);
      const double keep = inverted ? 1 - probability : probability;
      const NDArray noise = draw(key, Distribution::kUniform, noise_shape.empty() ? x.shape() : noise_shape, kFloat32);
      return where(broadcast(noise < keep, x.shape()), x / (keep > 0 ? keep : 1), 0);
    })
    .sample("[3,4] t=0.5 i=11")
    .sample("[3,4] int64[2]=1,4 t=0.25 i=11 b=1");

}  // namespace

OwnRandomStream::OwnRandomStream(int64_t its_seed, int64_t first_count)
    : seed(its_seed), count(first_count), outer_(std::exchange(own_stream, this)) {}
OwnRandomStream::~OwnRandomStream() { own_stream = outer_; }

NDArray draw(const NDArray& key, Distribution distribution, IntSpan shape, DataType result) {
  const bool is_wide = result == kFloat64 || is_integer(result);
  return philox_op({key}, {distribution, shape, is_wide ? kFloat64 : kFloat32});
}

void from_a_shape(OpBuilder& op) { op.ints_arg("shape").in_list(ArgList::kNone).or_input().random(); }

void set_seed(int64_t seed) {
  const std::lock_guard lock(stream().mutex);
  stream().seed = seed;
  stream().drawn = 0;
}

int64_t get_seed() {
  const std::lock_guard lock(stream().mutex);
  return stream().seed;
}

NDArray randomuniform(IntSpan shape, double least, double limit, DataType dtype) {
  return randomuniform_op({NDArray::scalar(least), NDArray::scalar(limit)}, {shape, dtype});
}

NDArray random_normal(IntSpan shape, double mean, double stdev, DataType dtype) {
  return random_normal_op({NDArray::scalar(mean), NDArray::scalar(stdev)}, {shape, 0, dtype});
}

NDArray random_bernoulli(IntSpan shape, double probability, DataType dtype) {
  return random_bernoulli_op({NDArray::scalar(probability)}, {shape, 0, dtype});
}

NDArray dropout(const NDArray& x, double keep_probability) { return dropout_op({&x, 1}, {Dims{}, keep_probability}); }

}  // namespace ndops
