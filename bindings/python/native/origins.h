// Memory that ndops exported, and that comes back to it. Were it borrowed from whatever wraps it, each round trip would
// keep all the earlier ones alive.
#pragma once

#include "array.h"

namespace ndops_python {

/// The array that a NumPy array or a memoryview was made from, or a null one.
Array origin_of(nb::handle value);
/// The array that NumPy's capsule holds through DLPack, or a null one.
Array origin_of_capsule(nb::handle capsule);

/// An array on that buffer that keeps nothing between it and the origin alive, or a null one if it reaches outside the
/// origin. Of `layout`, only the type, rank, shape, strides and size count.
Array reclaim(const Array& origin, const ndops_array_info& layout, const Py_buffer& view);

/// A new array on the same elements.
Array whole_view(const Array& array);
/// Lets a view know its parent's root. One that proves to be a copy is left as it is.
void inherit_root(const Array& result, const Array& parent);

}  // namespace ndops_python
