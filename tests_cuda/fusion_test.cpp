// Chains of elementwise ops as kernels that are compiled at run time. The same ops, called one by one, are the
// reference.

#include <algorithm>
#include <cstdlib>
#include <future>

#include "device_test.h"
#include "ndops/ndops.hpp"

namespace ndops::test {
namespace {

using Function = std::function<Arrays(ArraySpan)>;

Graph graph_of(ArraySpan inputs, const Function& function, std::size_t output_count = 1) {
  std::vector<ValueInfo> infos;
  for (const NDArray& x : inputs) infos.push_back({text("x", infos.size()), x.dtype(), x.partial_shape()});
  Graph::Names names;
  while (names.size() < output_count) names.push_back(text("y", names.size()));
  return Graph::trace(infos, names, function);
}

int fused_calls(const Graph& graph, ArraySpan inputs, const std::string& kernel) {
  NamedArrays named;
  for (std::size_t k = 0; k < inputs.size(); ++k) named[graph.inputs()[k].name] = inputs[k];
  return static_cast<int>(std::ranges::count(graph.profile(named), kernel, &StepTime::kernel));
}

/// Fails the test unless the function's graph calls that kernel, and gives what the function does.
void expect_fused(const std::string& what, const std::string& kernel, ArraySpan inputs, const Function& function,
                  Tolerance tolerance = {}) {
  const DeviceScope scope(kGpu);
  const Arrays wanted = function(inputs);
  const Graph graph = graph_of(inputs, function, wanted.size());
  EXPECT_GT(fused_calls(graph, inputs, kernel), 0) << what;
  const Arrays results = graph.run(inputs);
  for (std::size_t k = 0; k < wanted.size(); ++k) {
    EXPECT_EQ(results[k].dtype(), wanted[k].dtype()) << what;
    expect_close(text(what, ", output ", k), results[k], wanted[k], tolerance);
  }
}

Arrays multiply_add(ArraySpan in) { return {(in[0] * in[1]) + in[2]}; }

Function reduced_product(const char* mode, const Dims& axes) {
  return [=](ArraySpan in) { return call_op("reduce", {in[0] * in[1]}, {{"mode", mode}, {"axes", axes}}); };
}

/// A chain that differs for each length.
Graph negations(const NDArray& example, int length) {
  return graph_of({example}, [&](ArraySpan in) {
    NDArray y = in[0];
    for (int k = 0; k < length; ++k) y = 1 - y;
    return Arrays{y};
  });
}

class Fusion : public DeviceTest {
 protected:
  void TearDown() override {
    for (const char* name : {"NDOPS_CUDA_KERNELS_KEPT", "NDOPS_EMULATOR_FAIL", "NDOPS_EMULATOR_QUIRK"}) unsetenv(name);
    DeviceTest::TearDown();
  }

  /// Row k of the result is functor k of the same row of the inputs, so that few kernels hold them all.
  void expect_functors(DataType dtype, const std::vector<const char*>& unary, const std::vector<const char*>& binary) {
    const auto rows = static_cast<int64_t>(unary.size() + binary.size());
    const Dims shape = {rows, 41};
    const auto values = [&] {
      return is_floating(dtype) ? random.reals(dtype, shape, -2, 2) : whole(dtype, shape, -9, 9);
    };
    const Arrays inputs = {values(), values(), expand_dims(range(0, rows), 1).broadcast_to(shape).dup()};
    for (int64_t row = 0; is_floating(dtype) && row < rows; ++row) {
      for (int k = 0; k < 4; ++k) {
        const double special = std::array{kNan, kInfinity, -kInfinity, 0.0}[k];
        inputs[0].set({row, k}, special);
        inputs[1].set({row, k + 3}, special);
      }
    }
    const auto function = [&](ArraySpan in) {
      NDArray result = in[0];
      int64_t row = 0;
      for (const char* name : unary) result = where(in[2] == row++, call_op(name, in.first(1))[0], result);
      for (const char* name : binary) result = where(in[2] == row++, call_op(name, in.first(2))[0], result);
      return Arrays{result};
    };
    expect_fused(text(dtype), "fused.map", inputs, function, {roundings(dtype, 16)});
  }

