#pragma once

#include "ops/call_list.h"

// The parts of the elementwise pass.

namespace ndops::chains {

enum class Role : std::uint8_t {
  kOther,
  kMap,     ///< An elementwise step that may join others.
  kReduce,  ///< A reduction that may end a chain.
};

inline constexpr int kNoStep = -1;

/// For each slot, the step that makes it, or kNoStep.
std::vector<int> makers_of(const CallList& list);

/// Elementwise steps of one shape that fit one program, and that no path leaves and enters again.
struct Chain {
  SmallVector<int, 8> steps;    ///< In the list's order.
  SmallVector<int, 4> outputs;  ///< The slots of theirs that something else needs.
  int reduction = kNoStep;      ///< The only reader of the only output, if that is to be joined too.
};

/// The chains of two or more steps, given each step's role. Making each a single step leaves no cycle.
std::vector<Chain> find_chains(const CallList& list, std::span<const Role> roles);

/// Where reshapes and permutes lie between two elementwise steps, moves them behind the second, if that copies nothing
/// and keeps every array's order in memory. Returns whether it did; the list then needs tidying.
bool sink_views(CallList& list, std::span<const Role> roles);

}  // namespace ndops::chains
