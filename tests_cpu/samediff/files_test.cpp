// The layouts of SameDiff's files, what they say about training, and what happens when they are damaged.

#include <flatbuffers/flatbuffers.h>

#include <random>

#include "ndops/ops/strings.h"
#include "samediff/writer.h"
#include "support/memory_limit.h"

namespace ndops::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

// ---- Arrays

NDArray stored_as(const FlatArray& array, std::optional<int> type = {}) {
  Model model;
  model.variables.push_back({"c", type.value_or(array.type), kConstant, {}, array});
  return value_of(model.load(), "c");
}

TEST(Arrays, EveryTypeIsReadInBothByteOrdersAndMemoryOrders) {
  for (const DataType dtype : kAllDataTypes) {
    const NDArray array = array_of(dtype, {2, 1, 3}, {1, 0, 2, 100, 0, 7});
    for (const Order order : {Order::kC, Order::kF}) {
      for (const bool is_big_endian : {true, false}) {
        EXPECT_THAT(stored_as(with_shape_info(array, order, is_big_endian)), equals_array(array));
      }
    }
  }
}

TEST(Arrays, StridesAreFollowedButNotBeyondTheBuffer) {
  FlatArray array = with_shape_info(array_of(kInt32, {8}, {0, 1, 2, 3, 4, 5, 6, 7}));
  array.shape = {3, 2, 2, 2, 2, 4, 1, 0, 1, 'c'};
  EXPECT_THAT(stored_as(array), is_array(kInt32, {2, 2, 2}, {0, 1, 4, 5, 2, 3, 6, 7}));
  array.shape[5] = 5;
  EXPECT_TRUE(throws_error([&] { stored_as(array); }, ErrorCode::kFile, {"variable 'c'", "beyond"}));
  array.shape = {1, int64_t{1} << 40U, 0, 0, 1, 'c'};
  EXPECT_TRUE(throws_error([&] { stored_as(array); }, ErrorCode::kFile, {"variable 'c'", "32 bytes"}));
}

TEST(Arrays, RankZeroHasFourOrSixNumbersOfShapeInfo) {
  FlatArray array = with_shape_info(NDArray::scalar(2.5));
  EXPECT_THAT(stored_as(array), is_array(kFloat64, {}, {2.5}));
  array.shape = {0, 0, 1, 16384, 1, 'c'};
  EXPECT_THAT(stored_as(array), is_array(kFloat64, {}, {2.5}));
}

TEST(Arrays, AnEmptyOneOfRankZeroIsAVectorOfItsVariablesType) {
  EXPECT_THAT(stored_as({{0, 131080, 1, 'c'}, "", static_cast<int>(kFloat64), 1}, static_cast<int>(kInt32)),
              is_array(kInt32, {0}, {}));
  EXPECT_THAT(stored_as(with_shape_info(NDArray::empty({2, 0}))), is_array(kFloat32, {2, 0}, {}));
}

TEST(Arrays, StringsOfBothLayoutsBecomeRowsOfBytes) {
  for (const bool is_early : {false, true}) {
    const NDArray rows = stored_as(string_array({3, 1}, {"", "grün", "ab"}, is_early));
    EXPECT_EQ(rows.shape(), IntSpan({3, 1, 5}));
    EXPECT_THAT(array_to_strings(rows), ElementsAre("", "grün", "ab"));
    EXPECT_THAT(stored_as(string_array({}, {"hi"}, is_early)), is_array(kUInt8, {2}, {'h', 'i'}));
  }
}

// ---- Variables and training

/// out = sigmoid(in * w), with a squared error and a penalty that are written out.
Model regression() {
  Model model;
  const std::string w = model.trainable("w", doubles({1, 2}));
  model.op("sigmoid", {model.op("multiply", {model.placeholder("in", kFloat64, {-1, 2}), w})}, "out");
  const std::string error = model.op("squaredsubtract", {"out", model.placeholder("wanted", kFloat64, {-1, 2})});
  const std::string penalty =
      model.op("multiply", {model.op("reduce_sqnorm", {w}), model.constant(NDArray::scalar(0.5), "rate")});
  model.losses = {model.op("add", {model.op("reduce_mean", {error}), penalty}, "loss")};
  return model;
}