  const std::vector<const char*> of_one_number = {"neg", "abs", "sign", "Floor", "ceil", "rint", "round"};
  const std::vector<const char*> of_two_numbers = {"add",      "subtract",   "multiply",  "divide",     "mod",
                                                   "floordiv", "fmod",       "remainder", "Pow",        "maximum",
                                                   "minimum",  "not_equals", "equals",    "less_equal", "less"};
};

TEST_F(Fusion, EveryFunctorOfRealsGivesWhatItsOpDoes) {
  for (const DataType dtype : {kFloat32, kFloat64}) {
    expect_functors(dtype, of_one_number, of_two_numbers);
    expect_functors(dtype, {"sqrt", "exp",  "expm1", "log",  "Log1p",    "tanh",      "sigmoid", "sin",
                            "cos",  "erf",  "erfc",  "silu", "gelu_erf", "gelu_tanh", "tan",     "asin",
                            "acos", "atan", "sinh",  "cosh", "asinh",    "acosh",     "atanh",   "lgamma"},
                    {"tf_atan2"});
  }
}

TEST_F(Fusion, EveryFunctorOfIntegersGivesWhatItsOpDoes) {
  for (const DataType dtype : {kInt8, kInt64, kUInt64}) {
    expect_functors(dtype, of_one_number, of_two_numbers);
    expect_functors(dtype, {"bitwise_count"},
                    {"bitwise_and", "bitwise_or", "bitwise_xor", "shift_bits", "rshift_bits"});
  }
}

TEST_F(Fusion, EachStepRoundsAsItDoesAlone) {
  for (const DataType dtype : kFloatingTypes) {
    const Arrays inputs = {random.reals(dtype, {1003}), random.reals(dtype, {1003}), random.reals(dtype, {1003})};
    inputs[0].set({0}, kNan);
    inputs[1].set({1002}, kInfinity);
    expect_fused(text(dtype), "fused.map", inputs,
                 [](ArraySpan in) { return Arrays{((in[0] * in[1]) + in[2]) / (in[0] - 0.1)}; });
  }
}

TEST_F(Fusion, TypesMeetAndConvertAsInTheirOps) {
  Arrays inputs;
  for (const DataType dtype : kAllDataTypes) inputs.push_back(whole(dtype, {70}, 0, dtype == kBool ? 1 : 100));
  expect_fused("sums", "fused.map", inputs, [](ArraySpan in) {
    Arrays sums;
    NDArray sum = in[0];
    for (std::size_t k = 1; k < in.size(); ++k) {
      sum = where(in[k] < sum, in[k] * sum, in[k - 1]) + in[k];
      if (k % 3 == 0) sums.push_back(sum);
    }
    return sums;
  });

  const NDArray x = random.reals(kFloat64, {70}, -70000, 70000);
  for (int k = 0; k < 4; ++k) x.set({k}, std::array{kNan, kInfinity, -1e30, 0.0}[k]);
  expect_fused("casts", "fused.map", {x}, [](ArraySpan in) {
    const NDArray y = -in[0];
    Arrays casts;
    for (const DataType dtype : kAllDataTypes) casts.push_back(cast(y, dtype));
    casts.push_back(sqrt(cast(y, kInt16)));
    return casts;
  });
}

TEST_F(Fusion, AContiguousChainTakesEverySize) {
  // The last sizes give each thread of a real card several vectors.
  const int64_t large = is_emulated() ? 40'003 : 3'000'003;
  for (const int64_t size : Dims{2, 3, 4, 5, 1023, 1024, 1025, large, large + 1}) {
    expect_fused(text(size), "fused.map", {whole(kFloat32, {size}), whole(kFloat32, {size}), whole(kFloat32, {})},
                 multiply_add);
  }
}

TEST_F(Fusion, OperandsBroadcastAlongAnyAxes) {
  const std::vector<std::array<Dims, 3>> cases = {{{{}, {}, {}}},
                                                  {{{37, 24}, {24}, {37, 1}}},
                                                  {{{700, 52}, {52}, {700, 1}}},
                                                  {{{37, 6}, {6}, {37, 1}}},
                                                  {{{3001, 7}, {7}, {3001, 1}}},
                                                  {{{3, 5, 2, 8}, {5, 1, 1}, {3, 1, 1, 1}}},
                                                  {{{2, 1, 3, 1, 2, 1, 3, 1}, {3, 1, 2, 1, 3, 1, 5}, {}}}};
  for (const auto& [x, y, z] : cases) {
    expect_fused(text(IntSpan(x)), "fused.map", {whole(kFloat32, x), whole(kFloat32, y), whole(kFloat32, z)},
                 multiply_add);
  }
}

TEST_F(Fusion, OperandsMayBeUnalignedSteppedReversedOrTransposed) {
  for (const DataType dtype : {kFloat32, kUInt8}) {
    expect_fused(text(dtype), "fused.map", {whole(dtype, {33, 96}), whole(dtype, {48, 33})}, [](ArraySpan in) {
      const NDArray& x = in[0];
      return Arrays{(x(Slice{}, Slice{0, 48}) * x(Slice{}, Slice{1, 49})) +
                    (x(Slice{}, Slice{0, 96, 2}) * in[1].transpose()) - x(Slice{{}, {}, -1}, Slice{95, 47, -1})};
    });
  }
}

TEST_F(Fusion, OffsetsMayOverflowAnInt32) {
  // The emulator's memory is too small for that, but not for the kernels with wide offsets.
  const int64_t row = is_emulated() ? 300'000'000 : 600'000'000;
  const DeviceScope scope(kGpu);
  const NDArray corner = NDArray::empty({5, row}, kInt8, Order::kC, kGpu)(Slice{}, Slice{0, 48});
  corner.assign(whole(kInt8, {5, 48}));
  const Arrays inputs = {corner, whole(kInt8, {48}), whole(kInt8, {5, 1})};
  expect_fused("map", "fused.map", inputs, multiply_add);
  expect_fused("sum", "fused.map_reduce", inputs, reduced_product("sum", {0, 1}));
}

TEST_F(Fusion, TooManyAxesAreLeftToTheOps) {
  const DeviceScope scope(kGpu);
  const Arrays inputs = {whole(kFloat32, {2, 1, 2, 1, 2, 1, 2, 1, 2}), whole(kFloat32, {2, 1, 2, 1, 2, 1, 2, 1}),
                         whole(kFloat32, {})};
  const Graph graph = graph_of(inputs, multiply_add);
  EXPECT_EQ(fused_calls(graph, inputs, "fused.map"), 0);
  expect_close("y", graph.run(inputs)[0], multiply_add(inputs)[0]);
}

TEST_F(Fusion, SumsTakeAnyAxesAndSizes) {
  const int64_t large = is_emulated() ? 70'001 : 5'000'001;
  const std::vector<std::pair<Dims, Dims>> cases = {{{3}, {0}},
                                                    {{1029}, {0}},
                                                    {{large}, {0}},
                                                    {{300, 8}, {1}},
                                                    {{70, 132}, {1}},
                                                    {{3, 20'000}, {1}},
                                                    {{50, 10}, {1}},
                                                    {{9, 1031}, {1}},
                                                    {{5, 40}, {0}},
                                                    {{2100, 8}, {0}},
                                                    {{130, 1028}, {0}},
                                                    {{600, 7}, {0}},
                                                    {{5, 3, 4, 36}, {0, 2, 3}},
                                                    {{90, 3, 256}, {0, 2}},
                                                    {{3, 70, 12}, {1}},
                                                    {{6, 1, 8}, {1}}};
  for (const auto& [shape, axes] : cases) {
    expect_fused(text(IntSpan(shape), " over ", IntSpan(axes)), "fused.map_reduce",
                 {whole(kFloat32, shape, -1, 2), whole(kFloat32, shape, -1, 2)}, reduced_product("sum", axes));
  }
  expect_fused("pairs", "fused.map_reduce", {whole(kFloat32, {7, 1, 44}), whole(kFloat32, {9, 44})},
               reduced_product("sum", {2}));
}

TEST_F(Fusion, EveryModeReducesWholeAndInParts) {
  const std::vector<std::pair<const char*, DataType>> cases = {{"mean", kFloat64},  {"mean", kBFloat16},
                                                               {"product", kInt64}, {"max", kInt8},
                                                               {"min", kUInt64},    {"max", kFloat16}};
  for (const auto& [mode, dtype] : cases) {
    for (const int64_t length : {48, 80'000}) {
      // No product is 0, and all have one sign, so a wrong start would show.
      const Arrays inputs = {whole(dtype, {2, length}, 1, 4) * 2 + 1, -(whole(dtype, {2, 1}, 1, 2) * 2 + 1)};
      expect_fused(text(mode, " of ", length, " ", dtype), "fused.map_reduce", inputs, reduced_product(mode, {1}),
                   {roundings(dtype, 1)});
    }
  }
}

TEST_F(Fusion, ExtremesKeepNanAndInfinities) {
  const Arrays inputs = {NDArray::full({3, 20'000}, kInfinity), NDArray::ones({3, 20'000})};
  inputs[0].set({0, 12'345}, kNan);
  inputs[0].set({1, 19'999}, -kInfinity);
  expect_fused("min", "fused.map_reduce", inputs, reduced_product("min", {1}));
}

TEST_F(Fusion, ALongSumIsAccurateAndRepeatable) {
  const DeviceScope scope(kGpu);
  const int64_t size = is_emulated() ? 1 << 20 : 1 << 27;
  const Arrays inputs = {NDArray::full({size}, 0.1F), NDArray::ones({size})};
  const Graph graph = graph_of(inputs, reduced_product("sum", {0}));
  const double sum = graph.run(inputs)[0].item<double>();
  EXPECT_NEAR(sum / static_cast<double>(size), 0.1F, 1e-6);
  EXPECT_EQ(graph.run(inputs)[0].item<double>(), sum);
}

TEST_F(Fusion, KernelsThatAreQueuedOrRecordedOutliveTheCache) {
  const DeviceScope scope(kGpu);
  const NDArray x = whole(kInt32, {64}).to(kGpu);
  // The products keep the chains apart, and make the plan worth recording.
  const Graph recorded = graph_of({x}, [](ArraySpan in) {
    NDArray y = in[0].reshape({8, 8});
    for (int k = 0; k < 6; ++k) y = matmul(sign(y - 1), y);
    return Arrays{y};
  });
  const NDArray wanted = recorded.with_options({.fuse_elementwise = false}).run({x})[0];
  for (int run = 0; run < 24; ++run) recorded.run({x});

  setenv("NDOPS_CUDA_KERNELS_KEPT", "1", 1);
  Arrays results;
  for (int length = 2; length < 10; ++length) results.push_back(negations(x, length).run({x})[0]);
  results.push_back(negations(x, 2).run({x})[0]);
  expect_close("replayed", recorded.run({x})[0], wanted);
  for (std::size_t k = 0; k < results.size(); ++k) expect_close(text(k), results[k], k % 2 == 0 ? x : 1 - x);
}

TEST_F(Fusion, ThreadsMayAskForOneKernelAtOnce) {
  const NDArray x = whole(kInt16, {64}).to(kGpu);
  const Graph graph = negations(x, 3);
  std::array<std::future<NDArray>, 4> results;
  for (auto& result : results) result = std::async(std::launch::async, [&] { return graph.run({x})[0]; });
  for (auto& result : results) expect_close("y", result.get(), 1 - x);
}

TEST_F(Fusion, AFailureToCompileOrLoadIsAnErrorThatPasses) {
  if (!is_emulated()) GTEST_SKIP() << "only the emulator fails on request";
  const NDArray x = whole(kUInt16, {64}).to(kGpu);
  const Graph graph = negations(x, 3);
  graph.plan({x});
  for (const char* function :
       {"nvrtcCompileProgram", "cudaLibraryLoadData", "cudaLibraryGetKernel", "cudaLaunchKernel"}) {
    setenv("NDOPS_EMULATOR_FAIL", function, 1);
    EXPECT_THROW(graph.run({x}), Error) << function;
  }
  unsetenv("NDOPS_EMULATOR_FAIL");
  expect_close("y", graph.run({x})[0], 1 - x);
}

TEST_F(Fusion, ACardThatNvrtcDoesNotKnowGetsPtx) {
  if (!is_emulated()) GTEST_SKIP() << "only the emulator has an older NVRTC";
  setenv("NDOPS_EMULATOR_QUIRK", "old_nvrtc", 1);
  expect_fused("y", "fused.map", {whole(kBFloat16, {9})}, [](ArraySpan in) { return Arrays{abs(in[0]) * 3}; });
}

TEST_F(Fusion, WithoutNvrtcTheOpsRunOneByOne) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");  // a new process, which has yet to look for NVRTC
  const auto run_without = [&] {
    setenv("NDOPS_NVRTC", "/nowhere/libnvrtc.so", 1);
    const DeviceScope scope(kGpu);
    const Arrays inputs = {whole(kFloat32, {9}), whole(kFloat32, {9}), whole(kFloat32, {9})};
    const Graph graph = graph_of(inputs, multiply_add);
    const bool is_right = graph.run(inputs)[0].to_vector<float>() == multiply_add(inputs)[0].to_vector<float>();
    std::_Exit(is_right && fused_calls(graph, inputs, "add") == 1 ? 0 : 1);
  };
  EXPECT_EXIT(run_without(), testing::ExitedWithCode(0), "");
}

}  // namespace
}  // namespace ndops::test
