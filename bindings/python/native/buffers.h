// Python's buffer protocol, in both directions.
#pragma once

#include "array.h"

namespace ndops_python {

void find_numpy_types();
/// A numpy.ndarray itself: a subclass, such as a masked array, may mean more than its elements.
bool is_plain_numpy_array(nb::handle value);
/// An array or a scalar of NumPy's.
bool is_numpy_value(nb::handle value);

/// An array that uses the object's memory and keeps it alive, or a null one if its type or layout rules that out.
Array share_buffer(nb::handle owner);

}  // namespace ndops_python
