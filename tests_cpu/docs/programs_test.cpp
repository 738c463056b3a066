// The manual's C program, and its shell samples that call the command, on files of the names that they use.

#include "sample_folder.h"

namespace ndops::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

class ProgramSample : public SampleFolder {
 protected:
  static std::string run(const char* sample, const char* variables = "") {
    const std::string folder = std::filesystem::path(NDOPS_CLI).parent_path().string();
    return shell(text(variables, " PATH='", folder, "':$PATH bash -eu -o pipefail '" SAMPLES "/", sample, "'"));
  }
};

TEST_F(ProgramSample, TheCProgramPrintsASoftmax) { EXPECT_THAT(shell("'" C_SAMPLE "'"), HasSubstr("0.25, 0.25")); }

TEST_F(ProgramSample, TheCommandInspectsRunsTimesAndConverts) {
  add_onnx_model("model.onnx");
  save_npy("image.npy", NDArray::ones({1, 3, 4, 4}));
  EXPECT_THAT(run("command/the-ndops-command.sh"), AllOf(HasSubstr("float32[8,3,1,1]"), HasSubstr("Latency")));
  EXPECT_THAT(load_npy("out/logits.npy"), is_array_near(kFloat32, {1, 4}, {1, 1, 1, 3}, 1e-6));
  EXPECT_EQ(Graph::load("model.ndg").outputs()[0].name, "logits");
}

TEST_F(ProgramSample, TheCommandOpensOnnxModels) {
  add_onnx_model("model.onnx");
  save_npy("x.npy", NDArray::ones({1, 3, 4, 4}));
  EXPECT_THAT(run("onnx/onnx-models.sh"), HasSubstr("onnx.Gemm"));
  EXPECT_THAT(Graph::load("model.ndg").run({load_npy("x.npy")})[0], equals_array(load_npy("out/logits.npy")));
}

TEST_F(ProgramSample, TheCommandOpensSameDiffModels) {
  add_samediff_model("model.fb");
  save_npy("x.npy", NDArray::of<float>({1, 2}, {10, 100}));
  EXPECT_THAT(run("samediff/samediff-models.sh"), testing::ContainsRegex("out:.*20.*300"));
  EXPECT_THAT(Graph::load("model.ndg").loss_names(), ElementsAre("loss"));
}

TEST_F(ProgramSample, TheCommandDescribesATable) {
  add_houses("houses.csv");
  EXPECT_THAT(run("csv/csv-files.sh"), testing::ContainsRegex("garden +text"));
}

TEST_F(ProgramSample, TheCommandTrainsPredictsAndTrainsOn) {
  add_houses("houses.csv");
  write_file("new.csv", "garden,area\nyes,100\n");
  run("tables/training-from-the-command-line.sh");
  EXPECT_THAT(CsvTable::read("prices.csv").values(0), ElementsAre(testing::DoubleNear(300, 10)));

  add_houses("more.csv");
  add_onnx_model("model.onnx");
  save_npy("x.npy", random_normal({4, 3, 2, 2}));
  save_npy("y.npy", NDArray::vector<int64_t>({0, 1, 2, 3}));
  run("tables/train-on-any-model.sh");
  EXPECT_THAT(Graph::load("tuned.ndg").weights().at("mixing"),
              testing::Not(equals_array(Graph::load("model.onnx").weights().at("mixing"))));
  EXPECT_NE(read_file("houses2.ndg"), read_file("houses.ndg"));
}

TEST_F(ProgramSample, TheCommandTrainsUnderMpirun) {
#ifndef HAS_MPI
  GTEST_SKIP() << "ndops was built without MPI";
#endif
  add_houses("table.csv");
  run("data-parallel/data-parallel-training.sh", ". '" NDOPS_SOURCE_DIR "/tests_cpu/parallel/environment.sh';");
  const TableTrainer alone("table.csv", {.target = "price", .training = {{"epochs", "20"}}});
  const NamedArrays weights = Graph::load("model.ndg").weights();
  for (const auto& [name, weight] : alone.fit().model.weights())
    EXPECT_THAT(weights.at(name), near_array(weight, 1e-3));
}

}  // namespace
}  // namespace ndops::test