TEST(Training, RolesLossesAndConfigurationSurviveARoundTrip) {
  Model model = regression();
  model.training_config = R"({"dataSetLabelMapping": ["wanted"], "iterationCount": 3})";
  model.updater_state["w"] = {{"M", with_shape_info(doubles({3, 4}))}, {"V", with_shape_info(doubles({5, 6}))}};
  const TempDir folder;
  model.load().save(folder / "a.ndg");
  for (const Graph& graph : {model.load(), Graph::load(folder / "a.ndg")}) {
    std::map<std::string, WeightRole> roles;
    for (const WeightInfo& weight : graph.weight_infos()) roles[weight.name] = weight.role;
    EXPECT_EQ(roles, (decltype(roles){{"w", WeightRole::kParameter},
                                      {"rate", WeightRole::kConstant},
                                      {"w/updater/M", WeightRole::kState},
                                      {"w/updater/V", WeightRole::kState}}));
    EXPECT_THAT(graph.weights().at("w/updater/V"), equals_array(doubles({5, 6})));
    EXPECT_THAT(graph.loss_names(), ElementsAre("loss"));
    EXPECT_EQ(graph.metadata().at("training_config"), model.training_config);
  }
}

TEST(Training, TheOutputsArePredictionsWithOrWithoutAConfiguration) {
  for (const std::string config : {R"({"dataSetLabelMapping": ["wanted"]})", "", "{not JSON"}) {
    Model model = regression();
    model.training_config = config;
    const Graph graph = model.load();
    EXPECT_THAT(names_of(graph.outputs()), ElementsAre("out"));
    EXPECT_THAT(graph.required_inputs(), ElementsAre("in"));
    const NDArray zeros = NDArray::zeros({1, 2}, kFloat64);
    EXPECT_THAT(graph.run_named({{"in", zeros}}).at("out"), is_array(kFloat64, {1, 2}, {0.5, 0.5}));
    EXPECT_THAT(value_of(graph, "loss", {{"in", zeros}, {"wanted", zeros}}), is_array(kFloat64, {}, {2.75}));
  }
}

TEST(Training, TheLogarithmOfAWrittenOutCrossEntropyIsNoOutput) {
  Model model;
  const std::string logits = model.op("add", {model.placeholder("in"), model.trainable("b", doubles({1, 2}))});
  const std::string logs = model.op("log", {model.op("softmax", {logits}, "out")});
  model.losses = {model.op("reduce_sum", {model.op("multiply", {logs, model.placeholder("y")})})};
  EXPECT_THAT(names_of(model.load().outputs()), ElementsAre("out"));
}

TEST(Training, AnOutputThatIsMarkedAsTheLossStaysAnOutput) {
  Model model;
  const std::string logits = model.op("add", {model.placeholder("in"), model.trainable("b", doubles({1, 2}))});
  model.losses = {model.op("softmax", {logits}, "out")};
  EXPECT_THAT(names_of(model.load().outputs()), ElementsAre("out"));
}

TEST(Variables, APlaceholdersArrayIsItsDefaultAndItsShapeOnlyAHint) {
  Model model;
  model.op("neg", {model.placeholder("x", kFloat64, {2})}, "y");
  model.variables.back().array = with_shape_info(doubles({1, 2}));
  const Graph graph = model.load();
  EXPECT_EQ(graph.inputs()[0].shape, PartialShape{2});
  EXPECT_THAT(value_of(graph, "y"), equals_array(doubles({-1, -2})));
  EXPECT_THAT(value_of(graph, "y", {{"x", doubles({1, 2, 3})}}), equals_array(doubles({-1, -2, -3})));
}

TEST(Variables, OneThatNoNodeMakesIsAnErrorOnlyIfItIsUsed) {
  Model model = regression();
  model.variables.push_back({"orphan", static_cast<int>(kFloat64)});
  EXPECT_THAT(model.load().value_names(), testing::Not(testing::Contains("orphan")));
  model.op("neg", {"orphan"}, "user");
  EXPECT_TRUE(throws_error([&] { model.load(); }, ErrorCode::kFile, {"node 'user'", "'orphan'"}));
}

TEST(Variables, AMissingInputIsNamed) {
  EXPECT_TRUE(throws_error([] { regression().load().run_named({}); }, {"'in'"}));
}

// ---- Containers

/// y = x * big + small + 10, as a container has it: without big's elements.
Model container_model() {
  Model model;
  model.variables.push_back({"big", static_cast<int>(kFloat64), kTrainable, {{2, 2}}});
  model.variables.push_back({"small",
                             static_cast<int>(kFloat64),
                             kConstant,
                             {{2, 2}},
                             with_extents(array_of(kFloat64, {2, 2}, {0, 1, 2, 3}), Order::kF)});
  const std::string sum = model.op("add", {model.op("multiply", {model.placeholder("x"), "big"}, "product"), "small"});
  model.add({.name = "y",
             .op = "add_scalar",
             .family = kScalar,
             .inputs = {sum},
             .scalar = with_extents(NDArray::scalar(10.0))});
  model.metadata = {{"nd4j.format.type", "APPENDED_BLOB"}};
  return model;
}

