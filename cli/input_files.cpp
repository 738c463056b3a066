#include <cmath>

#include "model.h"
#include "ndops/array/npy.h"
#include "wording.h"

namespace ndops::cli {
namespace {

static_assert(std::numeric_limits<long double>::digits >= 64, "it must hold any element exactly");

std::vector<long double> exact_values(const NDArray& array) {
  const auto widened = [](const auto& values) { return std::vector<long double>(values.begin(), values.end()); };
  if (is_floating(array.dtype())) return widened(array.to_vector<double>());
  return is_unsigned(array.dtype()) ? widened(array.to_vector<uint64_t>()) : widened(array.to_vector<int64_t>());
}

NDArray in_type_of(const ValueInfo& input, const NDArray& array) {
  if (array.dtype() == input.dtype) return array;
  NDArray converted = array.as_type(input.dtype);
  // NumPy has no bfloat16, so such an input comes as float32.
  if (input.dtype == kBFloat16 && array.dtype() == kFloat32) return converted;
  const std::vector<long double> before = exact_values(array);
  const std::vector<long double> after = exact_values(converted);
  for (std::size_t k = 0; k < before.size(); ++k) {
    if (before[k] == after[k] || (std::isnan(before[k]) && std::isnan(after[k]))) continue;
    const std::string value = is_floating(array.dtype()) ? text(before[k])
                              : before[k] < 0            ? text(static_cast<int64_t>(before[k]))
                                                         : text(static_cast<uint64_t>(before[k]));
    fail("input '", input.name, "' must be ", input.dtype, ", but its file holds ", array.dtype(),
         ", and converting would change the value ", value, "; save it as ",
         input.dtype == kBFloat16 ? kFloat32 : input.dtype);
  }
  note(text("input '", input.name, "' is converted from ", array.dtype(), " to ", input.dtype,
            ", which changes no value"));
  return converted;
}

bool is_archive(const Graph& graph, const std::string& argument) {
  return argument.ends_with(".npz") && find_input(graph, argument.substr(0, argument.find('='))) == nullptr;
}

}  // namespace

NamedArrays load_inputs(const Graph& graph, const ModelOptions& options) {
  NamedArrays inputs;
  const auto add = [&](const ValueInfo& input, const NDArray& array) {
    require(!inputs.contains(input.name), "input '", input.name, "' is given twice");
    inputs.emplace(input.name, in_type_of(input, array));
  };
  for (const std::string& argument : options.inputs) {
    if (!is_archive(graph, argument)) {
      const auto [input, file] = input_and_value(graph, options, argument, "--input takes NAME=FILE.npy or FILE.npz");
      require(!file.ends_with(".npz"), "the arrays in '", file, "' have names of their own; use --input ", file);
      add(input, load_npy(file));
      continue;
    }
    NamedArrays arrays = load_npz(argument);
    for (const ValueInfo& input : graph.inputs()) {
      if (const auto entry = arrays.extract(input.name)) add(input, entry.mapped());
    }
    for (const auto& unused : arrays) note(text("'", unused.first, "' in ", argument, " is no input of the model"));
  }
  return inputs;
}

}  // namespace ndops::cli
