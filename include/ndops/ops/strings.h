#pragma once

#include <functional>
#include <string>
#include <vector>

#include "ndops/array/ndarray.h"

// An array of strings is a uint8 array with one more axis, the last, which holds each string's UTF-8 bytes and then
// zeros. So every op that moves elements works on strings, on every device. A string can't end with a zero byte.

namespace NDOPS_API ndops {

/// Of shape [count, longest].
NDArray strings_to_array(const std::vector<std::string>& strings);
/// In row-major order.
std::vector<std::string> array_to_strings(const NDArray& array);

/// Where the op `print_variable` sends its text. An empty function restores the default, standard output.
void set_print_handler(std::function<void(const std::string&)> handler);

}  // namespace ndops
