// Reading and writing an array's elements.

#include "array/array_access.h"
#include "bindings/c/values.h"
#include "ops/execution.h"

using namespace ndops;
using namespace ndops::c;

namespace {

/// Converts on the host and beneath dispatch, so that no tape, tracer or device scope takes it for an op.
NDArray converted(const NDArray& source, DataType type) {
  const void* const first = source.strided_data();
  NDArray result = NDArray::empty(source.shape(), type);
  copy_view({detail::ArrayAccess::acquire(result, Device{}, Access::kWrite), &result.shape_info()},
            {const_cast<void*>(first), &source.shape_info()}, Device{});
  return result;
}

/// Before a converted copy is made, which a wrong count would waste.
void check_byte_count(const NDArray& array, DataType type, size_t bytes) {
  const int64_t needed = checked_multiply(array.size(), size_of(type));
  require(bytes == static_cast<size_t>(needed), "an array of ", ArraySpec{type, array.shape()}, " holds ", needed,
          " bytes, not ", bytes);
}

}  // namespace

ndops_status ndops_array_read(const ndops_array* array, ndops_dtype dtype, void* destination, size_t bytes) {
  return guarded([&] {
    const NDArray& source = array_of(array);
    const DataType type = data_type_from_code(dtype);
    check_byte_count(source, type, bytes);
    (type == source.dtype() ? source : converted(source, type)).read(destination, bytes);
  });
}

ndops_status ndops_array_write(const ndops_array* array, ndops_dtype dtype, const void* source, size_t bytes) {
  return guarded([&] {
    const NDArray& target = array_of(array);
    const DataType type = data_type_from_code(dtype);
    check_byte_count(target, type, bytes);
    if (type == target.dtype()) {
      target.write(source, bytes);
      return;
    }
    const NDArray staged = NDArray::empty(target.shape(), type);  // the source needn't be aligned
    staged.write(source, bytes);
    target.write(converted(staged, target.dtype()).strided_data(), target.byte_size());
  });
}

ndops_status ndops_array_get(const ndops_array* array, const int64_t* index, size_t count, ndops_value* element) {
  return guarded([&] {
    const NDArray& source = array_of(array);
    const IntSpan position = given_dims(index, count, "index");
    given(element, "element") = to_c(visit_type(
        source.dtype(), [&]<class T>() { return Scalar(count == 0 ? source.item<T>() : source.at<T>(position)); }));
  });
}

ndops_status ndops_array_set(const ndops_array* array, const int64_t* index, size_t count, const ndops_value* element) {
  return guarded([&] { array_of(array).set(given_dims(index, count, "index"), number_of(given(element, "element"))); });
}

ndops_status ndops_array_assign(const ndops_array* array, const ndops_value* source) {
  return guarded([&] {
    const Operand operand = operand_of(given(source, "source"));
    if (operand.array() != nullptr) {
      array_of(array).assign(*operand.array());
    } else {
      array_of(array).assign(operand.number());
    }
  });
}

ndops_status ndops_array_data(const ndops_array* array, const void** first) {
  return guarded([&] { given(first, "first") = array_of(array).strided_data(); });
}

ndops_status ndops_array_mutable_data(const ndops_array* array, void** first) {
  return guarded([&] {
    void*& out = given(first, "first");
    out = array_of(array).mutable_strided_data();
  });
}

ndops_status ndops_array_freeze(const ndops_array* array) {
  return guarded([&] { array_of(array).freeze(); });
}
