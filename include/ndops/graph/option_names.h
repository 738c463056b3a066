#pragma once

#include <array>

#include "ndops/graph/graph.h"

namespace NDOPS_API ndops {

/// A field of GraphOptions, under the name that the command and the other languages give it.
struct GraphOptionName {
  const char* name;
  bool GraphOptions::* field;
};
inline constexpr std::array<GraphOptionName, 12> kGraphOptionNames = {{
    {"fold_constants", &GraphOptions::fold_constants},
    {"merge_repeats", &GraphOptions::merge_repeats},
    {"drop_unused", &GraphOptions::drop_unused},
    {"reuse_memory", &GraphOptions::reuse_memory},
    {"run_in_place", &GraphOptions::run_in_place},
    {"keep_weight_results", &GraphOptions::keep_weight_results},
    {"prepare_weights", &GraphOptions::prepare_weights},
    {"fuse_elementwise", &GraphOptions::fuse_elementwise},
    {"fuse_layers", &GraphOptions::fuse_layers},
    {"use_winograd", &GraphOptions::use_winograd},
    {"replay_on_device", &GraphOptions::replay_on_device},
    {"check_nan", &GraphOptions::check_nan},
}};
static_assert(sizeof(GraphOptions) == kGraphOptionNames.size() * sizeof(bool), "an option has no name");

}  // namespace ndops
