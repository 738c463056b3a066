#include "ndops/ndops.hpp"
#include "support/small_stack.h"
#include "support/support.h"

namespace ndops::test {
namespace {

constexpr int kDeepest = 64;

using Function = std::function<NDArray(const NDArray&)>;
using Wrapper = NDArray (*)(const NDArray&, const Function&);

NDArray in_branch(const NDArray& x, const Function& inner) {
  return cond(
      reduce_sum(x) > 0, [&](ArraySpan in) { return Arrays{inner(in[0])}; }, [](ArraySpan in) { return Arrays(in); },
      {x})[0];
}

/// One round, for a positive x.
NDArray in_loop(const NDArray& x, const Function& inner) {
  return while_loop([](ArraySpan s) { return s[0] > 0; }, [&](ArraySpan s) { return Arrays{-s[0], inner(s[1])}; },
                    {reduce_sum(x), x})[1];
}

NDArray in_unrolled_loop(const NDArray& x, const Function& inner) {
  return while_loop([](ArraySpan s) { return s[0] > 0; }, [&](ArraySpan s) { return Arrays{-s[0], inner(s[1])}; },
                    {NDArray::scalar(1), x})[1];
}

/// At the bottom are the kernels that need the most stack.
NDArray nest(Wrapper wrap, int depth, const NDArray& x) {
  if (depth > 0) return wrap(x, [&](const NDArray& inner) { return nest(wrap, depth - 1, inner); });
  const NDArray image = conv2d(x.reshape({1, 8, 8, 8}), NDArray::ones({3, 3, 8, 8}), {}, {.padding = Padding::kSame});
  return tanh(matmul(softmax(image.reshape({8, 64})), NDArray::ones({64, 64}))) + x;
}

Graph traced(Wrapper wrap, int depth) {
  return Graph::trace({{"x", kFloat32, {8, 64}}}, {"y"},
                      [&](ArraySpan in) { return Arrays{nest(wrap, depth, in[0])}; });
}

TEST(Limits, TheDeepestBranchesAndLoopsWorkOnAJvmsStack) {
  const NDArray x = NDArray::ones({8, 64});
  const NDArray expected = nest(nullptr, 0, x);
  const NDArray slope = grad([](const NDArray& at) { return nest(nullptr, 0, at); })(x);
  for (const Wrapper wrap : {in_branch, in_loop, in_unrolled_loop}) {
    on_stack_of(kUsualStack, [&] {
      const TempDir folder;
      traced(wrap, kDeepest).save(folder / "deep.ndg");
      const Graph graph = Graph::load(folder / "deep.ndg");
      EXPECT_THAT(graph.run({x})[0], near_array(expected, 1e-5));
      EXPECT_THAT(graph.with_options({.check_nan = true}).run({x})[0], near_array(expected, 1e-5));
      EXPECT_THAT(grad([&](const NDArray& at) { return graph.run({at})[0]; })(x), near_array(slope, 1e-4));
      EXPECT_THAT(graph.to_dot(), testing::HasSubstr("softmax"));
      EXPECT_THAT(traced(wrap, kDeepest - 1).gradients("y", {"x"}).run({x})[1], near_array(slope, 1e-4));
      EXPECT_TRUE(throws_error([&] { graph.gradients("y", {"x"}); }, {"more than 64 deep"}));
    });
  }
}

TEST(Limits, TracingStopsAtTheFirstLevelThatIsTooDeep) {
  for (const Wrapper wrap : {in_branch, in_loop}) {
    for (const int depth : {kDeepest + 1, 1'000'000})
      on_stack_of(kUsualStack, [&] { EXPECT_TRUE(throws_error([&] { traced(wrap, depth); }, {"more than 64 deep"})); });
  }
}

NDArray count_down(const NDArray& x, int64_t depth);

NDOPS_OP(test_nested).doc("x + 1, some composites down.").input("x").int_arg("depth").composite(&count_down);

NDArray count_down(const NDArray& x, int64_t depth) { return depth == 0 ? x + 1 : test_nested_op({x}, {depth - 1}); }

TEST(Limits, CompositesNestOnlySoDeep) {
  const NDArray x = NDArray::scalar(1.0F);
  EXPECT_EQ(test_nested_op({x}, {250}).item<float>(), 2);
  EXPECT_TRUE(throws_error([&] { test_nested_op({x}, {1'000'000}); }, {"nested more than 256 deep"}));
}

TEST(Limits, WhatASmallStackCantHoldIsRefused) {
  const auto works_or_is_refused = [](const std::function<void()>& work) {
    on_stack_of(kLeastStack, [&] {
      try {
        work();
      } catch (const Error& error) {
        EXPECT_THAT(error.what(), testing::HasSubstr("nested too deeply for this thread's stack"));
      }
    });
  };
  const NDArray x = NDArray::ones({8, 64});
  for (const Wrapper wrap : {in_branch, in_loop, in_unrolled_loop}) {
    const Graph graph = traced(wrap, kDeepest - 1);
    works_or_is_refused([&] { traced(wrap, kDeepest); });
    works_or_is_refused([&] { graph.run({x}); });
    works_or_is_refused([&] { graph.with_options({.check_nan = true}).run({x}); });
    works_or_is_refused([&] { graph.gradients("y", {"x"}).run({x}); });
    works_or_is_refused([&] { graph.to_dot(); });
  }
  on_stack_of(kLeastStack, [&] {
    const auto slope = [&](int depth) {
      return grad([=](const NDArray& at) { return test_nested_op({at}, {depth}); })(x);
    };
    EXPECT_TRUE(throws_error([&] { slope(200); }, ErrorCode::kOutOfMemory, {"this thread's stack"}));
    EXPECT_THAT(slope(3), equals_array(x));
  });
}

// ---- ONNX files, written field by field

std::string varint(std::size_t number) {
  std::string bytes;
  for (; number >= 128; number /= 128) bytes += static_cast<char>(128 + (number % 128));
  return bytes + static_cast<char>(number);
}

std::string field(std::size_t number, const std::string& value) {
  return varint((number * 8) + 2) + varint(value.size()) + value;
}

Graph load_onnx(const std::string& graph) {
  const std::string opset_17 = field(8, "\x10\x11");
  const std::string bytes = "\x08\x08" + opset_17 + field(7, graph);
  return Graph::load_bytes(std::as_bytes(std::span(bytes)));
}

/// Not x, inside that many Ifs on x.
std::string nested_ifs(int depth) {
  const auto giving = [](const std::string& name, const std::string& node) {
    return field(1, field(1, "x") + field(2, name) + node) + field(12, field(1, name));
  };
  const auto branch = [](const char* name, const std::string& graph) {
    return field(5, field(1, name) + field(6, graph) + "\xa0\x01\x05");
  };
  std::string graph = giving("y", field(4, "Not"));
  for (int level = 0; level < depth; ++level) {
    graph = giving(
        "y", field(4, "If") + branch("then_branch", graph) + branch("else_branch", giving("y", field(4, "Identity"))));
  }
  return graph + field(11, field(1, "x") + field(2, field(1, "\x08\x09")));
}

TEST(Limits, AnOnnxModelNestsAsDeepAsAnyGraph) {
  on_stack_of(kUsualStack, [] {
    EXPECT_FALSE(load_onnx(nested_ifs(kDeepest)).run({NDArray::scalar(true)})[0].item<bool>());
    for (const int depth : {kDeepest + 1, 2000})
      EXPECT_TRUE(throws_error([&] { load_onnx(nested_ifs(depth)); }, ErrorCode::kFile, {"more than 64 deep"}));
  });
}

TEST(Limits, TooManyNodesAreRefusedBeforeTheyAreParsed) {
  std::string nodes(std::size_t{2} * 1'000'000, '\0');
  for (std::size_t at = 0; at < nodes.size(); at += 2) nodes[at] = '\n';
  const std::string in_a_branch = field(1, field(5, field(6, nodes)));
  EXPECT_TRUE(throws_error([&] { load_onnx(nodes + in_a_branch); }, ErrorCode::kFile, {"more than 2000000 nodes"}));
}

}  // namespace
}  // namespace ndops::test
