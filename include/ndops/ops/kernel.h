#pragma once

#include <functional>
#include <memory>

#include "ndops/ops/declarable_op.h"

namespace NDOPS_API ndops {

/// An array as a kernel sees it: memory on the kernel's device, and a layout.
struct ArrayView {
  void* data = nullptr;             ///< The first element.
  const ShapeInfo* info = nullptr;  ///< Null for an optional input that is left out.

  bool defined() const { return info != nullptr; }
  DataType dtype() const { return info->dtype(); }
  int rank() const { return info->rank(); }
  IntSpan shape() const { return info->shape(); }
  IntSpan strides() const { return info->strides(); }
  int64_t size() const { return info->size(); }
  template <class T>
  T* as() const {
    return static_cast<T*>(data);
  }
};

/// One checked call. Its outputs have the shapes that the op's rule gave, and not all of them are empty.
struct KernelCall {
  const DeclarableOp& op;
  const Args& args;
  std::span<const ArrayView> inputs;
  std::span<const ArrayView> outputs;
  Device device;
  /// What the kernel's `prepare` made of a constant input, or null.
  const void* prepared = nullptr;

  const ArgValue& arg(std::string_view name) const;
  /// The queue that an accelerator's kernel must put its work on: for CUDA a cudaStream_t, whose device is current.
  void* stream() const { return backend_of(device).native_queue(device.index); }
};

/// An op's code for one kind of device. By default a kernel sees C-contiguous arrays that don't overlap, and
/// float32 in place of the half types; the library copies where needed. The flags take that work over.
/// A kernel that rejects its data (an index out of range, say) must throw before it writes.
struct Kernel {
  std::function<void(const KernelCall&)> run;
  bool strided_inputs = false;
  bool strided_outputs = false;
  bool takes_halves = false;
  /// How many of the leading inputs may be the very elements of the output.
  int in_place_inputs = 0;
  /// Whether to run when all outputs are empty, for a kernel that checks its data.
  bool runs_on_empty = false;

  /// For a fused kernel, the faster form of a composite: whether it takes a call. The inputs have no elements.
  std::function<bool(ArraySpan inputs, const Args& args)> accepts = {};

  /// Turns the input `prepared_input` into a faster form, or returns null to decline. A graph calls it when that
  /// input is a weight, and keeps the result for all input shapes until the weight changes. So only that input has
  /// data, and the result may depend on nothing but it and the arguments.
  std::function<std::shared_ptr<const void>(const ArrayView& input, const Args& args)> prepare = {};
  int prepared_input = -1;
  /// Whether that form holds all that `run` needs of the input's elements. A call that has the form may then get the
  /// input's layout with null data, and a graph needn't keep the weight beside it.
  bool prepared_replaces_input = false;

  /// Whether a graph may record what `run` queues on an accelerator, and replay that in place of calling it. It must
  /// then queue the same work for the same call, never wait, and use no memory but its arrays and Scratch.
  bool replayable = false;
};

/// Gives an op its kernel for a kind of device, replacing any it had. The op may be declared before or after.
/// Returns true, so that it can initialise a static.
bool register_kernel(std::string_view op_name, DeviceKind kind, Kernel kernel);

/// Temporary memory on a device, from its caching allocator.
class Scratch {
 public:
  explicit Scratch(std::size_t bytes, Device device = {})
      : allocator_(&allocator_of(device)), bytes_(bytes), data_(allocator_->allocate(bytes)) {}
  Scratch(Scratch&& other) noexcept
      : allocator_(other.allocator_), bytes_(other.bytes_), data_(std::exchange(other.data_, nullptr)) {}
  Scratch& operator=(Scratch&&) = delete;
  ~Scratch() {
    if (data_ != nullptr) allocator_->release(data_, bytes_);
  }

  /// Room for `count` elements of type T.
  template <class T>
  static Scratch of(int64_t count, Device device = {}) {
    return Scratch(static_cast<std::size_t>(checked_multiply(count, sizeof(T))), device);
  }
  template <class T>
  T* as() const {
    return static_cast<T*>(data_);
  }

 private:
  CachingAllocator* allocator_;
  std::size_t bytes_;
  void* data_;
};

}  // namespace ndops
