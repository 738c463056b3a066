// The manual's C++ samples. A test declares what its sample takes for granted, includes it, and checks what it made.
// They are outside namespace ndops, as a reader's code is.

#include <cmath>
#include <iostream>
#include <sstream>

#include "sample_folder.h"

using namespace ndops;
using namespace ndops::test;
using testing::ElementsAre;
using testing::HasSubstr;

namespace {

class CppSample : public SampleFolder {
 protected:
  ~CppSample() override { std::cout.rdbuf(terminal_); }

  /// Two classes, from samples of two numbers.
  static Graph classifier() {
    return build_model({{"x", kFloat32, {-1, 2}}}, {"logits"},
                       [](Layers& layers, ArraySpan in) { return Arrays{layers.dense("out", in[0], 2)}; });
  }

  std::stringbuf printed;

 private:
  std::streambuf* terminal_ = std::cout.rdbuf(&printed);
};

void cube_root_kernel(const KernelCall& call) {
  const ArrayView& x = call.inputs[0];
  for (int64_t k = 0; k < x.size(); ++k) call.outputs[0].as<float>()[k] = std::cbrt(x.as<float>()[k]);
}

#include "adding-an-op/a-composite.inc"
#include "adding-an-op/a-primitive.inc"

TEST_F(CppSample, DeclaredOpsRunAndHaveGradients) {
  const NDArray x = NDArray::vector<float>({1, 8});
  EXPECT_THAT(my_gate_op({x}, {2.0}), is_array_near(kFloat32, {2}, {0.880797, 8}, 1e-6));
  EXPECT_THAT(call_op("my_gate_bp", {x * 0, ones_as(x)})[0], is_array(kFloat32, {2}, {0.5, 0.5}));
  EXPECT_THAT(call_op("cube_root_bp", {x, ones_as(x)})[0], is_array_near(kFloat32, {2}, {1.0 / 3, 1.0 / 12}, 1e-6));
}

TEST_F(CppSample, AViewWritesIntoItsArray) {
#include "arrays/arrays.inc"
  EXPECT_THAT(load_npy("y.npy"), is_array(kFloat32, {2}, {77, 138.5}));
  EXPECT_THAT(printed.str(), testing::ContainsRegex("138.5.*float32\\[2\\]"));
}

TEST_F(CppSample, ThreeWaysOfCallingAgreeAndTheBackpropOpTakesTheSameCall) {
  const NDArray x = random_normal({1, 3, 8, 8});
  const NDArray w = random_normal({3, 3, 3, 4});
#include "ops/three-ways-to-call.inc"
  const auto typed = [](ArraySpan p) { return conv2d(p[0], p[1], {.stride = {2, 2}, .padding = Padding::kSame}); };
  EXPECT_THAT(y, equals_array(typed({x, w})));

  const NDArray dy = ones_as(y);
#include "ops/backprop-ops.inc"
  const Arrays expected = value_and_grad(typed, {x, w}).grads;
  EXPECT_THAT(grads, ElementsAre(near_array(expected[0], 1e-5), near_array(expected[1], 1e-5)));
}

TEST_F(CppSample, GradientsComeFromFunctionsAndTapes) {
  const NDArray x = NDArray::of<float>({1, 2}, {1, 2});
  const NDArray y = NDArray::ones({1, 1});
  const NDArray w = NDArray::zeros({2, 1});
#include "ops/gradients.inc"
  EXPECT_EQ(loss.item<float>(), 1);
  EXPECT_THAT(w, is_array_near(kFloat32, {2, 1}, {0.2, 0.4}, 1e-6));
  EXPECT_EQ(second(NDArray::scalar(2.0F)).item<float>(), 12);
  EXPECT_THAT(dw, near_array(1 - square(tanh(w)), 1e-6));
}

TEST_F(CppSample, ListsStackAndStringsSplit) {
  const NDArray x = NDArray::vector<float>({1, 2});
#include "ops/lists-and-strings.inc"
  EXPECT_THAT(stacked, is_array(kFloat32, {1, 2}, {1, 2}));
  EXPECT_THAT(words, ElementsAre("a", "b", "c", ""));
}

TEST_F(CppSample, AnOnnxModelRunsAndIsSaved) {
  add_onnx_model("model.onnx");
  const NDArray images = NDArray::ones({1, 3, 4, 4});
#include "graphs/graphs.inc"
  EXPECT_THAT(logits, is_array_near(kFloat32, {1, 4}, {1, 1, 1, 3}, 1e-6));
  EXPECT_THAT(Graph::load("model.ndg").run({images})[0], equals_array(logits));
}

TEST_F(CppSample, ATracedGraphTakesAnyBatch) {
  const NDArray w = random_normal({64, 10});
  const NDArray b = random_normal({10});
#include "graphs/tracing.inc"
  const NDArray x = random_normal({5, 64});
  EXPECT_THAT(graph.run({x})[0], near_array(softmax(matmul(x, w) + b), 1e-5));
}

TEST_F(CppSample, ALoopRunsOutsideATrace) {
  const NDArray x = NDArray::vector<float>({2, 6});
#include "graphs/tracing-2.inc"
  EXPECT_THAT(halved, is_array(kFloat32, {2}, {0.25, 0.75}));
}

TEST_F(CppSample, AGraphOfGradientsNamesItsResults) {
  add_samediff_model("model.fb");
  const Graph model = Graph::load("model.fb");
#include "graphs/gradients.inc"
  EXPECT_THAT(backward.run_named({{"x", NDArray::ones({1, 2})}}),
              ElementsAre(testing::Key("loss"), testing::Pair("w.grad", is_array(kFloat32, {2}, {4, 6}))));
}

TEST_F(CppSample, ASameDiffModelGivesAnyVariable) {
  add_samediff_model("model.fb");
  const NDArray x = NDArray::ones({1, 2});
  const NDArray y = NDArray::ones({1, 2});
#include "samediff/inputs-outputs-and-weights.inc"
  EXPECT_THAT(out, is_array(kFloat32, {1, 2}, {2, 3}));
  EXPECT_THAT(loss, is_array(kFloat32, {1, 2}, {1, 4}));
  EXPECT_THAT(grads.at("w.grad"), is_array(kFloat32, {2}, {2, 4}));
}

TEST_F(CppSample, WorkOnAGpuGivesWhatTheCpuDoes) {
  const std::vector<DeviceStatus> devices = list_devices();
  if (!devices.at(1).available) GTEST_SKIP() << "compiled, but not run: " << devices[1].description;
  add_onnx_model("model.onnx");
  const Graph graph = Graph::load("model.onnx");
  const NDArray images = NDArray::ones({1, 3, 4, 4});
  const NDArray x = NDArray::of<float>({1, 2}, {1, 2});
  const NDArray w = NDArray::of<float>({2, 2}, {1, -1, 1, -1});
#include "cuda/cuda.inc"
  EXPECT_EQ(y.device(), gpu);
  EXPECT_THAT(y, is_array(kFloat32, {1, 2}, {3, 0}));
  EXPECT_THAT(z, is_array_near(kFloat32, {1, 4}, {1, 1, 1, 3}, 1e-6));
}

TEST_F(CppSample, CsvFilesGiveAReaderAndATable) {
  write_file("iris.csv", "length,width,species\n5.1,3.5,setosa\n6.3,3.3,virginica\n");
  add_houses("houses.csv");
#include "csv/csv-files.inc"
  flowers->load();
  EXPECT_THAT(flowers->class_names(), ElementsAre("setosa", "virginica"));
  EXPECT_THAT(table.columns().at(1).categories, ElementsAre("no", "yes"));
}

TEST_F(CppSample, ALoaderGoesThroughIdxFiles) {
  using namespace std::string_literals;
  // 100 white images of 2x2 bytes, all of class 3.
  write_file("train-images-idx3-ubyte", "\0\0\x08\3\0\0\0\x64\0\0\0\2\0\0\0\2"s + std::string(400, '\xff'));
  write_file("train-labels-idx1-ubyte", "\0\0\x08\1\0\0\0\x64"s + std::string(100, '\3'));
  shell("gzip train-*");
  std::vector<int64_t> rows;
  const auto use = [&](const NDArray& input, const NDArray& target) {
    rows.push_back(input.extent(0));
    EXPECT_THAT(input, near_array(NDArray::ones({rows.back(), 2, 2}), 1e-6));
    EXPECT_THAT(target.to_vector<int64_t>(), testing::Each(3));
  };
#include "data/data.inc"
  EXPECT_THAT(rows, ElementsAre(64, 26, 64, 26, 64, 26));
  EXPECT_EQ(validation->sample_count(), 10);
}

TEST_F(CppSample, AStandardisedModelTakesRawData) {
  const Graph model = classifier();
  const NDArray points = random_normal({100, 2}, 1000, 50);
  const auto [training, validation] = split_samples(memory_reader(points, {.labels = points(Slice{}, 0) > 1000}), 0.2);
#include "data/standardisation.inc"
  const NDArray logits = Graph::load("model.ndg").run({points})[0];
  EXPECT_LT(reduce_max(abs(logits)).item<float>(), 10);
}

TEST_F(CppSample, ALayoutSplitsAResponseAndTransformsTheInput) {
  const NDArray tokens = NDArray::of<float>({1, 9}, {0, 1, 2, 3, 4, 5, 6, 7, 8});
  const ReaderPtr reader = memory_reader(NDArray::zeros({1, 1000}), {.responses = tokens});
#include "data/batches.inc"

#include "data/batches-2.inc"
  Loader loader(reader, layout, {.is_training = true});
  const Batch& batch = *loader.next();
  EXPECT_THAT(batch.decoder(), is_array(kInt32, {1, 8}, {0, 1, 2, 3, 4, 5, 6, 7}));
  EXPECT_THAT(batch.target(), is_array(kInt32, {1, 8}, {1, 2, 3, 4, 5, 6, 7, 8}));
  EXPECT_NEAR(std::sqrt(reduce_mean(square(batch.input())).item<double>()), 0.1, 0.01);
}

TEST_F(CppSample, LayersNameTheirWeights) {
#include "layers/layers.inc"
  EXPECT_THAT(model.weights().at("hidden.weight").shape(), ElementsAre(64, 128));
  EXPECT_THAT(model.run({NDArray::ones({3, 64})})[0].shape(), ElementsAre(3, 10));
}

TEST_F(CppSample, ALoadedGraphGetsAHead) {
  add_onnx_model("features.onnx");
#include "layers/names-and-weights.inc"
  EXPECT_THAT(model.weights(), testing::IsSupersetOf({testing::Key("mixing"), testing::Key("head.weight")}));
  EXPECT_THAT(model.run({NDArray::ones({1, 3, 224, 224})})[0].shape(), ElementsAre(1, 5));
}

TEST_F(CppSample, ATrainerFitsSavesAndIsProfiled) {
  const Graph model = classifier();
  const NDArray points = random_normal({200, 2});
  const NamedArrays batch = {{"x", points}, {"target", (points(Slice{}, 0) > 0).as_type(kInt64)}};
  save_npy("images.npy", points);
  save_npy("labels.npy", batch.at("target"));
#include "training/training.inc"
  const auto loss_of = [&](const Graph& graph) {
    return Trainer(graph, {.loss = "cross_entropy"}).evaluate(batch).loss;
  };
  EXPECT_LT(loss_of(Graph::load("trained.ndg")), loss_of(model));
  EXPECT_TRUE(std::filesystem::exists("run.ndg"));

#include "training/speed.inc"
  EXPECT_THAT(printed.str(), HasSubstr("adam"));
}

}  // namespace
