// tests_models/lenet.py computes the same weights and batches, and wrote PyTorch's losses.

#include <cmath>
#include <fstream>
#include <random>

#include "ndops/ndops.hpp"
#include "support/support.h"

namespace ndops::test {
namespace {

Graph lenet(bool has_relu, DataType dtype) {
  const auto activate = [&](const NDArray& x) { return has_relu ? relu(x) : tanh(x); };
  const auto pool = [&](const NDArray& x) { return has_relu ? maxpool2d(x) : avgpool2d(x); };
  return build_model({{"images", dtype, {-1, 1, 28, 28}}}, {"logits"}, [&](Layers& layers, ArraySpan in) {
    NDArray x = pool(activate(layers.conv("conv1", in[0], 6, {5}, {.pad = {2}})));
    x = pool(activate(layers.conv("conv2", x, 16, {5}))).reshape({-1, 400});
    x = activate(layers.dense("dense2", activate(layers.dense("dense1", x, 120)), 84));
    return Arrays{layers.dense("dense3", x, 10)};
  });
}

NDArray uniform(std::minstd_rand& numbers, IntSpan shape, double bound = 1) {
  std::vector<float> values(element_count(shape));
  for (float& value : values)
    value = static_cast<float>(((2 * static_cast<double>(numbers()) / std::minstd_rand::modulus) - 1) * bound);
  return NDArray::vector(values).reshape(shape);
}

void expect_pytorchs_losses(bool has_relu, DataType dtype) {
  constexpr int64_t kRows = 16;
  std::minstd_rand numbers;  // NOLINT(cert-msc32-c,cert-msc51-cpp): both sides need the same numbers
  const Graph model = lenet(has_relu, dtype);
  NamedArrays weights = model.weights();
  for (const std::string layer : {"conv1", "conv2", "dense1", "dense2", "dense3"}) {
    NDArray& weight = weights.at(layer + ".weight");
    NDArray& bias = weights.at(layer + ".bias");
    const int64_t inputs = weight.size() / bias.size();
    const double bound = std::sqrt(3 / static_cast<double>(inputs));
    weight = uniform(numbers, weight.shape(), bound).as_type(dtype);
    bias = uniform(numbers, bias.shape(), bound).as_type(dtype);
  }
  const NDArray patterns = uniform(numbers, {10, 1, 28, 28});

  std::ifstream file(NDOPS_SOURCE_DIR "/tests_cpu/train/lenet_losses.txt");
  std::string header;
  std::getline(file, header);
  Trainer trainer(model.with_weights(weights), {.loss = "cross_entropy", .updater = "adam"});
  for (double with_tanh = 0, with_relu = 0; file >> with_tanh >> with_relu;) {
    std::vector<int64_t> labels(kRows);
    Arrays chosen;
    for (int64_t& label : labels) {
      label = static_cast<int64_t>(numbers() % 10);
      chosen.push_back(patterns(label));
    }
    const NDArray images = stack(chosen) + uniform(numbers, {kRows, 1, 28, 28});
    EXPECT_NEAR(trainer.step({{"images", images}, {"target", NDArray::vector(labels)}}).loss,
                has_relu ? with_relu : with_tanh, 1e-3)
        << "in step " << trainer.steps_done();
  }
  EXPECT_EQ(trainer.steps_done(), 50);
}

TEST(PyTorch, FiftyAdamStepsOfLeNetGiveItsLosses) { expect_pytorchs_losses(false, kFloat32); }

// In float32, rounding may flip a unit, after which no two implementations agree.
TEST(PyTorch, FiftyAdamStepsOfLeNetWithReluAndMaxPoolingGiveItsLosses) { expect_pytorchs_losses(true, kFloat64); }

}  // namespace
}  // namespace ndops::test
