#include "cuda/backend.h"
#include "cuda/cudnn_convolution.h"
#include "cuda/cudnn_support.h"
#include "cuda/families.h"
#include "cuda/finisher.h"
#include "cuda/geometry.h"
#include "cuda/status.h"
#include "cuda/tiling.h"
#include "ops/compute_type.h"
#include "ops/dense.h"
#include "ops/strided.h"

namespace ndops::cuda {
namespace {

/// The same elements, with that many of the last axes moved to the front.
ShapeInfo rotated(const ShapeInfo& layout, int count) {
  Dims shape = layout.shape();
  Dims strides = layout.strides();
  for (Dims* const list : {&shape, &strides}) std::rotate(list->begin(), list->end() - count, list->end());
  return {layout.dtype(), shape, strides};
}

/// One of the three arrays in the form that a kernel needs. Unless it is the result, it is copied in.
class Staged {
 public:
  /// cuDNN's fast kernels also want whole vectors, so a view that starts elsewhere is copied too.
  Staged(const ArrayView& original, DataType dtype, bool is_result, Device device)
      : original_(original), view_(original), device_(device) {
    if (cudnn::is_aligned(original.data) && original.dtype() == dtype && original.info->is_contiguous()) return;
    view_ = copy_.emplace(dtype, original.shape(), device).view();
    if (!is_result) copy_view(view_, original, device);
  }

  void* data() const { return view_.data; }
  void copy_back() const {
    if (copy_) copy_view(original_, view_, device_);
  }

 private:
  ArrayView original_;
  ArrayView view_;
  Device device_;
  std::optional<Dense> copy_;
};

/// Stages x, w and y, calls `run` on them, and if that returns true, delivers the one that the mode writes.
template <class Run>
bool run_staged(ConvMode mode, DataType dtype, const ArrayView& x, const ArrayView& w, const ArrayView& y,
                Device device, const Run& run) {
  const Staged staged_x(x, dtype, mode == ConvMode::kInputGradient, device);
  const Staged staged_w(w, dtype, mode == ConvMode::kWeightGradient, device);
  const Staged staged_y(y, dtype, mode == ConvMode::kForward, device);
  if (!run(staged_x.data(), staged_w.data(), staged_y.data())) return false;
  (mode == ConvMode::kForward ? staged_y : (mode == ConvMode::kInputGradient ? staged_x : staged_w)).copy_back();
  return true;
}

bool try_cudnn(const cudnn::Convolution& convolution, const ArrayView& x, const ArrayView& w, const ArrayView& y,
               Device device) {
  if (!cudnn::fits({x.size(), w.size(), y.size()}) || !cudnn::fits(convolution.geometry)) return false;
  const ShapeInfo outputs_first = rotated(*w.info, 1);
  return run_staged(convolution.mode, convolution.dtype, x, {w.data, &outputs_first}, y, device,
                    [&](void* x_data, void* w_data, void* y_data) {
                      return cudnn::convolve(convolution, x_data, w_data, y_data, device);
                    });
}

/// Writes the padding out as zeros around a copy of x, which leaves a convolution without any.
bool try_cudnn_padded(cudnn::Convolution convolution, const ArrayView& x, const ArrayView& w, const ArrayView& y,
                      const Sliding& sliding, Device device) {
  constexpr double kMostGrowth = 4;
  const int rank = x.rank() - 2;
  Dims shape = x.shape();
  double growth = 1;
  for (int axis = 0; axis < rank; ++axis) {
    shape[axis + 1] += sliding.pad_before[axis] + sliding.pad_after[axis];
    growth *= static_cast<double>(shape[axis + 1]) / static_cast<double>(x.shape()[axis + 1]);
    convolution.geometry.input[Geometry::kRank - rank + axis] = shape[axis + 1];
    convolution.geometry.pad[Geometry::kRank - rank + axis] = 0;
  }
  if (growth > kMostGrowth) return false;
  const Dense padded(x.dtype(), shape, device);
  const ShapeInfo middle_layout(x.dtype(), x.shape(), padded.view().strides());
  int64_t offset = 0;
  for (int axis = 0; axis < rank; ++axis) offset += sliding.pad_before[axis] * padded.view().strides()[axis + 1];
  const ArrayView middle{padded.as<std::byte>() + (offset * size_of(x.dtype())), &middle_layout};
  const bool is_result = convolution.mode == ConvMode::kInputGradient;
  if (!is_result) {
    fill(queue_of(device), padded.view().data, x.dtype(), padded.view().size(), 0);
    copy_view(middle, x, device);
  }
  if (!try_cudnn(convolution, padded.view(), w, y, device)) return false;
  if (is_result) copy_view(x, middle, device);
  return true;
}

/// The three arrays of a convolution, of which the mode writes one.
void convolve_arrays(const KernelCall& call, ConvMode mode, const ArrayView& x, const ArrayView& w,
                     const ArrayView& y) {
  const cudnn::Convolution convolution{geometry_of(call, x, w.shape().first(w.rank() - 2), y), mode, y.dtype(),
                                       call.arg("groups").as_int(), y.shape().back()};
  if (pads_evenly(convolution.geometry)
          ? try_cudnn(convolution, x, w, y, call.device)
          : try_cudnn_padded(convolution, x, w, y, Sliding::from(call.args), call.device)) {
    return;
  }
  const DataType dtype = compute_type(y.dtype());
  run_staged(mode, dtype, x, w, y, call.device, [&](void* x_data, void* w_data, void* y_data) {
    convolve(queue_of(call.device), convolution.geometry, mode, convolution.groups, convolution.outputs, dtype, x_data,
             w_data, y_data);
    return true;
  });
}

/// An array that is contiguous and starts on a vector, with zeros after its last axis up to that many channels.
class Widened {
 public:
  Widened(const ArrayView& original, int64_t channels, bool must_copy, Device device) : view_(original) {
    const bool grows = channels != original.shape().back();
    if (!must_copy && !grows && original.info->is_contiguous() && cudnn::is_aligned(original.data)) return;
    Dims shape = original.shape();
    shape.back() = channels;
    view_ = copy_.emplace(original.dtype(), shape, device).view();
    if (grows) fill(queue_of(device), view_.data, view_.dtype(), view_.size(), 0);
    const ShapeInfo front(original.dtype(), original.shape(), view_.strides());
    copy_view({view_.data, &front}, original, device);
  }

