// DLPack's capsules. A consumer renames the one that it takes over, so that the tensor is released once.
#include <memory>

#include "bindings/c/dlpack_abi.h"
#include "buffers.h"
#include "origins.h"

namespace ndops_python {
namespace {

struct Versioned {
  using Tensor = DLManagedTensorVersioned;
  static constexpr const char* kName = "dltensor_versioned";
  static constexpr const char* kUsedName = "used_dltensor_versioned";
  static constexpr const char* kNumPyName = "numpy_dltensor_versioned";
  static constexpr auto kExport = ndops_array_to_dlpack;
  static constexpr auto kImport = ndops_array_from_dlpack;
  static constexpr auto kRelease = ndops_dlpack_release;
};

struct Unversioned {
  using Tensor = DLManagedTensor;
  static constexpr const char* kName = "dltensor";
  static constexpr const char* kUsedName = "used_dltensor";
  static constexpr const char* kNumPyName = "numpy_dltensor";
  static constexpr auto kExport = ndops_array_to_dlpack_unversioned;
  static constexpr auto kImport = ndops_array_from_dlpack_unversioned;
  static constexpr auto kRelease = ndops_dlpack_unversioned_release;
};

template <class Form>
typename Form::Tensor* tensor_in(PyObject* capsule, const char* name = Form::kName) {
  if (PyCapsule_IsValid(capsule, name) == 0) return nullptr;
  return static_cast<typename Form::Tensor*>(PyCapsule_GetPointer(capsule, name));
}

/// Stands in for an exported tensor's context, so that the tensor can be traced back to its array. And as it holds that
/// by a loan, a chain of exports and imports is released without recursing.
template <class Tensor>
struct Export {
  void* context = nullptr;
  void (*deleter)(Tensor*) = nullptr;
  Owned<Loan, end_loan> loan{new Loan};

  static void release(Tensor* tensor) {
    const std::unique_ptr<Export> self(static_cast<Export*>(tensor->context));
    tensor->context = self->context;
    self->deleter(tensor);
  }
};

template <class Tensor>
Array origin_of_tensor(const Tensor* tensor) {
  if (tensor == nullptr || tensor->deleter != Export<Tensor>::release) return {};
  return nb::borrow<Array>(static_cast<Export<Tensor>*>(tensor->context)->loan->owner);
}

template <class Form>
nb::object export_as(const Array& array) {
  using Tensor = typename Form::Tensor;
  check_exportable(array);
  auto record = std::make_unique<Export<Tensor>>();
  Tensor* tensor = nullptr;
  check(without_gil_unless(array.is_tiny(), [&] { return Form::kExport(array.get(), &tensor); }), Also::kBufferError);
  // From a device, the tensor is a copy.
  if (tensor->tensor.device_type == ndops::dlpack::kCpu) record->loan->owner = Py_NewRef(array.ptr());
  record->context = tensor->context;
  record->deleter = tensor->deleter;
  tensor->context = record.release();
  tensor->deleter = Export<Tensor>::release;
  PyObject* const capsule = PyCapsule_New(tensor, Form::kName, [](PyObject* self) {
    const nb::error_scope pending_exception;
    if (auto* const unused = tensor_in<Form>(self)) Form::kRelease(unused);
  });
  if (capsule == nullptr) Form::kRelease(tensor);
  return checked(capsule);
}

template <class Form>
Array import_as(nb::handle capsule, typename Form::Tensor* tensor) {
  // Renamed first, so that no other thread can take it while the GIL is released.
  PyCapsule_SetName(capsule.ptr(), Form::kUsedName);
  if (const Array origin = origin_of_tensor(tensor); origin.is_valid()) {
    Form::kRelease(tensor);
    return whole_view(origin);
  }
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
  if (auto* const tensor = tensor_in<Versioned>(capsule.ptr())) return import_as<Versioned>(capsule, tensor);
  if (auto* const tensor = tensor_in<Unversioned>(capsule.ptr())) return import_as<Unversioned>(capsule, tensor);
  refuse_type("the source", "an object with __dlpack__, or a DLPack capsule that hasn't been used", capsule);
}

}  // namespace

Array origin_of_capsule(nb::handle capsule) {
  if (auto* const tensor = tensor_in<Versioned>(capsule.ptr(), Versioned::kNumPyName)) return origin_of_tensor(tensor);
  return origin_of_tensor(tensor_in<Unversioned>(capsule.ptr(), Unversioned::kNumPyName));
}

void define_dlpack(nb::module_& module) {
  module.def("to_capsule", to_capsule, nb::arg("array"), nb::arg("is_versioned"));
  module.def("from_capsule", from_capsule, nb::arg("capsule").none());
}

}  // namespace ndops_python
