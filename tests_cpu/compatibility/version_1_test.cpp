// Files that ndops 0.1.0 wrote. If one of these tests fails, mend the library: version_1/README.md says why.

#include <nlohmann/json.hpp>
#include <set>
#include <sstream>

#include "compatibility/listing.h"
#include "support/support.h"

namespace ndops::test {
namespace {

namespace fs = std::filesystem;

fs::path stored(const std::string& name) {
  return fs::path(NDOPS_SOURCE_DIR) / "tests_cpu/compatibility/version_1" / name;
}

/// The arrays of NAME.npz whose names start with "GROUP.", by the rest of their names.
NamedArrays arrays_of(const std::string& name, const std::string& group) {
  NamedArrays arrays;
  for (const auto& [key, array] : load_npz(stored(name + ".npz"))) {
    if (key.starts_with(group + ".")) arrays.emplace(key.substr(group.size() + 1), array);
  }
  return arrays;
}

void expect_arrays(const NamedArrays& found, const NamedArrays& expected, double tolerance) {
  ASSERT_FALSE(expected.empty());
  EXPECT_EQ(found.size(), expected.size());
  for (const auto& [name, array] : expected) {
    const NDArray& own = found.at(name);
    EXPECT_THAT(own.dtype() == kBFloat16 ? own.as_type(kFloat32) : own,
                tolerance == 0 ? equals_array(array) : near_array(array, tolerance))
        << name;
  }
}

void expect_whole(const Graph& graph, const std::string& name) {
  const std::vector<std::string> lines = Listing(graph).lines;
  std::multiset<std::string> unlisted(lines.begin(), lines.end());
  std::istringstream listing(read_file(stored(name + ".txt")));
  for (std::string line; std::getline(listing, line);) EXPECT_FALSE(unlisted.extract(line).empty()) << line;
  // An op may gain an argument, which takes its default.
  EXPECT_THAT(unlisted, testing::Each(testing::ContainsRegex("^node [0-9]+ argument ")));

  expect_arrays(graph.weights(), arrays_of(name, "weight"), 0);
  const NamedArrays results = arrays_of(name, "result");
  Graph::Names names;
  for (const auto& entry : results) names.push_back(entry.first);
  expect_arrays(graph.run_named(arrays_of(name, "input"), names), results, 1e-5);
}

class Version1File : public testing::TestWithParam<std::string> {};

TEST_P(Version1File, OpensWholeAndLosesNothingWhenItIsSavedAgain) {
  const Graph graph = Graph::load(stored(GetParam() + ".ndg"));
  expect_whole(graph, GetParam());
  const TempDir folder;
  graph.save(folder / "again.ndg");
  expect_whole(Graph::load(folder / "again.ndg"), GetParam());
}

INSTANTIATE_TEST_SUITE_P(Of, Version1File,
                         testing::Values("traced", "gradients", "onnx", "samediff", "table", "checkpoint"),
                         [](const auto& file) { return file.param; });

TEST(Version1, FilesAreAsTheyWereWritten) {
  std::uint64_t hash = 0xcbf29ce484222325;  // FNV-1a
  for (const fs::path& path : std::set<fs::path>(fs::directory_iterator(stored("")), {})) {
    if (path.filename() == "README.md") continue;
    for (const unsigned char byte : read_file(path)) hash = (hash ^ byte) * 0x100000001b3;
  }
  EXPECT_EQ(hash, 0xfc77278d66352e94U);
}

TEST(Version1, InputShapesKeepTheirMeaning) {
  const auto run = [](const std::string& name, IntSpan shape) {
    NamedArrays inputs = arrays_of(name, "input");
    inputs["x"] = NDArray::ones(shape);
    return Graph::load(stored(name + ".ndg")).run_named(inputs);
  };
  EXPECT_TRUE(throws_error([&] { run("traced", {9, 4}); }, {"'x'"}));
  EXPECT_TRUE(throws_error([&] { run("onnx", {1, 1, 2}); }, {"'x'"}));
  EXPECT_THAT(run("samediff", {2}).at("out"), is_array(kFloat32, {2}, {2, 3}));
}

TEST(Version1, ATableModelPredicts) {
  const TablePredictions predictions = predict_table(Graph::load(stored("table.ndg")), stored("table.csv"));
  EXPECT_EQ(predictions.target, "kind");
  EXPECT_THAT(predictions.class_names, testing::ElementsAre("large", "small"));
  EXPECT_THAT(predictions.values, near_array(arrays_of("table", "predicted").at("values"), 1e-5));
}

TEST(Version1, AnImportedModelTrainsOnFromItsUpdatersState) {
  Trainer trainer(Graph::load(stored("samediff.ndg")));
  EXPECT_EQ(trainer.steps_done(), 7);
  trainer.step({{"x", NDArray::ones({1, 2})}, {"label", NDArray::zeros({1, 2})}});
  expect_arrays(trainer.model().weights(), arrays_of("samediff", "trained"), 1e-5);
}

class Version1Checkpoint : public testing::Test {
 protected:
  const TempDir folder;
  const Graph model = Graph::load(stored("checkpoint.ndg"));
  Trainer trainer{model, {.loss = "cross_entropy", .learning_rate = 0.05, .epochs = 3, .batch_size = 4, .patience = 3}};
};

TEST_F(Version1Checkpoint, IsTakenOverInEveryPart) {
  trainer.load_checkpoint(stored("checkpoint.ndg"));
  trainer.save_checkpoint(folder / "again.ndg");
  const Graph again = Graph::load(folder / "again.ndg");
  expect_arrays(again.weights(), arrays_of("checkpoint", "weight"), 0);
  const auto record_of = [](const Graph& graph) { return nlohmann::json::parse(graph.metadata().at("checkpoint")); };
  const nlohmann::json before = record_of(model);
  const nlohmann::json after = record_of(again);
  for (const auto& field : before.items()) {
    if (field.key() != "version") {
      EXPECT_EQ(after.at(field.key()), field.value()) << field.key();
    }
  }
}

TEST_F(Version1Checkpoint, ResumesInMidEpochToTheResultsOfAnUnbrokenRun) {
  trainer.load_checkpoint(stored("checkpoint.ndg"));
  EXPECT_EQ(trainer.steps_done(), 6);
  const NamedArrays data = arrays_of("checkpoint", "data");
  const ReaderPtr reader = memory_reader(data.at("x"), {.labels = data.at("labels")});
  std::vector<double> losses;
  for (const EpochResult& epoch : trainer.fit({reader, reader}))
    losses.insert(losses.end(), {epoch.training.loss, epoch.validation.value().loss});
  // One weight is a float16, whose last bit may differ between instruction sets.
  constexpr double kTolerance = 1e-3;
  EXPECT_THAT(NDArray::vector(losses), near_array(data.at("losses"), kTolerance));
  expect_arrays(trainer.model().weights(), arrays_of("checkpoint", "trained"), kTolerance);
}

TEST(Version1, ANewerTableModelIsRefusedByItsVersion) {
  const Graph model = Graph::load(stored("table.ndg")).with_metadata({{"ndops.table", R"({"version": 2})"}});
  EXPECT_TRUE(throws_error([&] { predict_table(model, stored("table.csv")); }, ErrorCode::kFile,
                           {"version 2", "reads version 1"}));
}

}  // namespace
}  // namespace ndops::test