  const ArrayView& view() const { return view_; }

 private:
  ArrayView view_;
  std::optional<Dense> copy_;
};

/// A forward convolution's filters as its kernels read them: outputs first, and in whole vectors of channels, which
/// the three of an image aren't.
class Filters {
 public:
  Filters(const ArrayView& w, int64_t groups, bool must_copy, Device device)
      : original_(rotated(*w.info, 1)),
        stored_({w.data, &original_}, channels_for(w, groups), must_copy, device),
        layout_(rotated(*stored_.view().info, w.rank() - 1)) {}

  /// With the axes in the op's order.
  ArrayView view() const { return {stored_.view().data, &layout_}; }

 private:
  static int64_t channels_for(const ArrayView& w, int64_t groups) {
    const int64_t channels = w.shape()[w.rank() - 2];
    return groups == 1 && w.dtype() == kFloat32 ? ceil_div(channels, 4) * 4 : channels;
  }

  ShapeInfo original_;
  Widened stored_;
  ShapeInfo layout_;
};

std::shared_ptr<const void> prepare_filters(const ArrayView& w, const Args& args) {
  if (w.size() == 0 || static_cast<ConvMode>(args[0].as_int()) != ConvMode::kForward) return nullptr;
  cudaPointerAttributes place{};
  check(cudaPointerGetAttributes(&place, w.data));
  const Device device{DeviceKind::kCuda, place.device};
  const CurrentDevice current(device.index);
  return std::make_shared<const Filters>(w, args[1].as_int(), true, device);
}

/// Returns true if it has applied the epilogue too.
bool convolve_forward(const KernelCall& call, const FinishJob& finish) {
  const int64_t groups = call.arg("groups").as_int();
  std::optional<Filters> own;
  const auto* const prepared = static_cast<const Filters*>(call.prepared);
  const ArrayView w =
      (prepared != nullptr ? *prepared : own.emplace(call.inputs[1], groups, false, call.device)).view();
  const Widened x(call.inputs[0], w.shape()[w.rank() - 2] * groups, false, call.device);
  const ArrayView& y = call.outputs[0];
  const Geometry geometry = geometry_of(call, x.view(), w.shape().first(w.rank() - 2), y);
  if (groups == 1 && try_tiles(geometry, x.view().data, w.data, finish, call.device)) return true;
  convolve_arrays(call, ConvMode::kForward, x.view(), w, y);
  return false;
}

void convolution_kernel(const KernelCall& call) {
  const auto mode = static_cast<ConvMode>(call.arg("mode").as_int());
  const ArrayView& a = call.inputs[0];
  const ArrayView& b = call.inputs[1];
  const ArrayView& out = call.outputs[0];
  const Finisher finisher(call);
  if (a.size() == 0 || b.size() == 0) {
    fill(queue_of(call.device), out.data, out.dtype(), out.size(), 0);
  } else if (mode == ConvMode::kInputGradient) {
    convolve_arrays(call, mode, out, b, a);
  } else if (mode == ConvMode::kWeightGradient) {
    convolve_arrays(call, mode, a, out, b);
  } else if (convolve_forward(call, finisher.job())) {
    return;
  }
  finisher.finish_in_place();
}

}  // namespace

void add_convolution_kernels() {
  for (const char* const name : {"convolution", "fused.convolution"}) {
    add_kernel(name, {.run = convolution_kernel,
                      .strided_inputs = true,
                      .takes_halves = true,
                      .prepare = prepare_filters,
                      .prepared_input = 1});
  }
}

}  // namespace ndops::cuda