NamedArrays big_blob() { return {{"big", array_of(kFloat64, {2, 2}, {1, 2, 3, 4})}}; }

void expect_container_model(const Graph& graph) {
  EXPECT_THAT(graph.run_named({{"x", NDArray::scalar(100.0)}}).at("y"),
              is_array(kFloat64, {2, 2}, {110, 211, 312, 413}));
  EXPECT_EQ(graph.metadata().at("nd4j.format.type"), "APPENDED_BLOB");
}

std::map<std::string, std::string> shards(const std::string& base) {
  Model second;
  second.variables.push_back({"big", static_cast<int>(kFloat64), kTrainable, {{2, 2}}});
  Model third;
  third.updater_state["big"] = {{"G", with_extents(doubles({7, 8}))}};
  return {{base + ".shard0-of-3.sdnb", container(container_model())},
          {base + ".shard1-of-3.sdnb", container(second, big_blob())},
          {base + ".shard2-of-3.sdnb", container(third)}};
}

TEST(Containers, BlobsAndPlainArraysAreReadWithOrWithoutAnArchive) {
  const std::string bytes = container(container_model(), big_blob());
  expect_container_model(load_text(bytes));
  expect_container_model(load_text(zip_archive({{"model", bytes}})));
  expect_container_model(load_text(zip_archive({{"model.sdnb", bytes}, {"notes.txt", "hello"}})));
}

TEST(Containers, AManifestMayShareClassesAndNumbersAndHaveAnyCharacters) {
  Model model;
  // Java spells the last name with two surrogates.
  for (const char* name : {"a", "ü", "\xF0\x9F\x98\x80"}) model.variables.push_back({name, 6, kTrainable, {{1}}});
  const NamedArrays weights =
      load_text(
          container(model, {{"a", doubles({1})}, {"ü", doubles({2})}, {"\xED\xA0\xBD\xED\xB8\x80", doubles({3})}}))
          .weights();
  EXPECT_THAT(weights.at("ü"), equals_array(doubles({2})));
  EXPECT_THAT(weights.at("\xF0\x9F\x98\x80"), equals_array(doubles({3})));
}

TEST(Containers, ShardsAreMatchedByNameInAnArchiveOrBesideTheFile) {
  const TempDir folder;
  for (const auto& [name, bytes] : shards("net")) write_file(folder / name, bytes);
  for (const Graph& graph : {load_text(zip_archive(shards("model"))), Graph::load(folder / "net.shard0-of-3.sdnb"),
                             Graph::load(folder / "net.shard2-of-3.sdnb")}) {
    expect_container_model(graph);
    EXPECT_THAT(graph.weights().at("big/updater/G"), equals_array(doubles({7, 8})));
  }
}

TEST(Containers, AMissingShardIsNamed) {
  const TempDir folder;
  auto members = shards("model");
  members.erase("model.shard1-of-3.sdnb");
  for (const auto& [name, bytes] : members) write_file(folder / name, bytes);
  EXPECT_TRUE(throws_error([&] { load_text(zip_archive(members)); }, ErrorCode::kFile, {"model.shard1-of-3.sdnb"}));
  EXPECT_TRUE(throws_error([&] { Graph::load(folder / members.begin()->first); }, ErrorCode::kFile, {"shard1-of-3"}));
}

TEST(Containers, AVariableWithoutValuesMustBeFedUnlessItIsEmpty) {
  Model model = container_model();
  model.variables.push_back({"nothing", static_cast<int>(kInt32), kConstant, {{0}}});
  model.variables.push_back({"message", kUtf8, kConstant, std::vector<int64_t>()});
  const Graph graph = load_text(container(model));
  EXPECT_THAT(graph.required_inputs(), ElementsAre("big", "x"));
  EXPECT_THAT(value_of(graph, "nothing"), is_array(kInt32, {0}, {}));
}

TEST(Containers, DeclaredOutputsCountAsNamesOrAsIds) {
  for (const bool as_ids : {false, true}) {
    Model model = container_model();
    model.outputs = {"y", "product"};
    model.writes_outputs_as_ids = as_ids;
    EXPECT_EQ(names_of(load_text(container(model, big_blob())).outputs()), model.outputs);
  }
}

