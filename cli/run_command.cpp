#include <fmt/format.h>

#include "model.h"
#include "ndops/array/npy.h"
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
  if (!output_dir.empty()) {
    std::error_code failure;
    std::filesystem::create_directories(output_dir, failure);
    require(!failure, "can't make the folder '", output_dir, "': ", failure.message());
  }
  for (const std::string& name : names) {
    const auto result = results.extract(name);
    if (!result) continue;  // it was asked for twice
    const NDArray& array = result.mapped();
    if (output_dir.empty()) {
      fmt::print("{}:\n{}\n", printable(name), to_string(array));
      continue;
    }
    const std::filesystem::path file = std::filesystem::path(output_dir) / (file_name_for(name) + ".npy");
    // NumPy has no bfloat16, and float32 holds it exactly.
    const NDArray saved = array.dtype() == kBFloat16 ? array.as_type(kFloat32) : array;
    save_npy(file, saved);
    fmt::print("{}  {}\n", file.string(), to_string(saved.spec()));
  }
}

}  // namespace ndops::cli
