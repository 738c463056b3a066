// DLPack's capsules. A consumer renames the one that it takes over, so that the tensor is released once.
#include "array.h"

namespace ndops_python {
namespace {

struct Versioned {
  using Tensor = DLManagedTensorVersioned;
  static constexpr const char* kName = "dltensor_versioned";
  static constexpr const char* kUsedName = "used_dltensor_versioned";
  static constexpr auto kExport = ndops_array_to_dlpack;
  static constexpr auto kImport = ndops_array_from_dlpack;
  static constexpr auto kRelease = ndops_dlpack_release;
};

struct Unversioned {
  using Tensor = DLManagedTensor;
  static constexpr const char* kName = "dltensor";
  static constexpr const char* kUsedName = "used_dltensor";
  static constexpr auto kExport = ndops_array_to_dlpack_unversioned;
  static constexpr auto kImport = ndops_array_from_dlpack_unversioned;
  static constexpr auto kRelease = ndops_dlpack_unversioned_release;
};

template <class Form>
typename Form::Tensor* unused_tensor(PyObject* capsule) {
  if (PyCapsule_IsValid(capsule, Form::kName) == 0) return nullptr;
  return static_cast<typename Form::Tensor*>(PyCapsule_GetPointer(capsule, Form::kName));
}

template <class Form>
nb::object export_as(const Array& array) {
  typename Form::Tensor* tensor = nullptr;
  check(without_gil_unless(array.is_tiny(), [&] { return Form::kExport(array.get(), &tensor); }), Also::kBufferError);
  PyObject* const capsule = PyCapsule_New(tensor, Form::kName, [](PyObject* self) {
    const nb::error_scope pending_exception;
    if (auto* const unused = unused_tensor<Form>(self)) Form::kRelease(unused);
  });
  if (capsule == nullptr) Form::kRelease(tensor);
  return checked(capsule);
}

template <class Form>
Array import_as(nb::handle capsule, typename Form::Tensor* tensor) {
  // Renamed first, so that no other thread can take it while the GIL is released.
  PyCapsule_SetName(capsule.ptr(), Form::kUsedName);
  ndops_array* result = nullptr;
  const ndops_status status = without_gil([&] { return Form::kImport(tensor, &result); });
  if (status != NDOPS_OK) PyCapsule_SetName(capsule.ptr(), Form::kName);
  check(status, Also::kBufferError);
  return Array::adopt(result);
}

nb::object to_capsule(const Array& array, bool is_versioned) {
  return is_versioned ? export_as<Versioned>(array) : export_as<Unversioned>(array);
}

Array from_capsule(nb::handle capsule) {
  if (auto* const tensor = unused_tensor<Versioned>(capsule.ptr())) return import_as<Versioned>(capsule, tensor);
  if (auto* const tensor = unused_tensor<Unversioned>(capsule.ptr())) return import_as<Unversioned>(capsule, tensor);
  refuse_type("the source", "an object with __dlpack__, or a DLPack capsule that hasn't been used", capsule);
}

}  // namespace

void define_dlpack(nb::module_& module) {
  module.def("to_capsule", to_capsule, nb::arg("array"), nb::arg("is_versioned"));
  module.def("from_capsule", from_capsule, nb::arg("capsule").none());
}

}  // namespace ndops_python
