#pragma once

#include <string>

#include "cuda/generated/loops.h"

namespace ndops::cuda::generated {

inline const char* kernel_name(bool reduces) { return reduces ? "fused_map_reduce" : "fused_map"; }

/// The most items that a thread loads at a time. Fewer wouldn't keep the card's memory busy.
inline int items_in_flight(const Form& form, bool reduces) { return reduces || form.lanes == 1 ? 4 : 2; }

/// The CUDA source of a program's kernel. It doesn't depend on the reduction's axes.
std::string source_of(const MapProgram& program, const Form& form);

}  // namespace ndops::cuda::generated
