// Chooses how to compute a convolution, and keeps a graph's filters in the form that this way reads.

#include "cpu/convolution.h"

#include <variant>

#include "cpu/bands.h"
#include "cpu/packed_matrix.h"
#include "cpu/registration.h"
#include "cpu/threshold.h"
#include "ndops/array/parallel.h"
#include "ops/dense.h"
#include "ops/execution.h"

namespace ndops::cpu {
namespace {

Dense in_c_order(const ArrayView& array) { return {array, array.dtype()}; }

using Prepared = std::variant<Dense, PackedFilters>;

ConvMode mode_of(const Args& args) { return static_cast<ConvMode>(args[0].as_int()); }
int64_t groups_of(const Args& args) { return args[1].as_int(); }

bool is_depthwise(const ArrayView& w, int64_t groups) {
  const int64_t lanes = panel_width() / 2;
  return groups >= std::max<int64_t>(lanes, 2) && groups == w.shape().back() && w.shape()[w.rank() - 2] == 1;
}

blas::Matrix<const float> pointwise_matrix(const ArrayView& w) {
  return {w.as<float>(), w.shape()[w.rank() - 2], w.shape().back(), w.strides()[w.rank() - 2], w.strides().back()};
}

template <class Element>
blas::Matrix<Element> rows_of(const ArrayView& dense) {
  const int64_t columns = dense.shape().back();
  return {dense.as<float>(), dense.size() / columns, columns, columns};
}

/// For filters that aren't packed yet: the product packs them as it goes.
void convolve_pointwise(const Convolution& job, const Finish& finish) {
  Axes pixels = merged_axes(job.x, 0, job.x.rank() - 1);
  if (pixels.size() > 1) {
    const Dense x = in_c_order(job.x);
    convolve_pointwise({x.view(), job.w, job.y, job.groups, job.sliding}, finish);
    return;
  }
  const blas::Matrix<const float> x{job.x.as<float>(), job.positions(), job.channels(), pop_axis(pixels).strides[0],
                                    job.x.strides().back()};
  multiply(x, pointwise_matrix(job.w), rows_of<float>(job.y), finish);
}

bool has_a_group_for_each_channel(const Convolution& job) { return job.groups > 1 && job.groups == job.channels(); }

/// The ways that take every mode and type.
void convolve_dense(ConvMode mode, const Convolution& strided) {
  const Dense x = in_c_order(strided.x);
  const Dense w = in_c_order(strided.w);
  const Convolution job{x.view(), w.view(), strided.y, strided.groups, strided.sliding};
  (has_a_group_for_each_channel(job) ? convolve_across_groups : convolve_by_patches)(mode, job);
}

void convolve_packed(const Convolution& job, const PackedFilters& filters, const Finish& finish,
                     bool may_use_winograd) {
  if (!Bands::suit(job)) {
    // A graph that has packed the filters may no longer hold them.
    const ShapeInfo layout(kFloat32, job.w.shape());
    const Scratch memory(layout.byte_size());
    const ArrayView w{memory.as<void>(), &layout};
    filters.unpack(w, job.groups);
    convolve_dense(ConvMode::kForward, {job.x, w, job.y, job.groups, job.sliding});
    finish_all(job.y, finish);
    return;
  }
  if (may_use_winograd && suits_winograd(job)) {
    const Dense x = in_c_order(job.x);
    // Its transforms spread a NaN or an infinity over a whole tile, so such a call is done again.
    if (convolve_by_winograd({x.view(), job.w, job.y, job.groups, job.sliding}, filters, finish)) return;
  }
  convolve_directly(job, filters, finish);
}

void forward_float32(const Convolution& job, const PackedFilters* packed, const Finish& finish, bool may_use_winograd) {
  if (packed != nullptr) {
    convolve_packed(job, *packed, finish, may_use_winograd);
  } else if (job.is_pointwise()) {
    convolve_pointwise(job, finish);
  } else if (is_depthwise(job.w, job.groups)) {
    const Dense x = in_c_order(job.x);
    const Dense w = in_c_order(job.w);
    convolve_depthwise({x.view(), w.view(), job.y, job.groups, job.sliding}, finish);
  } else {
    convolve_packed(job, PackedFilters(job.w, job.groups), finish, may_use_winograd);
  }
}

/// Along one axis, the pixels `stride` apart from `first_pixel` on. They all meet the same taps, so their gradients are
/// a convolution of y at stride 1 with those taps, reversed. A strided axis must not be dilated.
struct Phase {
  Phase(const Convolution& job, std::size_t axis, int64_t first_pixel) {
    const int64_t stride = job.sliding.strides[axis];
    const int64_t padded = first_pixel + job.sliding.pad_before[axis];
    pixels = ceil_div(job.input()[axis] - first_pixel, stride);
    taps = ceil_div(job.window()[axis] - (padded % stride), stride);
    last_tap = (padded % stride) + ((taps - 1) * stride);
    pad_before = ((taps - 1) * job.sliding.dilations[axis]) - (padded / stride);
    pad_after = pixels + (padded / stride) - job.output()[axis];
  }

