#pragma once

#include "ndops/array/ndarray.h"

// Immutable lists of arrays, for the `*_list` ops. A list is carried by an int64 array of rank 0 that holds its length.
// Copies of that handle are the list too, but a view or a copy of the array is only the number. The elements keep their
// places on gradient tapes and in traces, so gradients flow through a list.

namespace NDOPS_API ndops {

/// The elements may differ in type and shape. An undefined one is a place that hasn't been written.
NDArray make_list(ArraySpan elements);
bool is_list(const NDArray& array);
/// Copies of the elements. Throws if one hasn't been written.
Arrays list_elements(const NDArray& list);

}  // namespace ndops
