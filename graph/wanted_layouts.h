#pragma once

#include <unordered_map>

#include "ops/call_list.h"

namespace ndops {

using WantedLayouts = std::unordered_map<int, ShapeInfo>;

/// By slot, the layouts for attention's results in which the views that follow come out in C order, so that joining
/// the heads copies nothing. Each is dense, and keeps its rows whole.
WantedLayouts wanted_layouts(const CallList& list, Device device);

}  // namespace ndops
