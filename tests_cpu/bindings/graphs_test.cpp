#include <array>

#include "c_support.h"
#include "support/support.h"

namespace ndops::test {
namespace {

constexpr std::array<int64_t, 2> kRowsOfTwo = {-1, 2};
const ndops_port kInput = {"x", NDOPS_FLOAT32, 2, kRowsOfTwo.data()};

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
                    "no output 'missing'; it gives 'scaled', 'output_1'", NDOPS_NOT_FOUND));
}

TEST_F(CGraphs, MissingAndRepeatedInputsAreNamed) {
  EXPECT_TRUE(fails(ndops_graph_run(graph, feeds, nullptr, 0, &results), "'x'"));
  ASSERT_OK(ndops_list_append(feeds, "x", x));
  ASSERT_OK(ndops_list_append(feeds, "x", x));
  EXPECT_TRUE(fails(ndops_graph_run(graph, feeds, nullptr, 0, &results), "two arrays named 'x'"));
}

TEST_F(CGraphs, AFailingCallbackEndsTheTraceWithItsStatusAndMessage) {
  const ndops_trace_function reads = [](void*, const ndops_list* inputs, ndops_list*) {
    const void* first = nullptr;
    return ndops_array_data(item(inputs, 0), &first);
  };
  EXPECT_TRUE(fails(ndops_graph_trace(&kInput, 1, reads, nullptr, nullptr, &graph), "traced array has no elements"));
  const ndops_trace_function gives_up = [](void*, const ndops_list*, ndops_list*) -> ndops_status {
    return NDOPS_OTHER_ERROR;
  };
  EXPECT_TRUE(fails(ndops_graph_trace(&kInput, 1, gives_up, nullptr, nullptr, &graph), "callback", NDOPS_OTHER_ERROR));
  EXPECT_EQ(values_of(applied(NDOPS_ADD, operand(x), operand(x))), (Values{20, 40}));
}

}  // namespace
}  // namespace ndops::test
