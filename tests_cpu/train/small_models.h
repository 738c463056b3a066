#pragma once

#include "ndops/ndops.hpp"
#include "support/support.h"

namespace ndops::test {

using Layer = std::function<NDArray(Layers&, const NDArray&)>;

inline Graph model_of(const PartialShape& shape, const Layer& layer, DataType dtype = kFloat32,
                      std::uint64_t seed = 0) {
  return build_model(
      {{"x", dtype, shape}}, {"y"}, [&](Layers& layers, ArraySpan in) { return Arrays{layer(layers, in[0])}; }, seed);
}

inline NDArray noise(IntSpan shape, std::string_view name = "x") {
  return Initializer::normal().make(shape, kFloat32, 1, name);
}
inline NDArray floats(IntSpan shape, const std::vector<double>& values) { return array_of(kFloat32, shape, values); }
inline double largest(const NDArray& x) { return reduce_norm_max(x).item<double>(); }

inline std::vector<std::string> names_of(const Graph& graph, WeightRole role = WeightRole::kParameter) {
  std::vector<std::string> names;
  for (const WeightInfo& info : graph.weight_infos()) {
    if (info.role == role) names.push_back(text(info.name, IntSpan(info.spec.shape)));
  }
  std::ranges::sort(names);
  return names;
}

inline Graph saved_and_loaded(const Graph& graph) {
  const TempDir folder;
  graph.save(folder / "model.ndg");
  return Graph::load(folder / "model.ndg");
}

}  // namespace ndops::test
