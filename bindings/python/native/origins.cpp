#include "origins.h"

#include <cstring>
#include <utility>

#include "buffers.h"
#include "values.h"

namespace ndops_python {
namespace {

// NumPy collapses a chain of views, so a real one is far shorter.
constexpr int kMostLinks = 64;

/// Where an array's elements lie on the host.
struct Placement {
  ndops_array_info layout;
  intptr_t first;

  /// The first byte that it reaches in that direction, or the one after the last.
  intptr_t bound(bool is_upper) const {
    int64_t offset = is_upper ? 1 : 0;
    for (size_t k = 0; k < layout.rank; ++k) {
      if ((layout.strides[k] > 0) == is_upper) offset += layout.strides[k] * (layout.shape[k] - 1);
    }
    return first + (offset * static_cast<int64_t>(dtype_size(layout.dtype)));
  }

  bool contains(const Placement& other) const {
    if (other.layout.size == 0) return true;
    return layout.size > 0 && bound(false) <= other.bound(false) && other.bound(true) <= bound(true);
  }

  bool matches(const Placement& other) const {
    if (first != other.first || layout.dtype != other.layout.dtype || layout.rank != other.layout.rank) return false;
    for (size_t k = 0; k < layout.rank; ++k) {
      if (layout.shape[k] != other.layout.shape[k]) return false;
      if (layout.shape[k] > 1 && layout.strides[k] != other.layout.strides[k]) return false;
    }
    return true;
  }
};

bool has_host_elements(const Array& array) {
  const ndops_array_info info = array.info();
  return info.device.kind == NDOPS_DEVICE_CPU && (info.flags & NDOPS_ARRAY_TRACED) == 0;
}

Placement placement_of(const Array& array) {
  return {array.info(), reinterpret_cast<intptr_t>(first_element(array, false))};
}

/// The object that this one has its memory from, or None.
nb::object lender_of(nb::handle value) {
  static PyObject* const base = PyUnicode_InternFromString("base");
  // The second is what numpy.lib.stride_tricks puts between its result and its argument.
  if (is_numpy_value(value) || std::strcmp(Py_TYPE(value.ptr())->tp_name, "DummyArray") == 0) {
    return nb::getattr(value, base, nb::none());
  }
  return PyMemoryView_Check(value.ptr()) ? nb::getattr(value, "obj", nb::none()) : nb::none();
}

}  // namespace

Array origin_of(nb::handle value) {
  nb::object link = nb::borrow(value);
  for (int k = 0; k < kMostLinks && !link.is_none(); ++k) {
    if (is_array(link)) return nb::borrow<Array>(link);
    if (PyCapsule_CheckExact(link.ptr())) return origin_of_capsule(link);
    link = lender_of(link);
  }
  return {};
}

Array reclaim(const Array& origin, const ndops_array_info& layout, const Py_buffer& view) {
  if (!has_host_elements(origin)) return {};
  const Placement wanted{layout, reinterpret_cast<intptr_t>(view.buf)};
  const Placement own = placement_of(origin);
  if (!own.contains(wanted)) return {};

  const bool is_writable = view.readonly == 0;
  if (own.matches(wanted) && is_writable == ((own.layout.flags & NDOPS_ARRAY_WRITABLE) != 0)) {
    return whole_view(origin);
  }
  // The C API has no view with arbitrary strides or another type.
  const Array root = origin.root().is_valid() ? origin.root() : origin;
  Owned<Loan, end_loan> loan(new Loan);
  loan->owner = Py_NewRef(root.ptr());
  Array result = borrow(layout, view, std::move(loan));
  result.set_root(root);
  return result;
}

Array whole_view(const Array& array) {
  // It may have been frozen since it was exported, but whoever hands it back can still write to it.
  first_element(array, (array.info().flags & NDOPS_ARRAY_WRITABLE) != 0);
  Array view =
      result_of(true, [&](ndops_array** result) { return ndops_array_index(array.get(), nullptr, 0, result); });
  inherit_root(view, array);
  return view;
}

void inherit_root(const Array& result, const Array& parent) {
  const Array root = parent.root();
  if (root.is_valid() && has_host_elements(result) && placement_of(root).contains(placement_of(result))) {
    result.set_root(root);
  }
}

}  // namespace ndops_python
