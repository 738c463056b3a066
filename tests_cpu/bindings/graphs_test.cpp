#include <array>
#include <map>

#include "c_support.h"
#include "support/support.h"

namespace ndops::test {
namespace {

constexpr std::array<int64_t, 2> kRowsOfTwo = {-1, 2};
constexpr std::array kAxisNames = {"batch", ""};
const ndops_port kInput = {"x", NDOPS_FLOAT32, 2, kRowsOfTwo.data(), kAxisNames.data()};

/// "scaled" is x times the array in the context, and the unnamed second output is x + 1.
ndops_status scale_and_shift(void* context, const ndops_list* inputs, ndops_list* outputs) {
  const Array x = item(inputs, 0);
  EXPECT_EQ(shape_of(x), (Longs{-1, 2}));
  EXPECT_EQ(info_of(x).size, -1);
  const auto* const scale = static_cast<const ndops_array*>(context);
  EXPECT_EQ(values_of(scale), (Values{2, 3}));  // a read that converts isn't traced
  EXPECT_OK(ndops_list_append(outputs, "scaled", applied(NDOPS_MULTIPLY, operand(x), operand(scale))));
  return ndops_list_append(outputs, nullptr, applied(NDOPS_ADD, operand(x), integer(1)));
}

using Texts = std::vector<std::string>;

List list_of(std::initializer_list<std::pair<const char*, const ndops_array*>> arrays) {
  List list;
  EXPECT_OK(ndops_list_create(&list));
  for (const auto& [name, array] : arrays) EXPECT_OK(ndops_list_append(list, name, array));
  return list;
}

template <class Item>
std::span<const Item> table(ndops_status (*get)(const ndops_graph*, const Item**, size_t*), const ndops_graph* graph) {
  const Item* first = nullptr;
  size_t count = 0;
  EXPECT_OK(get(graph, &first, &count));
  return {first, count};
}

Texts texts_of(std::span<const char* const> names) { return {names.begin(), names.end()}; }

std::map<std::string, ndops_value> map_of(std::span<const ndops_keyword> entries) {
  std::map<std::string, ndops_value> map;
  for (const auto& [name, value] : entries) map.emplace(name, value);
  return map;
}

/// The named value, or the first output.
Values computed(const ndops_graph* graph, const ndops_list* inputs, const char* name = nullptr) {
  List results;
  EXPECT_OK(ndops_graph_run(graph, inputs, &name, name != nullptr ? 1 : 0, &results));
  return values_of(item(results, 0));
}

class CGraphs : public testing::Test {
 protected:
  CGraphs() {
    List names;
    EXPECT_OK(ndops_list_create(&names));
    EXPECT_OK(ndops_list_append(names, "scale", scale));
    EXPECT_OK(ndops_graph_trace(&kInput, 1, scale_and_shift, scale, names, &graph));
    EXPECT_OK(ndops_list_create(&feeds));
  }