TEST(Containers, AMemberThatClaimsMoreThanItCanHoldIsRefused) {
  std::string bytes = zip_archive({{"model", container(container_model(), big_blob())}});
  constexpr int kSizeInDirectory = 24;
  bytes.replace(bytes.rfind("PK\1\2") + kSizeInDirectory, 4, number_bytes(0xF0000000, 4, false));
  EXPECT_TRUE(throws_error([&] { load_text(bytes); }, ErrorCode::kFile, {"claims"}));
}

TEST(Containers, OtherVersionsAndOtherArchivesAreExplained) {
  std::string bytes = container(container_model());
  bytes[7] = 2;
  EXPECT_TRUE(throws_error([&] { load_text(bytes); }, ErrorCode::kFile, {"version 2"}));
  EXPECT_TRUE(throws_error([] { load_text(zip_archive({{"configuration.json", "{}"}})); }, {"ModelSerializer"}));
  EXPECT_TRUE(throws_error([] { load_text(zip_archive({{"x.npy", "x"}})); }, {"no SameDiff model"}));
}

// ---- Files that can't be used

TEST(Refusals, AFileFromBefore2019SaysSo) {
  Model model = regression();
  model.lists_placeholders = false;
  EXPECT_TRUE(throws_error([&] { model.load(); }, ErrorCode::kFile, {"before 2019"}));
}

TEST(Refusals, EverythingUnsupportedIsInOneError) {
  Model model = regression();
  model.op("frobnicate", {"out"}, "first");
  model.op("invoke", {"out"});
  model.op("graph.if", {"out"});
  model.add({.op = "my_udf", .family = kUserCode, .number = -1});
  model.add({.op = "while", .family = kLogic});
  model.add({.op = "bias", .family = kReduceFloat, .number = 2, .inputs = {"out"}});
  model.op("size_list", {"in"});
  model.variables.push_back({"wide", 51, kPlaceholder});
  model.variables.push_back({"frames", 5, kSequence});
  EXPECT_TRUE(throws_error([&] { model.load(); }, ErrorCode::kNotFound,
                           {"'frobnicate' (node 'first')", "'invoke'", "'graph.if'", "'my_udf'", "'while'", "'bias'",
                            "a list that the graph doesn't create", "type 51 (variable 'wide')", "'frames'"}));
}

TEST(Refusals, CyclesAndDanglingReferencesNameTheNode) {
  const auto refuses = [](const FlatNode& node, std::initializer_list<std::string_view> parts) {
    Model model;
    model.op("neg", {"culprit"}, "other");
    model.add(node);
    return throws_error([&] { model.load(); }, ErrorCode::kFile, parts);
  };
  EXPECT_TRUE(refuses({.name = "culprit", .op = "neg", .inputs = {"other"}}, {"cycle", "'culprit'", "'other'"}));
  EXPECT_TRUE(refuses({.name = "culprit", .op = "noop", .waits_for = {"other"}}, {"cycle", "'culprit'"}));
  EXPECT_TRUE(refuses({.name = "culprit", .op = "neg", .inputs = {"nowhere"}}, {"node 'culprit'", "-7:0"}));
  EXPECT_TRUE(refuses({.name = "culprit", .op = "noop", .waits_for = {"nowhere"}}, {"node 'culprit'", "'nowhere'"}));
  EXPECT_TRUE(
      refuses({.name = "culprit", .op = "switch", .family = kLogic, .number = 30}, {"node 'culprit'", "takes 2"}));
}

/// A little of everything: a loop with a branch and a list in it, legacy ops, strings and an assertion.
Model varied_model() {
  Model model = container_model();
  model.metadata.clear();
  model.variables[1].array = with_shape_info(array_of(kFloat64, {2, 2}, {0, 1, 2, 3}), Order::kF);
  model.variables.push_back({"message", kUtf8, kConstant, {}, string_array({}, {"oh"})});
  const std::string list = model.add({.op = "create_list", .types = {kBool, kFloat32}});
  const auto condition = [&](const Names& v) { return Names{model.op("less", {v[0], model.number(2)}, {}, kBool)}; };
  const Names exits = model.loop({"x", list + ":1"}, condition, [&](const Names& v) {
    const auto [no, yes] = model.branch(v[0], model.op("greater", {v[0], model.number(0)}, {}, kBool));
    const std::string merged = model.logic("merge", {model.op("neg", {no}), yes});
    return Names{model.op("add", {merged, model.number(1)}),
                 model.op("write_list", {list, model.integer(0), merged, v[1]})};
  });
  const std::string check = model.op("Assert", {exits[0], "message"}, {}, kBool);
  model.add(
      {.op = "reduce_sum", .family = kReduceSame, .inputs = {"y"}, .flags = {1, 1}, .axes = {0}, .waits_for = {check}});
  model.updater_state["big"] = {{"G", with_shape_info(doubles({7, 8}))}};
  return model;
}

