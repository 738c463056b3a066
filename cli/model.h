#pragma once

#include "commands.h"
#include "ndops/graph/graph.h"

// What the subcommands that take a model share: opening it, and finding its inputs.

namespace ndops::cli {

/// The graph, with its passes and checks as the options say.
Graph open_model(const ModelOptions& options);

/// Null if the graph has none of that name.
const ValueInfo* find_input(const Graph& graph, std::string_view name);
/// Throws if the graph has none of that name, and lists those that it has.
const ValueInfo& input_named(const Graph& graph, std::string_view name);
/// Splits "name=value" where the name is an input's, since either may hold '='. Without a name, the value is for the
/// only required input. `usage` is for the error.
std::pair<const ValueInfo&, std::string> input_and_value(const Graph& graph, const ModelOptions& options,
                                                         const std::string& argument, std::string_view usage);
/// As Graph::run takes them.
Arrays in_order(const Graph& graph, const NamedArrays& inputs);

/// The arrays in the files of `options.inputs`, in the model's types.
NamedArrays load_inputs(const Graph& graph, const ModelOptions& options);

/// A type and shape for each input that is required or is in `options.shapes`, but for those that are given.
std::vector<std::pair<std::string, ArraySpec>> choose_shapes(const Graph& graph, const ModelOptions& options,
                                                             const NamedArrays& given = {});

}  // namespace ndops::cli
