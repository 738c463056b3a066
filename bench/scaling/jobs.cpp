#include "jobs.h"

#include <fstream>
#include <ndops/ndops.hpp>

namespace ndops::bench {
namespace {

using Work = std::function<void()>;
using Path = const std::filesystem::path&;
using Function = std::function<NDArray(const NDArray&)>;

NDArray ones() { return NDArray::ones({4}); }

Graph trace(const Function& function, const NamedArrays& weights = {}) {
  return Graph::trace({{"x", kFloat32, {4}}}, {"y"}, [&](ArraySpan in) { return Arrays{function(in[0])}; }, weights);
}

NDArray chain(const NDArray& x, int length) {
  NDArray y = x;
  for (int k = 0; k < length; ++k) y = k % 2 == 0 ? tanh(y) : y + x;
  return y;
}

Graph chain_graph(int length) {
  return trace([&](const NDArray& x) { return chain(x, length); });
}

Graph with_weights(int count) {
  NamedArrays weights;
  for (int k = 0; k < count; ++k) weights.emplace(text("w", k), ones());
  const auto function = [&](NDArray x) {
    for (const auto& [name, weight] : weights) x = tanh(x * weight);
    return x;
  };
  return trace(function, weights);
}

NDArray in_branch(const NDArray& x, const Function& inner) {
  return cond(
      reduce_sum(x) > 0, [&](ArraySpan in) { return Arrays{inner(in[0])}; }, [](ArraySpan in) { return Arrays(in); },
      {x})[0];
}

NDArray in_loop(const NDArray& rounds, const NDArray& x, const Function& inner) {
  return while_loop([](ArraySpan s) { return s[0] > 0; }, [&](ArraySpan s) { return Arrays{s[0] - 1, inner(s[1])}; },
                    {rounds, x})[1];
}

/// Each level has nodes of its own, so the graph grows as its depth does.
NDArray nest(const NDArray& x, int depth) {
  if (depth == 0) return x;
  const auto inner = [&](const NDArray& y) { return nest(tanh(chain(y, 100)), depth - 1); };
  return depth % 2 == 0 ? in_branch(x, inner) : in_loop(reduce_max(x), x, inner);
}

Graph long_loop(int rounds) {
  return trace(
      [&](const NDArray& x) { return in_loop(reduce_max(x) * rounds, x, [](const NDArray& y) { return tanh(y); }); });
}

/// Takes one row of an array in each round, as ONNX's Scan does.
Graph row_loop(int rows) {
  return trace([&](const NDArray& x) {
    const NDArray table = NDArray::ones({rows, 16, 4}) * x;
    const auto step = [&](ArraySpan s) { return Arrays{s[0] + 1, s[1] + tanh(gather(table, s[0]))}; };
    const Arrays start = {cast(reduce_min(x), kInt64), NDArray::zeros({16, 4})};
    return while_loop([&](ArraySpan s) { return s[0] < rows; }, step, start)[1];
  });
}

Work run(const Graph& graph) {
  return [graph] { graph.run({ones()}); };
}

Work differentiate(const std::function<NDArray(ArraySpan)>& function, const Arrays& parameters) {
  return [=] { value_and_grad(function, parameters); };
}

Arrays distinct(int count, IntSpan shape) {
  Arrays arrays;
  for (int k = 0; k < count; ++k) arrays.push_back(NDArray::ones(shape));
  return arrays;
}

void write_table(Path file, int rows, int columns, const std::function<std::string(int row, int column)>& cell) {
  std::ofstream out(file);
  for (int row = -1; row < rows; ++row) {
    for (int column = 0; column < columns; ++column)
      out << (row < 0 ? text("c", column) : cell(row, column)) << (column + 1 < columns ? ',' : '\n');
  }
}

std::string some_number(int row, int column) { return text(((row * 7) + column) % 11, ".5"); }

NamedArrays named(int count) {
  NamedArrays arrays;
  for (int k = 0; k < count; ++k) arrays.emplace(text("a", k), ones());
  return arrays;
}

}  // namespace

std::vector<Job> graph_jobs() {
  return {
      {"Nodes: trace", 10'000, [](int n, Path) { return [n] { chain_graph(n); }; }},
      {"Nodes: save and draw", 10'000,
       [](int n, Path file) {
         return [graph = chain_graph(n), file] {
           graph.save(file);
           graph.to_dot();
         };
       }},
      {"Nodes: load and first run", 10'000,
       [](int n, Path file) {
         chain_graph(n).save(file);
         return [file] { Graph::load(file).run({ones()}); };
       }},
      {"Nodes: first run of the gradients", 10'000,
       [](int n, Path) { return run(chain_graph(n).gradients("y", {"x"})); }},
      {"Inputs and outputs: trace and run", 2000,
       [](int n, Path) {
         return [arrays = named(n)] {
           std::vector<ValueInfo> inputs;
           Graph::Names outputs;
           for (const auto& [name, array] : arrays) {
             inputs.push_back({name, kFloat32, {Extent::between(1, 8)}});
             outputs.push_back("of_" + name);
           }
           Graph::trace(inputs, outputs, [](ArraySpan in) {
             Arrays results;
             for (const NDArray& x : in) results.push_back(tanh(x + in[0]));
             return results;
           }).run_named(arrays);
         };
       }},
      {"Weights: load, and ask for every value", 2000,
       [](int n, Path file) {
         with_weights(n).save(file);
         return [file] {
           const Graph graph = Graph::load(file);
           graph.run_named({{"x", ones()}}, graph.value_names());
         };
       }},
      {"Weights: first training step", 500,
       [](int n, Path) {
         return
             [graph = with_weights(n)] { Trainer(graph, {.loss = "mse"}).step({{"x", ones()}, {"target", ones()}}); };
       }},
      {"Branches in a row: trace and run", 1000,
       [](int n, Path) {
         return [n] {
           trace([&](NDArray x) {
             for (int k = 0; k < n; ++k) x = in_branch(x, [](const NDArray& y) { return tanh(y); });
             return x;
           }).run({ones()});
         };
       }},
      {"Nesting: trace", 6, [](int n, Path) { return [n] { trace([&](const NDArray& x) { return nest(x, n); }); }; }},
      {"Nesting: first run", 6, [](int n, Path) { return run(trace([&](const NDArray& x) { return nest(x, n); })); }},
      {"Loop rounds: run", 50'000, [](int n, Path) { return run(long_loop(n)); }},
      {"Loop rounds: gradients", 10'000, [](int n, Path) { return run(long_loop(n).gradients("y", {"x"})); }},
      {"Loop over rows: gradients", 2000, [](int n, Path) { return run(row_loop(n).gradients("y", {"x"})); }},
  };
}

std::vector<Job> op_jobs() {
  return {
      {"Tape length", 20'000,
       [](int n, Path) { return differentiate([n](ArraySpan x) { return chain(x[0], n); }, {ones()}); }},
      {"Operands of `concat`, with gradients", 2000,
       [](int n, Path) { return differentiate([](ArraySpan x) { return concat(x); }, distinct(n, {64})); }},
      {"Results of `unstack`, with gradients", 2000,
       [](int n, Path) {
         return differentiate([](ArraySpan x) { return stack(unstack(x[0])); }, {NDArray::ones({n, 64})});
       }},
      {"Operands of `einsum`", 500,
       [](int n, Path) {
         std::string equation;
         for (int k = 0; k < n; ++k)
           equation += {',', static_cast<char>('a' + (k % 26)), static_cast<char>('a' + ((k + 1) % 26))};
         return [equation, operands = distinct(n, {2, 2})] { einsum(equation.substr(1) + "->", operands); };
       }},
  };
}

std::vector<Job> file_jobs() {
  return {
      {"CSV columns: read", 10'000,
       [](int n, Path file) {
         write_table(file, 20, n, some_number);
         return [file] { csv_reader(file, {.label = "c0"})->load(); };
       }},
      {"CSV columns: train and predict", 1000,
       [](int n, Path file) {
         write_table(file, 20, n, some_number);
         return [file] {
           const TableOptions options{.target = "c0", .hidden = {4}, .training = {{"epochs", "1"}, {"l2", "0.1"}}};
           predict_table(TableTrainer(file, options).fit().model, file).to_csv();
         };
       }},
      {"CSV categories: read", 50'000,
       [](int n, Path file) {
         write_table(file, n, 2, [](int row, int column) { return text(column == 0 ? "kind" : "", row); });
         return [file] { csv_reader(file, {.label = "c0"})->load(); };
       }},
      {"Arrays in an `.npz`: save and load", 5000,
       [](int n, Path file) {
         return [arrays = named(n), file] {
           save_npz(file, arrays);
           load_npz(file);
         };
       }},
  };
}

}  // namespace ndops::bench
