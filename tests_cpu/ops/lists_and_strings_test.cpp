#include "ndops/ndops.hpp"
#include "ndops/ops/lists.h"
#include "ndops/ops/strings.h"
#include "support/support.h"

namespace ndops::test {
namespace {

NDArray run(std::string_view op, ArraySpan arrays, IntSpan integers = {}) {
  return find_op(op).evaluate({arrays, {}, integers})[0];
}

NDArray indices(const std::vector<int>& values) { return NDArray::vector(values); }
NDArray rows() { return NDArray::of<float>({3, 2}, {1, 2, 3, 4, 5, 6}); }

TEST(Lists, AnArrayBesideTheIntegerArgumentIsOnlyAFlow) {
  const NDArray flow = NDArray::scalar(0.0F);
  EXPECT_THAT(run("size_list", {run("create_list", {flow}, {3})}), is_array(kInt32, {}, {3}));
  EXPECT_THAT(run("read_list", {run("unstack_list", {rows()}), flow}, {2}), is_array(kFloat32, {2}, {5, 6}));
}

TEST(Lists, WritingGivesANewListAndLeavesTheOldOne) {
  const NDArray x = NDArray::vector<float>({1, 2});
  const NDArray empty = run("create_list", {}, {2});
  const NDArray first = run("write_list", {empty, x}, {0});
  const NDArray longer = run("write_list", {first, x * 2, NDArray::scalar(700)});
  x.assign(0);
  run("read_list", {first}, {0}).assign(0);
  EXPECT_THAT(run("read_list", {longer}, {0}), is_array(kFloat32, {2}, {1, 2}));
  EXPECT_THAT(run("read_list", {run("clone_list", {longer})}, {-1}), is_array(kFloat32, {2}, {2, 4}));
  EXPECT_THAT(run("size_list", {longer}), is_array(kInt32, {}, {701}));
  EXPECT_THAT(run("size_list", {first}), is_array(kInt32, {}, {2}));
  EXPECT_TRUE(throws_error([&] { run("read_list", {empty}, {0}); }, {"read_list", "hasn't been written"}));
  EXPECT_TRUE(throws_error([&] { run("read_list", {first}, {2}); }, {"out of range for a list of 2"}));
  EXPECT_TRUE(throws_error([&] { run("stack_list", {first}); }, {"only 1 of the list's 2"}));
  EXPECT_TRUE(throws_error([&] { run("size_list", {first.dup()}); }, {"a list is expected"}));
  EXPECT_TRUE(throws_error([&] { run("write_list", {first, first}, {0}); }, {"element of another"}));
}

TEST(Lists, ArraysAreCutUpAndPutTogether) {
  const NDArray list = run("unstack_list", {rows()}, {0});
  EXPECT_THAT(run("stack_list", {list}), equals_array(rows()));
  EXPECT_THAT(run("gather_list", {list, indices({-1})}), equals_array(rows()));
  EXPECT_THAT(run("gather_list", {list, indices({2, 0})}), is_array(kFloat32, {2, 2}, {5, 6, 1, 2}));
  EXPECT_THAT(run("pick_list", {list}, {-1}), is_array(kFloat32, {1, 2}, {5, 6}));
  EXPECT_THAT(run("stack_list", {run("delete_list", {list}, {1})}), is_array(kFloat32, {2, 2}, {1, 2, 5, 6}));
  EXPECT_THAT(run("stack_list", {run("scatter_list", {list, indices({3, 0, 1}), rows()})}),
              is_array(kFloat32, {4, 2}, {3, 4, 5, 6, 5, 6, 1, 2}));
  const Arrays parts = list_elements(run("split_list", {rows(), indices({2, 1})}));
  ASSERT_EQ(parts.size(), 2);
  EXPECT_THAT(parts[1], is_array(kFloat32, {1, 2}, {5, 6}));
}

TEST(Lists, EveryElementOfALongListIsKept) {
  NDArray list = make_list({});
  for (int k = 0; k < 5000; ++k) list = run("write_list", {list, NDArray::scalar(k)}, {k});
  EXPECT_THAT(run("stack_list", {list}), equals_array(range(0, 5000)));
}

TEST(Lists, GradientsAndTracesGoThroughThem) {
  const auto function = [](const NDArray& x) {
    const NDArray list = run("unstack_list", {x}, {0});
    const NDArray product = run("read_list", {list}, {0}) * run("read_list", {list}, {2});
    return run("stack_list", {run("write_list", {list, product}, {1})});
  };
  EXPECT_THAT(grad(function)(rows()), is_array(kFloat32, {3, 2}, {6, 7, 0, 0, 2, 3}));
  const Graph graph =
      Graph::trace({{"x", kFloat32, {3, -1}}}, {"y"}, [&](ArraySpan in) { return Arrays{function(in[0])}; });
  EXPECT_THAT(graph.run({rows()})[0], is_array(kFloat32, {3, 2}, {1, 2, 5, 12, 5, 6}));
}

TEST(Strings, TheyAreGatheredSplitAndMadeDenseLikeNumbers) {
  const NDArray lines = gather(strings_to_array({"größe", "a b", ""}), indices({1, 0}));
  EXPECT_THAT(array_to_strings(lines), testing::ElementsAre("a b", "größe"));
  const Arrays sparse = call_op("compat_string_split", {lines, strings_to_array({" "})});
  const NDArray dense = run("compat_sparse_to_dense",
                            {sparse[0], NDArray::vector<int64_t>({2, 2}), sparse[1], strings_to_array({"-"})[0]});
  EXPECT_THAT(array_to_strings(dense), testing::ElementsAre("a", "b", "größe", "-"));
}

TEST(Strings, SplittingFillsShortRowsWithEmptyStrings) {
  const NDArray pieces = call_op("split_string", {strings_to_array({"a b", "c"}), strings_to_array({" "})})[0];
  EXPECT_THAT(array_to_strings(pieces), testing::ElementsAre("a", "b", "c", ""));
}

TEST(Strings, PrintVariableGivesItsTextToTheHandlerOrToStandardOutput) {
  std::string printed;
  set_print_handler([&](const std::string& line) { printed = line; });
  run("print_variable", {rows(), strings_to_array({"rows"})});
  set_print_handler({});
  EXPECT_EQ(printed, "rows: " + to_string(rows()));
  testing::internal::CaptureStdout();
  run("print_variable", {rows()});
  EXPECT_EQ(testing::internal::GetCapturedStdout(), to_string(rows()) + "\n");
}

}  // namespace
}  // namespace ndops::test