  Array scale = make({2}, {2, 3});
  Array x = make({1, 2}, {10, 20});
  GraphHandle graph;
  List feeds;
  List results;
};

TEST_F(CGraphs, ATraceHasItsPortsAndNamedWeights) {
  const ndops_port* ports = nullptr;
  size_t count = 0;
  ASSERT_OK(ndops_graph_outputs(graph, &ports, &count));
  ASSERT_EQ(count, 2);
  EXPECT_STREQ(ports[0].name, "scaled");
  EXPECT_STREQ(ports[1].name, "output_1");
  EXPECT_EQ(Longs(ports[1].shape, ports[1].shape + ports[1].rank), (Longs{-1, 2}));
  ASSERT_OK(ndops_graph_inputs(graph, &ports, &count));
  EXPECT_STREQ(ports[0].name, "x");
  ASSERT_NE(ports[0].axis_names, nullptr);
  EXPECT_EQ(texts_of({ports[0].axis_names, 2}), (Texts{"batch", ""}));
  Array weight;
  ASSERT_OK(ndops_graph_weights(graph, &results));
  ASSERT_OK(ndops_list_find(results, "scale", &weight));
  EXPECT_EQ(values_of(weight), (Values{2, 3}));
}

TEST_F(CGraphs, ASavedGraphRunsFromItsFileAndFromMemory) {
  const TempDir folder;
  ASSERT_OK(ndops_graph_save(graph, (folder / "g.ndg").c_str()));
  ASSERT_OK(ndops_list_append(feeds, nullptr, x));
  ASSERT_OK(ndops_graph_load((folder / "g.ndg").c_str(), &graph));
  const std::string bytes = read_file(folder / "g.ndg");
  std::filesystem::resize_file(folder / "g.ndg", 0);  // as copying another model over it does
  ASSERT_OK(ndops_graph_run(graph, feeds, nullptr, 0, &results));
  EXPECT_EQ(values_of(item(results, 0)), (Values{20, 60}));
  EXPECT_TRUE(fails(ndops_graph_load_bytes(bytes.data(), bytes.size() - 1, &graph), "", NDOPS_FILE_ERROR));
  ASSERT_OK(ndops_graph_load_bytes(bytes.data(), bytes.size(), &graph));
  ASSERT_OK(ndops_graph_run(graph, feeds, nullptr, 0, &results));
  EXPECT_EQ(values_of(item(results, 1)), (Values{11, 21}));
}

TEST_F(CGraphs, OutputsComeInTheOrderAskedFor) {
  ASSERT_OK(ndops_list_append(feeds, "x", x));
  const std::array names = {"output_1", "scaled", "missing"};
  ASSERT_OK(ndops_graph_run(graph, feeds, names.data(), 2, &results));
  const char* name = nullptr;
  ASSERT_OK(ndops_list_name(results, 0, &name));
  EXPECT_STREQ(name, "output_1");
  EXPECT_EQ(values_of(item(results, 1)), (Values{20, 60}));
  EXPECT_TRUE(fails(ndops_graph_run(graph, feeds, names.data(), 3, &results),
                    "'missing'; it gives 'scaled', 'output_1'", NDOPS_NOT_FOUND));
}

TEST_F(CGraphs, MissingAndRepeatedInputsAreNamed) {
  EXPECT_TRUE(fails(ndops_graph_run(graph, feeds, nullptr, 0, &results), "'x'"));
  ASSERT_OK(ndops_list_append(feeds, "x", x));
  ASSERT_OK(ndops_list_append(feeds, "x", x));
  EXPECT_TRUE(fails(ndops_graph_run(graph, feeds, nullptr, 0, &results), "two arrays named 'x'"));
}

TEST_F(CGraphs, AFailingCallbackEndsTheTraceWithItsStatusAndMessage) {
  const ndops_function reads = [](void*, const ndops_list* inputs, ndops_list*) {
    const void* first = nullptr;
    return ndops_array_data(item(inputs, 0), &first);
  };
  EXPECT_TRUE(fails(ndops_graph_trace(&kInput, 1, reads, nullptr, nullptr, &graph), "traced array has no elements"));
  const ndops_function gives_up = [](void*, const ndops_list*, ndops_list*) -> ndops_status {
    return NDOPS_OTHER_ERROR;
  };
  EXPECT_TRUE(fails(ndops_graph_trace(&kInput, 1, gives_up, nullptr, nullptr, &graph), "callback", NDOPS_OTHER_ERROR));
  EXPECT_EQ(values_of(applied(NDOPS_ADD, operand(x), operand(x))), (Values{20, 40}));
}

TEST_F(CGraphs, AGraphListsItsValuesOpsAndWeights) {
  EXPECT_THAT(texts_of(table(ndops_graph_value_names, graph)), testing::IsSupersetOf({"scale", "scaled", "x"}));
  EXPECT_EQ(table(ndops_graph_value_names, graph).data(), table(ndops_graph_value_names, graph).data());
  EXPECT_TRUE(table(ndops_graph_loss_names, graph).empty());
  EXPECT_EQ(map_of(table(ndops_graph_op_counts, graph)).at("multiply").integer, 1);
  const auto weights = table(ndops_graph_weight_infos, graph);
  ASSERT_EQ(weights.size(), 2);
  for (const ndops_weight_info* const weight : weights) {
    const bool is_scale = std::string_view(weight->name) == "scale";
    EXPECT_EQ(weight->role, is_scale ? NDOPS_WEIGHT_PARAMETER : NDOPS_WEIGHT_CONSTANT);
    EXPECT_EQ(weight->dtype, NDOPS_FLOAT32);
    EXPECT_EQ(Longs(weight->shape, weight->shape + weight->rank), is_scale ? Longs{2} : Longs{});
  }
  const char* picture = nullptr;
  ASSERT_OK(ndops_graph_to_dot(graph, &picture));
  EXPECT_THAT(picture, testing::AllOf(testing::StartsWith("digraph"), testing::HasSubstr("multiply")));
}

TEST_F(CGraphs, EachOptionIsSetByItsNameAndLeavesTheOthers) {
  const auto defaults = map_of(table(ndops_graph_options, graph));
  EXPECT_EQ(defaults.at("fold_constants").integer, 1);
  EXPECT_EQ(defaults.at("check_nan").integer, 0);
  GraphHandle changed;
  for (const auto& [name, value] : defaults) {
    const ndops_keyword flipped = {name.c_str(), integer(1 - value.integer)};
    ASSERT_OK(ndops_graph_with_options(graph, &flipped, 1, &changed));
    for (const ndops_keyword& option : table(ndops_graph_options, changed)) {
      EXPECT_EQ(option.value.integer != defaults.at(option.name).integer, option.name == name) << name;
    }
    EXPECT_EQ(computed(changed, list_of({{"x", x}})), (Values{20, 60})) << name;
  }
  const std::array<ndops_keyword, 2> wrong = {{{"faster", integer(1)}, {"check_nan", integer(2)}}};
  EXPECT_TRUE(fails(ndops_graph_with_options(graph, wrong.data(), 1, &changed), "fold_constants", NDOPS_NOT_FOUND));
  EXPECT_TRUE(fails(ndops_graph_with_options(graph, &wrong[1], 1, &changed), "true or false"));
}

TEST_F(CGraphs, GraphsWithOtherWeightsAndOfGradientsOutliveTheirSource) {
  GraphHandle reweighted;
  GraphHandle by_parameters;
  GraphHandle by_input;
  EXPECT_TRUE(fails(ndops_graph_with_weights(graph, list_of({{"scale", x}}), &reweighted), "float32[2]"));
  ASSERT_OK(ndops_graph_with_weights(graph, list_of({{"scale", make({2}, {5, 7})}}), &reweighted));
  ASSERT_OK(ndops_graph_gradients(graph, "scaled", nullptr, 0, &by_parameters));
  ASSERT_OK(ndops_graph_gradients(graph, "scaled", &kInput.name, 1, &by_input));
  graph.reset();
  const List inputs = list_of({{"x", x}});
  EXPECT_EQ(computed(reweighted, inputs), (Values{50, 140}));
  EXPECT_EQ(computed(by_parameters, inputs, "scale.grad"), (Values{10, 20}));
  EXPECT_EQ(computed(by_input, inputs, "x.grad"), (Values{2, 3}));
}

TEST_F(CGraphs, APlanNeedsOnlyShapesAndAProfileTimesEachKernel) {
  Array shape;
  ASSERT_OK(ndops_array_placeholder(NDOPS_FLOAT32, Longs{500, 2}.data(), 2, &shape));
  const ndops_plan_summary* summary = nullptr;
  for (const auto make_plan : {ndops_graph_plan, ndops_graph_prepare}) {
    ASSERT_OK(make_plan(graph, list_of({{nullptr, shape}}), &summary));
    EXPECT_EQ(summary->kernel_calls, 2);
    EXPECT_EQ(summary->is_complete, 1);
    EXPECT_TRUE(fails(make_plan(graph, list_of({{"z", shape}}), &summary), "no input 'z'", NDOPS_NOT_FOUND));
  }
  Owned<ndops_profile, ndops_profile_release> profile;
  const char* const wanted = "scaled";
  ASSERT_OK(ndops_graph_profile(graph, list_of({{"x", x}}), &wanted, 1, &profile));
  graph.reset();
  const ndops_step_time* const* steps = nullptr;
  size_t count = 0;
  ASSERT_OK(ndops_profile_steps(profile, &steps, &count));
  ASSERT_EQ(count, 1);
  EXPECT_STREQ(steps[0]->op, "multiply");
  EXPECT_GE(steps[0]->seconds, 0);
}

TEST_F(CGraphs, AnOnnxFileOpensAsItIs) {
  ASSERT_OK(ndops_graph_load(SMALL_MODELS "/affine.onnx", &graph));
  EXPECT_STREQ(table(ndops_graph_inputs, graph)[0].axis_names[0], "batch");
  EXPECT_STREQ(static_cast<const char*>(map_of(table(ndops_graph_metadata, graph)).at("purpose").data), "an example");
  const Array row = make({1, 2}, {3, 8});
  EXPECT_EQ(computed(graph, list_of({{"x", row}})), (Values{2, 4}));
  EXPECT_EQ(computed(graph, list_of({{"x", row}}), "product"), (Values{3, 16}));
}

TEST_F(CGraphs, ASameDiffFileOpensFromMemoryAndRunsWithoutItsLabels) {
  const std::string bytes = read_file(SMALL_MODELS "/scaling.fb");
  ASSERT_OK(ndops_graph_load_bytes(bytes.data(), bytes.size(), &graph));
  EXPECT_EQ(texts_of(table(ndops_graph_loss_names, graph)), Texts{"loss"});
  const char* const wanted = "loss";
  std::array<uint8_t, 2> is_required{};
  ASSERT_OK(ndops_graph_required_inputs(graph, &wanted, 1, is_required.data(), 2));
  EXPECT_THAT(is_required, testing::ElementsAre(1, 0));
  EXPECT_TRUE(fails(ndops_graph_required_inputs(graph, nullptr, 0, is_required.data(), 1), "2 input(s), not 1"));
  EXPECT_EQ(computed(graph, list_of({{"x", x}}), "loss"), (Values{400, 3600}));
  EXPECT_EQ(computed(graph, list_of({{nullptr, x}}), "out"), (Values{20, 60}));
  EXPECT_EQ(computed(graph, list_of({{"x", x}, {"label", x}}), "loss"), (Values{100, 1600}));
}

template <ndops_operator kOperator, int kNumber>
ndops_status with_number(void* /*context*/, const ndops_list* inputs, ndops_list* outputs) {
  return ndops_list_append(outputs, nullptr, applied(kOperator, operand(item(inputs, 0)), integer(kNumber)));
}

/// Doubles the magnitude of a number until it reaches 100.
ndops_status double_up(void* /*context*/, const ndops_list* inputs, ndops_list* outputs) {
  List magnitude;
  List last;
  EXPECT_OK(ndops_cond(applied(NDOPS_LESS, operand(item(inputs, 0)), integer(0)), with_number<NDOPS_MULTIPLY, -1>,
                       with_number<NDOPS_ADD, 0>, nullptr, inputs, &magnitude));
  EXPECT_OK(ndops_while_loop(with_number<NDOPS_LESS, 100>, with_number<NDOPS_MULTIPLY, 2>, nullptr, magnitude, &last));
  return ndops_list_append(outputs, nullptr, item(last, 0));
}

TEST_F(CGraphs, BranchesAndLoopsRunAtOnceOrInAGraph) {
  const ndops_port number = {"n", NDOPS_FLOAT32, 0, nullptr, nullptr};
  ASSERT_OK(ndops_graph_trace(&number, 1, double_up, nullptr, nullptr, &graph));
  for (const auto& [start, end] : {std::pair(3.0, 192.0), std::pair(-7.0, 112.0), std::pair(500.0, 500.0)}) {
    const List inputs = list_of({{nullptr, make({}, {start})}});
    const List outputs = list_of({});
    ASSERT_OK(double_up(nullptr, inputs, outputs));
    EXPECT_EQ(values_of(item(outputs, 0)), Values{end});
    EXPECT_EQ(computed(graph, inputs), Values{end});
  }
}

TEST_F(CGraphs, AFailingBranchOrLoopEndsTheCallWithItsStatus) {
  const ndops_function gives_up = [](void*, const ndops_list*, ndops_list*) -> ndops_status { return 42; };
  const ndops_function gives_nothing = [](void*, const ndops_list*, ndops_list*) -> ndops_status { return NDOPS_OK; };
  const Array one = make({}, {1});
  const List state = list_of({{nullptr, one}});
  EXPECT_TRUE(fails(ndops_cond(one, gives_up, gives_nothing, nullptr, nullptr, &results), "callback", 42));
  EXPECT_TRUE(fails(ndops_cond(one, gives_nothing, nullptr, nullptr, nullptr, &results), "'if_false' is null"));
  EXPECT_TRUE(fails(ndops_while_loop(with_number<NDOPS_LESS, 2>, gives_up, nullptr, state, &results), "callback", 42));
  EXPECT_TRUE(fails(ndops_while_loop(gives_nothing, gives_up, nullptr, state, &results), "one array, not 0"));
}

}  // namespace
}  // namespace ndops::test
