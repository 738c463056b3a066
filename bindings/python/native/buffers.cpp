#include "buffers.h"

#include <array>
#include <memory>
#include <string_view>
#include <utility>

#include "origins.h"
#include "values.h"

namespace ndops_python {
namespace {

constexpr int kMostAxes = 32;

PyTypeObject* numpy_array_type = nullptr;
PyTypeObject* numpy_scalar_type = nullptr;

struct Format {
  const char* code;
  ndops_dtype dtype;
  size_t size;
};
// A type's first code is the one that NumPy gives it.
constexpr Format kFormats[] = {
    {"f", NDOPS_FLOAT32, 4}, {"d", NDOPS_FLOAT64, 8}, {"l", NDOPS_INT64, 8},   {"i", NDOPS_INT32, 4},
    {"?", NDOPS_BOOL, 1},    {"B", NDOPS_UINT8, 1},   {"e", NDOPS_FLOAT16, 2}, {"b", NDOPS_INT8, 1},
    {"h", NDOPS_INT16, 2},   {"H", NDOPS_UINT16, 2},  {"I", NDOPS_UINT32, 4},  {"L", NDOPS_UINT64, 8},
    {"q", NDOPS_INT64, 8},   {"Q", NDOPS_UINT64, 8},
};
static_assert(sizeof(long) == 8, "the codes 'l' and 'L' are taken to have 64 bits");

const Format* format_of(const Py_buffer& view) {
  std::string_view code = view.format != nullptr ? view.format : "B";
  if (code.starts_with('@') || code.starts_with('=')) code.remove_prefix(1);
  for (const Format& format : kFormats) {
    if (code == format.code && format.size == static_cast<size_t>(view.itemsize)) return &format;
  }
  return nullptr;
}

const Format& format_of(ndops_dtype dtype) {
  for (const Format& format : kFormats) {
    if (format.dtype == dtype) return format;
  }
  refuse(std::string("a Python buffer can't hold ") + dtype_name(dtype).c_str(), Also::kBufferError);
}

bool asks_for(int flags, int request) { return (flags & request) == request; }

void check_layout(const Py_buffer& view, int flags) {
  char order = 0;
  if (asks_for(flags, PyBUF_C_CONTIGUOUS) || !asks_for(flags, PyBUF_STRIDES)) {
    order = 'C';
  } else if (asks_for(flags, PyBUF_F_CONTIGUOUS)) {
    order = 'F';
  } else if (asks_for(flags, PyBUF_ANY_CONTIGUOUS)) {
    order = 'A';
  }
  if (order != 0 && PyBuffer_IsContiguous(&view, order) == 0) {
    refuse("the array isn't contiguous in the order that is asked for; copy() makes a row-major one",
           Also::kBufferError);
  }
}

void export_buffer(const Array& array, Py_buffer& view, int flags) {
  check_exportable(array);
  const ndops_array_info info = array.info();
  if ((info.flags & NDOPS_ARRAY_TRACED) != 0) refuse("a traced array has no elements", Also::kBufferError);
  if (info.device.kind != NDOPS_DEVICE_CPU) refuse("the array isn't on the host; use to('cpu')", Also::kBufferError);
  const bool is_writable = (info.flags & NDOPS_ARRAY_WRITABLE) != 0;
  if (asks_for(flags, PyBUF_WRITABLE) && !is_writable) refuse("the array isn't writable", Also::kBufferError);
  const Format& format = format_of(info.dtype);

  view = {};
  view.itemsize = static_cast<Py_ssize_t>(format.size);
  if (__builtin_mul_overflow(info.size, view.itemsize, &view.len)) {
    refuse("the array has more bytes than a Python buffer can count", Also::kBufferError);
  }
  auto layout = std::make_unique<Py_ssize_t[]>(2 * info.rank);
  view.ndim = static_cast<int>(info.rank);
  view.shape = info.rank > 0 ? layout.get() : nullptr;
  view.strides = info.rank > 0 ? layout.get() + info.rank : nullptr;
  for (size_t k = 0; k < info.rank; ++k) {
    view.shape[k] = info.shape[k];
    view.strides[k] = info.strides[k] * view.itemsize;
  }
  check_layout(view, flags);
  if (!asks_for(flags, PyBUF_STRIDES)) view.strides = nullptr;
  if (!asks_for(flags, PyBUF_ND)) {
    view.shape = nullptr;
    view.ndim = 1;
  }
  if (asks_for(flags, PyBUF_FORMAT)) view.format = const_cast<char*>(format.code);
  view.readonly = is_writable ? 0 : 1;
  view.buf = first_element(array, is_writable);
  view.internal = layout.release();
  view.obj = Py_NewRef(array.ptr());
}

int get_buffer(PyObject* self, Py_buffer* view, int flags) {
  view->obj = nullptr;
  return number_slot([&] {
    export_buffer(nb::borrow<Array>(self), *view, flags);
    return 0;
  });
}

void release_buffer(PyObject* /*self*/, Py_buffer* view) { delete[] static_cast<Py_ssize_t*>(view->internal); }

}  // namespace

void* first_element(const Array& array, bool is_writable) {
  void* writable = nullptr;
  const void* readable = nullptr;
  // It may have to come back from a device.
  check(without_gil_unless(array.is_tiny(),
                           [&] {
                             return is_writable ? ndops_array_mutable_data(array.get(), &writable)
                                                : ndops_array_data(array.get(), &readable);
                           }),
        Also::kBufferError);
  void* const first = is_writable ? writable : const_cast<void*>(readable);
  // Consumers take a null pointer for a failure, even with no elements behind it.
  static int64_t nothing = 0;
  return first != nullptr ? first : &nothing;
}

void check_exportable(const Array& array) {
  const ndops_array_info info = array.info();
  if ((info.flags & NDOPS_ARRAY_TAPED) == 0 || !is_floating(info.dtype)) return;
  refuse(
      "a tape follows this array, and its gradient would be lost outside ndops; use ndops.ops, or array.detach() to "
      "take its values as constants",
      Also::kBufferError);
}

Array borrow(const ndops_array_info& layout, const Py_buffer& view, Owned<Loan, end_loan> loan) {
  ndops_array* result = nullptr;
  check(ndops_array_borrow(layout.dtype, layout.shape, layout.strides, layout.rank, view.buf,
                           view.readonly != 0 ? NDOPS_BORROW_READ_ONLY : 0, end_loan, loan.get(), &result));
  [[maybe_unused]] const Loan* const now_the_arrays = loan.release();
  return Array::adopt(result);
}

void find_numpy_types() {
  const nb::module_ numpy = nb::module_::import_("numpy");
  numpy_array_type = reinterpret_cast<PyTypeObject*>(nb::object(numpy.attr("ndarray")).release().ptr());
  numpy_scalar_type = reinterpret_cast<PyTypeObject*>(nb::object(numpy.attr("generic")).release().ptr());
}

bool is_plain_numpy_array(nb::handle value) { return Py_TYPE(value.ptr()) == numpy_array_type; }
bool is_numpy_value(nb::handle value) {
  return PyObject_TypeCheck(value.ptr(), numpy_array_type) || PyObject_TypeCheck(value.ptr(), numpy_scalar_type);
}

Array share_buffer(nb::handle owner) {
  Owned<Loan, end_loan> loan(new Loan);
  const Py_buffer& view = loan->view;
  if (PyObject_GetBuffer(owner.ptr(), &loan->view, PyBUF_RECORDS_RO) != 0) {
    PyErr_Clear();
    return {};
  }
  const Format* const format = format_of(view);
  if (format == nullptr || view.ndim > kMostAxes) return {};

  std::array<int64_t, kMostAxes> shape;
  std::array<int64_t, kMostAxes> strides;
  bool is_aligned = reinterpret_cast<uintptr_t>(view.buf) % format->size == 0;
  for (int k = 0; k < view.ndim; ++k) {
    shape[k] = view.shape[k];
    strides[k] = view.strides[k] / view.itemsize;
    is_aligned = is_aligned && (shape[k] <= 1 || view.strides[k] % view.itemsize == 0);
  }
  if (!is_aligned) return {};

  ndops_array_info layout{};
  layout.dtype = format->dtype;
  layout.rank = view.ndim;
  layout.shape = shape.data();
  layout.strides = strides.data();
  layout.size = view.len / view.itemsize;
  if (const Array origin = origin_of(owner); origin.is_valid()) {
    if (Array reclaimed = reclaim(origin, layout, view); reclaimed.is_valid()) return reclaimed;
  }
  return borrow(layout, view, std::move(loan));
}

std::span<const PyType_Slot> buffer_slots() {
  static const PyType_Slot slots[] = {slot(Py_bf_getbuffer, get_buffer), slot(Py_bf_releasebuffer, release_buffer)};
  return slots;
}

}  // namespace ndops_python
