// Graphs that SameDiff itself wrote. They are skipped without $NDOPS_SHARED_DIR.

#include "ndops/array/npy.h"
#include "samediff/writer.h"

namespace ndops::test {
namespace {

using testing::ElementsAre;

class RealGraphs : public testing::Test {
 protected:
  void SetUp() override {
    if (!std::filesystem::is_directory(folder())) {
      GTEST_SKIP() << "SameDiff's sample graphs aren't at " << folder() << "; NDOPS_SHARED_DIR names the shared folder";
    }
  }

  static std::filesystem::path folder() { return shared_folder("samediff") / "graphs"; }

  static NamedArrays inputs_of(const std::filesystem::path& sample, const std::string& suffix = ".npz") {
    return exists(sample / ("inputs" + suffix)) ? load_npz(sample / ("inputs" + suffix)) : NamedArrays();
  }

  static void expect_close(const NDArray& got, const NDArray& expected) {
    ASSERT_EQ(got.spec(), expected.spec());
    const std::vector<double> values = got.to_vector<double>();
    const std::vector<double> wanted = expected.to_vector<double>();
    for (std::size_t k = 0; k < values.size(); ++k)
      ASSERT_NEAR(values[k], wanted[k], 1e-6 + (1e-4 * std::abs(wanted[k])));
  }

  static void check(const Graph& graph, const std::filesystem::path& sample) {
    for (const std::string suffix : {".npz", ".2.npz", ".3.npz"}) {
      if (suffix != ".npz" && !exists(sample / ("expected" + suffix))) continue;
      const NamedArrays inputs = inputs_of(sample, suffix);
      const NamedArrays expected = load_npz(sample / ("expected" + suffix));
      Names names;
      for (const auto& [name, array] : expected) {
        SCOPED_TRACE(text(name, " of expected", suffix));
        EXPECT_NO_THROW(expect_close(value_of(graph, name, inputs), array));
        names.push_back(name);
      }
      for (const auto& [name, array] : graph.run_named(inputs, names)) expect_close(array, expected.at(name));
      EXPECT_NO_THROW(graph.run_named(inputs));
    }
  }
};

TEST_F(RealGraphs, GiveEveryExpectedValueAsImportedAndAfterARoundTrip) {
  const TempDir scratch;
  int count = 0;
  for (const auto& entry : std::filesystem::directory_iterator(folder())) {
    const std::filesystem::path& sample = entry.path();
    if (!is_directory(sample)) continue;
    SCOPED_TRACE(sample.filename().string());
    ++count;
    EXPECT_NO_THROW({
      const Graph graph = Graph::load(sample / "graph.fb");
      check(graph, sample);
      graph.save(scratch / "graph.ndg");
      check(Graph::load(scratch / "graph.ndg"), sample);
    });
  }
  EXPECT_GE(count, 34);
}

TEST_F(RealGraphs, HaveTheirPredictionsAsOutputs) {
  const std::map<std::string, Names> outputs = {{"mlp_moon", {"out"}},
                                                {"cnn3d", {"out"}},
                                                {"mlp_sgd_2022", {"softmax"}},
                                                {"lstm_layer_classifier", {"out"}},
                                                {"lstm_layer_2022", {"out", "lstm2", "lstm3"}},
                                                {"lstm_mnist", {"output"}},
                                                {"assert_equal_3x4_float32", {"Add"}},
                                                {"assert_type_rank2_int64", {"Add"}},
                                                {"cond_true_2019", {"cond/Merge"}},
                                                {"simplewhile_nested", {"output"}},
                                                {"while_iter3", {"while/Exit", "while/Exit_1"}}};
  for (const auto& [sample, names] : outputs) {
    EXPECT_EQ(names_of(Graph::load(folder() / sample / "graph.fb").outputs()), names) << sample;
  }
}

TEST_F(RealGraphs, AClassifiersGradientsMatchFiniteDifferences) {
  const Graph graph = Graph::load(folder() / "mlp_moon/graph.fb");
  const NamedArrays inputs = inputs_of(folder() / "mlp_moon");
  ASSERT_THAT(graph.loss_names(), ElementsAre("loss"));
  const NamedArrays gradients = graph.gradients("loss").run_named(inputs);
  ASSERT_EQ(gradients.size(), 5);

  // The model is in float32, so the differences are taken of the same arithmetic in double precision.
  std::map<std::string, std::vector<double>> w;
  for (const auto& [name, array] : graph.weights()) w[name] = array.to_vector<double>();
  const std::vector<double> x = inputs.at("in").to_vector<double>();
  const std::vector<double> label = inputs.at("label").to_vector<double>();
  const auto loss = [&] {
    double sum = 0;
    for (std::size_t row = 0; row < x.size(); row += 2) {
      double margin = w["b1"][0] - w["b1"][1];
      for (std::size_t unit = 0; unit < 20; ++unit) {
        const double hidden = (x[row] * w["w0"][unit]) + (x[row + 1] * w["w0"][20 + unit]) + w["b0"][unit];
        margin += std::max(hidden, 0.0) * (w["w1"][2 * unit] - w["w1"][(2 * unit) + 1]);
      }
      sum += 2 * std::log1p(std::exp(label[row] == 1 ? -margin : margin));
    }
    return sum / static_cast<double>(x.size());
  };
  EXPECT_NEAR(gradients.at("loss").item<double>(), loss(), 1e-5);
  for (const std::string name : {"w0", "b0", "w1", "b1"}) {
    std::vector<double> slopes;
    for (double& weight : w[name]) {
      constexpr double kStep = 1e-7;
      const double before = loss();
      const double kept = std::exchange(weight, weight + kStep);
      slopes.push_back((loss() - before) / kStep);
      weight = kept;
    }
    EXPECT_THAT(gradients.at(name + ".grad"), is_array_near(kFloat32, graph.weights().at(name).shape(), slopes, 1e-5));
  }
}

}  // namespace
}  // namespace ndops::test
