#include "array/array_access.h"
#include "bindings/c/dlpack_abi.h"
#include "bindings/c/handles.h"
#include "ops/execution.h"

using namespace ndops;
using namespace ndops::c;

namespace {

using detail::ArrayAccess;

template <class Managed>
constexpr bool kIsVersioned = std::is_same_v<Managed, DLManagedTensorVersioned>;

std::uint8_t type_code_of(DataType type) {
  if (type == kBool) return dlpack::kBoolean;
  if (type == kBFloat16) return dlpack::kBrainFloat;
  if (is_floating(type)) return dlpack::kFloat;
  return is_unsigned(type) ? dlpack::kUnsigned : dlpack::kSigned;
}

ShapeInfo layout_of(const dlpack::Tensor& tensor) {
  const auto* const type = std::ranges::find_if(kAllDataTypes, [&](DataType candidate) {
    return type_code_of(candidate) == tensor.type_code && 8 * size_of(candidate) == tensor.bits && tensor.lanes == 1;
  });
  require(type != kAllDataTypes.end(), "ndops has no type for DLPack's code ", tensor.type_code, " with ", tensor.bits,
          " bits and ", tensor.lanes, " lane(s)");
  require(tensor.rank >= 0, "the DLPack tensor has the rank ", tensor.rank);
  const IntSpan shape = given_dims(tensor.shape, tensor.rank, "shape");
  return tensor.strides != nullptr ? ShapeInfo(*type, shape, {tensor.strides, shape.size()}) : ShapeInfo(*type, shape);
}

/// A buffer tracks which of its copies is current, which it couldn't if others wrote to its device memory. So that is
/// never shared.
NDArray copy_on_device(const void* first, const ShapeInfo& layout, Device device) {
  NDArray copy = NDArray::empty(layout.shape(), layout.dtype(), Order::kC, device);
  const ArrayView to{ArrayAccess::acquire(copy, device, Access::kWrite), &copy.shape_info()};
  backend_of(device).run_kernel(device.index, "dup",
                                [&] { copy_view(to, {const_cast<void*>(first), &layout}, device); });
  synchronize(device);
  return copy;
}

template <class Managed>
struct Export {
  Managed managed{};
  NDArray array;
  Dims shape;
  Dims strides;
};

template <class Managed>
Managed* export_array(const NDArray& array) {
  auto exported = std::make_unique<Export<Managed>>();
  Managed& managed = exported->managed;
  const Device device = ArrayAccess::buffer(array).home();
  require(device.kind != DeviceKind::kCustom, "DLPack has no name for the device ", device);
  [[maybe_unused]] std::uint64_t flags = 0;
  exported->array = array;
  if (!device.is_cpu()) {
    exported->array = copy_on_device(ArrayAccess::acquire(array, device, Access::kRead), array.shape_info(), device);
    managed.tensor.data = ArrayAccess::acquire(exported->array, device, Access::kRead);
    flags = dlpack::kIsCopy;
  } else if (array.is_read_only() || detail::is_on_open_tape(array) || array.shape_info().may_overlap_itself()) {
    require(kIsVersioned<Managed>, "an array that can't be written to needs DLPack 1.0 or later, or a copy");
    managed.tensor.data = const_cast<void*>(array.strided_data());
    flags = dlpack::kReadOnly;
  } else {
    managed.tensor.data = array.mutable_strided_data();
  }
  exported->shape = exported->array.shape();
  exported->strides = exported->array.strides();
  managed.tensor = {.data = managed.tensor.data,
                    .device_type = device.is_cpu() ? dlpack::kCpu : dlpack::kCuda,
                    .device_id = device.index,
                    .rank = array.rank(),
                    .type_code = type_code_of(array.dtype()),
                    .bits = static_cast<std::uint8_t>(8 * size_of(array.dtype())),
                    .lanes = 1,
                    .shape = exported->shape.data(),
                    .strides = exported->strides.data(),
                    .byte_offset = 0};
  if constexpr (kIsVersioned<Managed>) {
    managed.major = 1;
    managed.flags = flags;
  }
  managed.deleter = [](Managed* self) { delete static_cast<Export<Managed>*>(self->context); };
  managed.context = exported.release();
  return &managed;
}

template <class Managed>
void let_go_of(Managed* managed) {
  if (managed != nullptr && managed->deleter != nullptr) managed->deleter(managed);
}

template <class Managed>
NDArray import_array(Managed& managed) {
  bool is_read_only = false;
  if constexpr (kIsVersioned<Managed>) {
    require(managed.major == 1, "ndops reads DLPack 1.x, not ", managed.major, ".", managed.minor);
    is_read_only = (managed.flags & dlpack::kReadOnly) != 0;
  }
  const dlpack::Tensor& tensor = managed.tensor;
  const ShapeInfo layout = layout_of(tensor);
  require(tensor.data != nullptr || layout.size() == 0, "the DLPack tensor of ", layout.spec(), " has no data");
  void* const first = layout.size() > 0 ? static_cast<std::byte*>(tensor.data) + tensor.byte_offset : nullptr;
  if (tensor.device_type == dlpack::kCuda) {
    require(reinterpret_cast<std::uintptr_t>(first) % size_of(layout.dtype()) == 0, "the DLPack tensor is misaligned");
    NDArray copy = copy_on_device(first, layout, {DeviceKind::kCuda, tensor.device_id});
    let_go_of(&managed);
    return copy;
  }
  require(tensor.device_type == dlpack::kCpu || tensor.device_type == dlpack::kCudaPinned,
          "ndops can't use memory of DLPack's device type ", tensor.device_type);
  const auto deleter = [owner = &managed] { let_go_of(owner); };
  return is_read_only ? NDArray::wrap_read_only(first, layout, deleter) : NDArray::wrap(first, layout, deleter);
}

template <class Managed>
ndops_status to_dlpack(const ndops_array* array, Managed** tensor) {
  return guarded([&] {
    Managed*& out = given(tensor, "tensor");
    out = export_array<Managed>(array_of(array));
  });
}

}  // namespace

ndops_status ndops_array_to_dlpack(const ndops_array* array, DLManagedTensorVersioned** tensor) {
  return to_dlpack(array, tensor);
}

ndops_status ndops_array_to_dlpack_unversioned(const ndops_array* array, DLManagedTensor** tensor) {
  return to_dlpack(array, tensor);
}

ndops_status ndops_array_from_dlpack(DLManagedTensorVersioned* tensor, ndops_array** result) {
  return make_array(result, [&] { return import_array(given(tensor, "tensor")); });
}

ndops_status ndops_array_from_dlpack_unversioned(DLManagedTensor* tensor, ndops_array** result) {
  return make_array(result, [&] { return import_array(given(tensor, "tensor")); });
}

void ndops_dlpack_release(DLManagedTensorVersioned* tensor) { let_go_of(tensor); }
void ndops_dlpack_unversioned_release(DLManagedTensor* tensor) { let_go_of(tensor); }
