// Random numbers. A node with a seed gives the same numbers in every run; others draw from the process's stream.

#include <bit>

#include "graph/onnx/operator.h"
#include "graph/onnx/operators/numbers.h"
#include "ndops/ops/elementwise.h"
#include "ndops/ops/registry.h"

namespace ndops::onnx {
namespace {

/// ONNX's seed is a float, and 0 is as good as any other, but to the registry's ops 0 means none.
int64_t seed_of(const Node& node) { return node.has("seed") ? std::bit_cast<int64_t>(node.real("seed")) | 1 : 0; }

NDArray uniform_between(const Node& node, IntSpan shape, DataType dtype, double low, double high) {
  return call_op("randomuniform", {},
                 {{"shape", shape}, {"min", low}, {"max", high}, {"dtype", dtype}, {"seed", seed_of(node)}})[0];
}

NDArray uniform(const Node& node, IntSpan shape, DataType dtype) {
  return uniform_between(node, shape, dtype, node.real("low", 0), node.real("high", 1));
}

NDArray normal(const Node& node, IntSpan shape, DataType dtype) {
  return call_op("random_normal", {},
                 {{"shape", shape},
                  {"mean", node.real("mean", 0)},
                  {"stdev", node.real("scale", 1)},
                  {"dtype", dtype},
                  {"seed", seed_of(node)}})[0];
}

using Draw = NDArray (*)(const Node&, IntSpan, DataType);

Lowering of_given_shape(Draw draw) {
  return [draw](const Node& node) { return draw(node, node.integers("shape"), node.type("dtype", kFloat32)); };
}

Lowering like_input(Draw draw) {
  return [draw](const Node& node) { return draw(node, node[0].shape(), node.type("dtype", node[0].dtype())); };
}

NDArray lower_bernoulli(const Node& node) {
  const NDArray probabilities = as_working_reals(node[0]);
  const NDArray draws = uniform_between(node, probabilities.shape(), probabilities.dtype(), 0, 1);
  return (draws < probabilities).as_type(node.type("dtype", node[0].dtype()));
}

NDArray lower_multinomial(const Node& node) {
  return call_op("random_multinomial", {node[0]},
                 {{"count", node.integer("sample_size", 1)},
                  {"batch_axis", 0},
                  {"dtype", node.type("dtype", kInt32)},
                  {"seed", seed_of(node)}})[0];
}

[[maybe_unused]] const bool kIsDeclared = declare({
    {"RandomUniform", 1, "dtype:d high:f low:f seed:f shape:I", of_given_shape(uniform)},
    {"RandomUniformLike", 1, "dtype:d high:f low:f seed:f", like_input(uniform)},
    {"RandomNormal", 1, "dtype:d mean:f scale:f seed:f shape:I", of_given_shape(normal)},
    {"RandomNormalLike", 1, "dtype:d mean:f scale:f seed:f", like_input(normal)},
    {"Bernoulli", 15, "dtype:d seed:f", lower_bernoulli},
    {"Multinomial", 7, "dtype:d sample_size:i seed:f", lower_multinomial},
});

}  // namespace
}  // namespace ndops::onnx
