// Python's buffer protocol, in both directions.
#pragma once

#include "array.h"
#include "values.h"

namespace ndops_python {

void find_numpy_types();
/// A numpy.ndarray itself: a subclass, such as a masked array, may mean more than its elements.
bool is_plain_numpy_array(nb::handle value);
/// An array or a scalar of NumPy's.
bool is_numpy_value(nb::handle value);

/// Never null. Asking for a writable one makes the array volatile.
void* first_element(const Array& array, bool is_writable);
/// Refuses an array whose gradient an export would drop.
void check_exportable(const Array& array);

/// An array on the buffer's memory, which ends the loan when it is done with it.
Array borrow(const ndops_array_info& layout, const Py_buffer& view, Owned<Loan, end_loan> loan);
/// An array that uses the object's memory and keeps it alive, or a null one if its type or layout rules that out.
Array share_buffer(nb::handle owner);

}  // namespace ndops_python
