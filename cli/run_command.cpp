#include <fmt/format.h>

#include "model.h"
#include "ndops/array/npy.h"
#include "output_files.h"
#include "wording.h"

namespace ndops::cli {
namespace {

void require_inputs(const Graph& graph, const ModelOptions& model, const NamedArrays& given) {
  Graph::Names absent = graph.required_inputs(model.outputs);
  std::erase_if(absent, [&](const std::string& name) { return given.contains(name); });
  if (absent.empty()) return;
  fail("input '", absent[0], "' is missing; give it with --input ", absent[0], "=FILE.npy",
       absent.size() == 1 ? "" : text(". The model needs ", absent.size() - 1, " more, which `ndops inspect` lists"));
}

}  // namespace

void run_model(const ModelOptions& model, const std::string& output_dir) {
  const Graph graph = open_model(model);
  const NamedArrays inputs = load_inputs(graph, model);
  require_inputs(graph, model, inputs);
  NamedArrays results = graph.run_named(inputs, model.outputs);
  Texts names = model.outputs;
  if (names.empty()) {
    for (const ValueInfo& output : graph.outputs()) names.push_back(output.name);
  }
  std::optional<OutputFiles> files;
  if (!output_dir.empty()) files.emplace(output_dir, names, model);
  for (std::size_t position = 0; position < names.size(); ++position) {
    const std::string& name = names[position];
    const auto result = results.extract(name);
    if (!result) continue;  // it was asked for twice
    const NDArray& array = result.mapped();
    if (!files) {
      fmt::print("{}:\n{}\n", printable(name), to_string(array));
      continue;
    }
    const std::filesystem::path file = files->path_for(name, position);
    // NumPy has no bfloat16, and float32 holds it exactly.
    const NDArray saved = array.dtype() == kBFloat16 ? array.as_type(kFloat32) : array;
    save_npy(file, saved);
    fmt::print("{}  {}\n", file.string(), to_string(saved.spec()));
  }
}

}  // namespace ndops::cli
