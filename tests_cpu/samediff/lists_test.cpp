// TensorArrays, with the flows of TensorFlow and without.

#include <random>

#include "samediff/control_flow_parts.h"

namespace ndops::test {
namespace {

using testing::ElementsAre;

/// The handle and the flow.
std::array<std::string, 2> new_list(Model& model, const Names& size = {}) {
  const std::string name = model.add({.op = "create_list", .inputs = size, .types = {kBool, kFloat32}});
  return {name, name + ":1"};
}

std::string all_rows(Model& model) { return model.constant(NDArray::vector<std::int32_t>({-1})); }

/// y = the running products of x, read from one list and written to another in a loop.
Model running_products(bool is_javas) {
  Model model;
  const auto in = new_list(model);
  const auto out = new_list(model, {model.integer(1)});
  const std::string x = model.placeholder("x", kFloat64, {3});
  const std::string filled = model.op("scatter_list", {in[0], all_rows(model), x, is_javas ? x : in[1]});
  const auto inside = [&](const std::string& value) { return model.enter(value, model.frame, true); };
  const auto body = [&](const Names& v) {
    const Names reading = is_javas ? Names{inside(in[0]), v[0]} : Names{inside(in[0]), v[0], inside(filled)};
    const std::string product = model.op("multiply", {v[1], model.op("read_list", reading)});
    const std::string written = model.op("tensorarraywritev3", {inside(out[0]), v[0], product, v.back()});
    return is_javas ? Names{plus(model, v[0], 1), product} : Names{plus(model, v[0], 1), product, written};
  };
  Names initial = {model.number(0), model.number(1)};
  if (!is_javas) initial.push_back(out[1]);
  const Names exits = model.loop(initial, first_below(model, 3), body, is_javas);
  model.op("gather_list", {out[0], all_rows(model), exits.back()}, "y");
  return model;
}

TEST(Lists, AreThreadedThroughLoopsWithFlowsOrWithout) {
  for (const bool is_javas : {false, true}) {
    const TempDir folder;
    running_products(is_javas).load().save(folder / "a.ndg");
    const Graph graph = Graph::load(folder / "a.ndg");
    const NamedArrays inputs = {{"x", doubles({2, 3, 4})}};
    EXPECT_THAT(graph.run_named(inputs).at("y"), equals_array(doubles({2, 6, 24})));
    EXPECT_THAT(value_of(graph.gradients("y", {"x"}), "x.grad", inputs), equals_array(doubles({16, 10, 6})));
  }
}

TEST(Lists, GatherNothingOrAllThatIsWritten) {
  Model model;
  const auto [list, flow] = new_list(model, {model.integer(5)});
  model.op("gather_list", {list, model.constant(NDArray::empty({0}, kInt32)), flow}, "none");
  model.op("gather_list",
           {list, all_rows(model), model.op("write_list", {list, model.integer(3), model.number(7), flow})}, "all");
  EXPECT_THAT(value_of(model.load(), "none"), is_array(kFloat64, {0}, {}));
  EXPECT_THAT(value_of(model.load(), "all"), equals_array(doubles({7})));
}

TEST(Rewiring, LoopsBranchesAndListsAtRandomGivesAGraphOrAnError) {
  std::mt19937 random(1);
  int opened = 0;
  for (unsigned round = 0; round < 1500; ++round) {
    Nest nest(round);
    nest.block("x", 2);
    Model model = round % 2 == 0 ? running_products(round % 4 == 0) : nest.shuffled();
    const auto any_node = [&]() -> FlatNode& { return model.nodes[random() % model.nodes.size()]; };
    for (auto changes = 1 + (random() % 3); changes > 0; --changes) {
      FlatNode& node = any_node();
      const FlatNode& other = any_node();
      const std::string output = other.types.size() > 1 && random() % 2 == 0 ? other.name + ":1" : other.name;
      if (node.inputs.empty() || random() % 3 == 0) {
        node.waits_for.push_back(output);
      } else {
        node.inputs[random() % node.inputs.size()] = output;
      }
    }
    try {
      model.load();
      ++opened;
    } catch (const Error& error) {
      ASSERT_THAT(error.what(), testing::ContainsRegex("'.+'"));
    }
  }
  EXPECT_GT(opened, 300);
}

TEST(Lists, WithoutFlowsChangeInTheOrderOfTheFile) {
  Model model;
  const std::string list = new_list(model)[0];
  const auto write = [&](int index, const std::vector<double>& values) {
    model.op("tensorarraywritev3", {list, model.integer(index), model.constant(doubles(values)), list});
  };
  write(0, {1, 2});
  model.op("read_list", {list, model.integer(0)}, "early", kFloat32);
  write(0, {3});
  write(2, {4, 5});
  write(-1, {6});
  model.op("size_list", {list}, "size", kInt64);
  model.op("stack_list", {list}, "joined");
  model.op("delete_list", {list, model.integer(0)});
  model.op("stack_list", {list}, "rest");
  const Graph graph = model.load();
  EXPECT_THAT(names_of(graph.outputs()), ElementsAre("early", "size", "joined", "rest"));
  EXPECT_THAT(value_of(graph, "early"), equals_array(doubles({1, 2})));
  EXPECT_THAT(value_of(graph, "size"), is_array(kInt64, {}, {4}));
  EXPECT_THAT(value_of(graph, "joined"), equals_array(doubles({3, 4, 5, 6})));
  EXPECT_THAT(value_of(graph, "rest"), equals_array(doubles({4, 5, 6})));
}

TEST(Lists, AreWrittenOnlyByTheBranchThatIsTaken) {
  for (const bool has_flows : {true, false}) {
    Model model;
    const auto [list, flow] = new_list(model);
    const std::string first =
        model.op("write_list", {list, model.integer(0), model.number(5), has_flows ? flow : list});
    const auto [no, yes] = model.branch(first, above(model, model.placeholder("x"), 0));
    const std::string merged = model.logic("merge", {no, model.op("write_list", {list, model.integer(1), "x", yes})});
    model.op("gather_list", {list, all_rows(model), has_flows ? merged : list}, "y");
    const Graph graph = model.load();
    EXPECT_THAT(value_of(graph, "y", {{"x", NDArray::scalar(2.0)}}), equals_array(doubles({5, 2})));
    EXPECT_THAT(value_of(graph, "y", {{"x", NDArray::scalar(-2.0)}}), equals_array(doubles({5})));
  }
}

TEST(Lists, TwoWritesFromOneFlowBothCount) {
  Model model;
  const auto [list, flow] = new_list(model);
  const std::string first = model.op("write_list", {list, model.integer(0), model.number(5), flow});
  const std::string second = model.op("write_list", {list, model.integer(1), model.number(6), flow});
  model.op("gather_list", {list, all_rows(model), model.op("add", {first, second})}, "y");
  EXPECT_THAT(value_of(model.load(), "y"), equals_array(doubles({5, 6})));
}

}  // namespace
}  // namespace ndops::test
