#pragma once

#include <functional>
#include <string>
#include <vector>

namespace ndops {

/// An order of the items 0 to count - 1 in which each comes after those that it needs, and that is otherwise the given
/// one. Throws if they need each other in a cycle, and names its members.
std::vector<int> order_by_needs(int count, const std::function<std::vector<int>(int)>& needs_of,
                                const std::function<std::string(int)>& name_of);

}  // namespace ndops