  int64_t pixels;
  int64_t taps;
  int64_t last_tap;
  int64_t pad_before;
  int64_t pad_after;
};

bool has_phases(const Convolution& job, std::size_t axis) {
  const int64_t stride = job.sliding.strides[axis];
  if (stride > std::min(job.window()[axis], job.input()[axis])) return false;
  if (stride > 1 && job.sliding.dilations[axis] > 1) return false;
  for (int64_t first_pixel = 0; first_pixel < stride; ++first_pixel) {
    const Phase phase(job, axis, first_pixel);
    if (phase.pad_before < 0 || phase.pad_after < 0) return false;
  }
  return true;
}

/// Each phase has filters of its own to reverse, and is copied into place.
bool pays_for_phases(const Convolution& job, int64_t phases) {
  const int64_t taps = element_count(job.window());
  if (has_a_group_for_each_channel(job)) return is_depthwise(job.w, job.groups) && taps >= 4 * phases;
  // Adding windows to their pixels costs little if they don't overlap, or beside a deep product.
  return (job.groups > 1 || taps > phases) && job.positions() >= 4 * job.outputs() / job.groups;
}

/// Whether a float32 input gradient is best found as convolutions of y with the filters reversed.
bool suits_reversal(const Convolution& job) {
  constexpr int64_t kLeastPositions = 256;     // to pay for reversing the filters
  if (job.w.rank() == kMaxRank) return false;  // Reversing gives the groups an axis.
  for (std::size_t axis = 0; axis < job.window().size(); ++axis) {
    if (!has_phases(job, axis)) return false;
  }
  // It multiplies the padding too, and its vectors run along the channels.
  const int64_t phases = element_count(job.sliding.strides);
  const bool wastes_little =
      job.channels() >= panel_width() && job.x.size() / job.channels() / phases <= job.positions() * 9 / 8;
  if (job.positions() < kLeastPositions || (job.groups == 1 && !wastes_little)) return false;
  if (phases > 1 && !pays_for_phases(job, phases)) return false;
  // Padding would turn an infinite weight into NaN at pixels that it never touched.
  const auto* const w = job.w.as<const float>();
  int infinities = 0;
  for (int64_t k = 0, size = job.w.size(); k < size; ++k) {
    infinities |= static_cast<int>(!(std::abs(w[k]) <= std::numeric_limits<float>::max()));
  }
  return infinities == 0;
}

/// `number` counts through the combinations of the axes' phases.
void find_phase_gradient(const Convolution& job, int64_t number) {
  Sliding sliding = job.sliding;
  Dims shape = job.x.shape();
  Dims strides = job.x.strides();
  Dims window = job.window();
  Dims tap_strides = window;
  auto* x = job.x.as<float>();
  auto* w = job.w.as<float>();
  for (std::size_t axis = 0; axis < window.size(); ++axis) {
    const int64_t stride = std::exchange(sliding.strides[axis], 1);
    const int64_t first_pixel = std::exchange(number, number / stride) % stride;
    const Phase phase(job, axis, first_pixel);
    sliding.pad_before[axis] = phase.pad_before;
    sliding.pad_after[axis] = phase.pad_after;
    shape[axis + 1] = phase.pixels;
    x += first_pixel * strides[axis + 1];
    strides[axis + 1] *= stride;
    window[axis] = phase.taps;
    w += phase.last_tap * job.w.strides()[axis];
    tap_strides[axis] = -stride * job.w.strides()[axis];
  }
  const int64_t group_outputs = job.outputs() / job.groups;
  const ShapeInfo reversing(kFloat32, join({window, {group_outputs, job.groups, job.channels() / job.groups}}),
                            join({tap_strides, {1, group_outputs, job.outputs()}}));
  const Dense reversed = in_c_order({w, &reversing});
  const ShapeInfo filters(kFloat32, join({window, {group_outputs, job.channels()}}));
  const auto convolve_into = [&](const ArrayView& result) {
    forward_float32({job.y, {reversed.view().data, &filters}, result, job.groups, sliding}, nullptr, {}, false);
  };
  const ShapeInfo spread(kFloat32, shape, strides);
  if (spread.is_contiguous()) return convolve_into({x, &spread});
  const ShapeInfo packed(kFloat32, shape);
  const Scratch memory(packed.byte_size());
  convolve_into({memory.as<void>(), &packed});
  copy_view({x, &spread}, {memory.as<void>(), &packed}, {});
}

void input_gradient_float32(const Convolution& job) {
  if (job.is_pointwise()) {
    multiply(rows_of<const float>(job.y), pointwise_matrix(job.w).transposed(), rows_of<float>(job.x));
  } else if (suits_reversal(job)) {
    for (int64_t phase = 0; phase < element_count(job.sliding.strides); ++phase) find_phase_gradient(job, phase);
  } else if (has_a_group_for_each_channel(job)) {
    convolve_across_groups(ConvMode::kInputGradient, job);
  } else {
    find_input_gradient(job);
  }
}

void convolve(const KernelCall& call, const Finish& finish) {
  const ConvMode mode = mode_of(call.args);
  const int64_t groups = groups_of(call.args);
  const Sliding sliding = Sliding::from(call.args);
  const auto* const prepared = static_cast<const Prepared*>(call.prepared);
  const Dense* const copied = std::get_if<Dense>(prepared);
  const ArrayView& a = call.inputs[0];
  const ArrayView b = copied != nullptr ? copied->view() : call.inputs[1];
  const ArrayView& out = call.outputs[0];
  const bool is_float32 = out.dtype() == kFloat32;
  if (a.size() == 0 || b.size() == 0) {
    std::fill_n(out.as<std::byte>(), out.info->byte_size(), std::byte{0});
    finish_all(out, finish);
  } else if (mode == ConvMode::kForward && is_float32) {
    forward_float32({a, b, out, groups, sliding}, std::get_if<PackedFilters>(prepared), finish,
                    allows_winograd(call.args));
  } else if (mode == ConvMode::kForward) {
    convolve_dense(mode, {a, b, out, groups, sliding});
  } else if (mode == ConvMode::kInputGradient && is_float32) {
    input_gradient_float32({out, in_c_order(b).view(), in_c_order(a).view(), groups, sliding});
  } else if (mode == ConvMode::kInputGradient) {
    convolve_dense(mode, {out, b, in_c_order(a).view(), groups, sliding});
  } else {
    const Dense y = in_c_order(b);
    const Convolution job{a, out, y.view(), groups, sliding};
    if (is_float32 && !is_depthwise(out, groups) && Bands::suit(job)) {
      find_weight_gradient_directly(job);
    } else {
      convolve_dense(mode, job);
    }
  }
}

void convolution(const KernelCall& call) { convolve(call, {}); }

void fused_convolution(const KernelCall& call) {
  const auto floats_of = [&](int k, std::optional<Dense>& dense) -> const float* {
    const bool is_given = k < std::ssize(call.inputs) && call.inputs[k].defined();
    return is_given ? dense.emplace(call.inputs[k], kFloat32).as<float>() : nullptr;
  };
  std::optional<Dense> bias;
  std::optional<Dense> residual;
  convolve(call, {Epilogue::from(call.args), floats_of(Epilogue::kBias, bias), floats_of(Epilogue::kResidual, residual),
                  call.outputs[0].shape().back()});
}

std::shared_ptr<const void> prepare_filters(const ArrayView& w, const Args& args) {
  if (mode_of(args) == ConvMode::kWeightGradient || is_half(w.dtype()) || w.size() == 0) return nullptr;
  const int64_t groups = groups_of(args);
  if (mode_of(args) != ConvMode::kForward || w.dtype() != kFloat32 || is_depthwise(w, groups)) {
    return w.info->is_contiguous() ? nullptr
                                   : std::make_shared<const Prepared>(std::in_place_type<Dense>, w, w.dtype());
  }
  return std::make_shared<const Prepared>(std::in_place_type<PackedFilters>, w, groups);
}

NDOPS_CPU_KERNEL(convolution, {.run = convolution,
                               .strided_inputs = true,
                               .prepare = prepare_filters,
                               .prepared_input = 1,
                               .prepared_replaces_input = true});

[[maybe_unused]] const bool fused_convolution_is_registered =
    register_kernel("fused.convolution", DeviceKind::kCpu,
                    {.run = fused_convolution,
                     .strided_inputs = true,
                     .accepts = [](ArraySpan inputs, const Args& /*args*/) { return inputs[0].dtype() == kFloat32; },
                     .prepare = prepare_filters,
                     .prepared_input = 1,
                     .prepared_replaces_input = true});

}  // namespace

bool Convolution::is_pointwise() const {
  const auto all_are = [](IntSpan values, int64_t value) {
    return std::ranges::count(values, value) == std::ssize(values);
  };
  return groups == 1 && all_are(window(), 1) && all_are(sliding.strides, 1) && all_are(sliding.pad_before, 0) &&
         all_are(sliding.pad_after, 0);
}

void finish_all(const ArrayView& y, const Finish& finish) {
  if (finish.is_empty()) return;
  const blas::Matrix<float> all = rows_of<float>(y);
  parallel_for(all.rows, grain_for(all.columns), [&](int64_t begin, int64_t end) {
    finish_block({all.data + (begin * all.columns), end - begin, all.columns, all.columns}, finish.at(begin, 0));
  });
}

}  // namespace ndops::cpu
