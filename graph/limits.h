#pragma once

#include "graph/program.h"

// Whatever makes a program calls these before the work that they bound.

namespace ndops {

inline void check_depth(int depth) {
  require(depth <= Program::kDeepest, "its branches and loops are nested more than ", Program::kDeepest, " deep");
}

inline void check_node_count(std::size_t count) {
  constexpr std::size_t kMostNodes = 2'000'000;  // planning takes some kilobytes for each
  require(count <= kMostNodes, "it has more than ", kMostNodes, " nodes, the most for a graph");
}

}  // namespace ndops
