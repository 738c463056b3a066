#pragma once

#include "graph/program.h"

namespace ndops {

/// What Graph::gradients computes. It is one `graph.gradient` node, which a plan expands like any other.
Program gradient_program(const Program& program, const std::string& target, const std::vector<std::string>& sources);

}  // namespace ndops