TEST(Damage, EveryTruncationAndManyChangedBytesGiveAGraphOrAnErrorThatNamesTheFile) {
  const TempDir folder;
  int refused = 0;
  const auto open = [&](std::string_view bytes) {
    std::filesystem::remove(folder / "damaged.fb");  // Overwriting would wait for the disk.
    write_file(folder / "damaged.fb", bytes);
    try {
      Graph::load(folder / "damaged.fb");
    } catch (const Error& error) {
      ++refused;
      ASSERT_THAT(error.what(), HasSubstr("damaged.fb"));
    }
  };
  const std::string boxed = container(container_model(), big_blob());
  std::mt19937 random(1);
  for (const std::string& intact : {varied_model().bytes(), boxed, zip_archive({{"model", boxed}})}) {
    refused = 0;
    open(intact);
    ASSERT_EQ(refused, 0);
    for (std::size_t size = 0; size < intact.size(); ++size) open(std::string_view(intact).substr(0, size));
    EXPECT_GT(refused, intact.size() - 16);
    for (std::size_t place = 0; place < intact.size(); ++place) {
      for (const unsigned change : {1U, 1 + static_cast<unsigned>(random() % 255)}) {
        std::string bytes = intact;
        bytes[place] = static_cast<char>(static_cast<std::uint8_t>(bytes[place]) ^ change);
        open(bytes);
      }
    }
  }
}

TEST(Damage, PartsThatShareTheirBytesCantMultiplyTheMemory) {
  Model model;
  NamedArrays blobs;
  for (int k = 0; k < 20; ++k) {
    model.variables.push_back({text("v", k), static_cast<int>(kUInt8), kTrainable, {{1}}});
    blobs[text("v", k)] = NDArray::zeros({k == 0 ? 1 << 20U : 1}, kUInt8);
  }
  std::string bytes = container(model, blobs);
  // Every offset but the first becomes 0, and the length that they share the first one's.
  const std::size_t first_blob = 32 + model.bytes().size();
  for (int k = 0; k < 19; ++k) bytes.replace(bytes.rfind(number_bytes(first_blob + (1U << 20U) + k, 8)), 8, 8, '\0');
  bytes.replace(bytes.rfind(number_bytes(1, 8) + "t"), 8, number_bytes(1U << 20U, 8));
  EXPECT_TRUE(throws_error([&] { load_text(bytes); }, ErrorCode::kFile, {"more than the file"}));
}

/// A graph whose variables and nodes are all one empty table.
std::string graph_of_empty_parts(std::size_t variables, std::size_t nodes) {
  using Offset = flatbuffers::Offset<void>;
  flatbuffers::FlatBufferBuilder builder;
  const Offset part(builder.EndTable(builder.StartTable()));
  const auto list_of = [&](std::size_t count) {
    return builder.CreateVector(std::vector<Offset>(count, part)).Union();
  };
  const std::map<int, Offset> slots = {{1, list_of(variables)}, {2, list_of(nodes)}, {5, list_of(0)}};
  const flatbuffers::uoffset_t start = builder.StartTable();
  for (const auto& [slot, offset] : slots) builder.AddOffset(4 + (2 * slot), offset);
  builder.Finish(Offset(builder.EndTable(start)));
  return {reinterpret_cast<const char*>(builder.GetBufferPointer()), builder.GetSize()};
}

TEST(Refusals, TooManyNodesAreRefusedBeforeTheyAreDecoded) {
  const std::string bytes = graph_of_empty_parts(0, 2'000'001);
  EXPECT_TRUE(throws_error([&] { load_text(bytes); }, ErrorCode::kFile, {"more than 2000000 nodes"}));
}

TEST(Refusals, MorePartsThanMemoryHoldsAreRefusedBeforeTheyAreDecoded) {
  const MemoryLimit limit(std::size_t{4} << 20U);
  for (const std::string& bytes : {graph_of_empty_parts(100'000, 0), graph_of_empty_parts(0, 100'000)}) {
    EXPECT_TRUE(throws_error([&] { load_text(bytes); }, ErrorCode::kOutOfMemory, {"at once"}));
  }
}

}  // namespace
}  // namespace ndops::test
