#pragma once

#include "ndops/ndops.hpp"
#include "support/support.h"

namespace ndops::test {

inline NDArray noise(IntSpan shape, std::string_view name = "x") {
  return Initializer::normal().make(shape, kFloat32, 1, name);
}

/// From [rows, 4] to the logits of three classes.
inline Graph classifier(std::uint64_t seed = 0) {
  const auto function = [](Layers& layers, ArraySpan in) { return Arrays{layers.dense("out", tanh(in[0]), 3)}; };
  return build_model({{"x", kFloat32, {-1, 4}}}, {"logits"}, function, seed);
}

inline NDArray classes_of(const NDArray& x) { return argmax(x(Slice{}, Slice{0, 3}), {1}); }

/// From [rows, 4] through a product and a loop that depends on the data, so it runs in several stretches.
inline Graph looping_model() {
  const NDArray w = noise({4, 4}, "w");
  const auto function = [&](ArraySpan in) {
    const Arrays grown =
        while_loop([](ArraySpan state) { return less(reduce_max(state[0]), 20); },
                   [](ArraySpan state) { return Arrays{(state[0] * 2) + 1}; }, {abs(matmul(in[0], w))});
    return Arrays{softmax(grown[0]), grown[0]};
  };
  return Graph::trace({{"x", kFloat32, {-1, 4}}}, {"shares", "grown"}, function, {{"w", w}});
}

inline Arrays values_of(const NamedArrays& named) {
  Arrays values;
  for (const auto& entry : named) values.push_back(entry.second);
  return values;
}

/// So that a text can be compared as a result.
inline NDArray bytes_of(std::string_view bytes) { return NDArray::vector<std::uint8_t>({bytes.begin(), bytes.end()}); }

inline std::string small_table() {
  std::string table = "size,colour,kind\n";
  for (int row = 0; row < 12; ++row) table += text(row, row % 3 == 0 ? ",red," : ",grün,", row < 6 ? "a\n" : "b\n");
  return table;
}

}  // namespace ndops::test
