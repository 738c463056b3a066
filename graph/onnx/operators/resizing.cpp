#include <cmath>

#include "graph/onnx/operator.h"
#include "ndops/ops/elementwise.h"
#include "ops/primitives.h"
#include "ops/taps.h"

namespace ndops::onnx {
namespace {

/// What happens to one axis.
struct Stretch {
  int axis = 0;
  int64_t from = 0;
  int64_t to = 0;
  double scale = 1;
  /// For tf_crop_and_resize, where the new axis starts and ends, as fractions of the old one.
  NDArray region = {};
};

/// The attributes. The defaults are what Upsample and the first Resize do, which have only `mode`.
struct Method {
  std::string filter;
  std::string coordinates = "asymmetric";
  /// If empty, down when enlarging and up when shrinking.
  std::string rounding = {};
  double cubic_coefficient = 0;
  double extrapolation_value = 0;
  bool antialias = false;
  bool exclude_outside = false;
};

/// Where the new pixels lie among the old ones, whose centres are the whole numbers.
NDArray positions_of(const Method& method, const Stretch& stretch, DataType dtype) {
  const auto& [axis, from, to, scale, region] = stretch;
  const std::string& mode = method.coordinates;
  NDArray serials = iota(to).as_type(dtype);
  if (region.defined()) {
    const NDArray start = region[0].as_type(dtype);
    const NDArray end = region[1].as_type(dtype);
    if (to == 1) return reshaped((start + end) * (from - 1) / 2, {1});
    // In this form, a region that ends on the edge isn't carried beyond it by rounding.
    return ((start * (to - 1 - serials)) + (end * serials)) * (from - 1) / (to - 1);
  }
  if (mode == "asymmetric") return serials / scale;
  if (mode == "align_corners") return serials * (from - 1) / std::max<int64_t>(to - 1, 1);
  if (mode == "pytorch_half_pixel" && to == 1) return serials;
  NDArray centres = (serials + 0.5) / scale;
  if (mode == "tf_half_pixel_for_nn") return centres;
  if (mode != "half_pixel_symmetric") return centres - 0.5;
  return centres + ((static_cast<double>(from) - (static_cast<double>(to) / scale)) / 2) - 0.5;
}

Taps nearest_taps(const Method& method, const Stretch& stretch) {
  // Ties fall as they do in ONNX Runtime and PyTorch only in float32, while that can tell half pixels apart.
  constexpr int64_t kLargestInFloat32 = int64_t{1} << 22;
  const NDArray at =
      positions_of(method, stretch, std::max(stretch.from, stretch.to) <= kLargestInFloat32 ? kFloat32 : kFloat64);
  const std::string& mode = method.rounding;
  NDArray pixels = mode == "ceil" || (mode.empty() && stretch.scale < 1) ? ceil(at) : floor(at);
  if (mode == "round_prefer_floor") pixels = pixels + (at - pixels > 0.5);
  if (mode == "round_prefer_ceil") pixels = pixels + (at - pixels >= 0.5);
  return {reshaped(clamped_pixels(pixels, stretch.from), {1, stretch.to}), {}};
}

Taps filter_taps(const Method& method, const Stretch& stretch, DataType dtype) {
  const bool is_cubic = method.filter == "cubic";
  const double radius = is_cubic ? 2 : 1;
  const double width = method.antialias ? std::max(1 / stretch.scale, 1.0) : 1;
  const auto count = convert<int64_t>(std::ceil(2 * radius * width));
  const NDArray at = positions_of(method, stretch, kFloat64);
  const NDArray pixels = floor(at - (radius * width)) + reshaped(iota(count) + 1, {count, 1});
  const NDArray distance = abs(pixels - at) / width;
  NDArray counts = distance < radius;
  if (method.exclude_outside) counts = counts && pixels >= 0 && pixels < stretch.from;
  const NDArray weights =
      where(counts, is_cubic ? cubic_filter(distance, 0, -method.cubic_coefficient) : 1 - distance, 0);
  const NDArray total = reduce(weights, ReduceMode::kSum, {0}, true);
  // A tap without weight reads the closest pixel, or a NaN would spread to results that it has no part in.
  return {clamped_pixels(where(weights == 0, rint(at), pixels), stretch.from),
          (weights / where(total == 0, 1, total)).as_type(dtype)};
}

bool changes_nothing(const Stretch& stretch) {
  if (stretch.from != stretch.to) return false;
  if (!stretch.region.defined()) return stretch.scale == 1;
  return !stretch.region.is_traced() && stretch.region.to_vector<double>() == std::vector<double>{0, 1};
}

NDArray stretched(const NDArray& input, const Method& method, std::vector<Stretch> stretches) {
  Dims shape = input.shape();
  for (const Stretch& stretch : stretches) shape[stretch.axis] = stretch.to;
  if (element_count(shape) == 0) return constant_view(0, input.dtype(), shape);
  require(input.size() > 0, "an input of shape ", input.shape(), " has no elements to resize to ", IntSpan(shape));
  std::erase_if(stretches, changes_nothing);
  if (stretches.empty()) return input;

  // Feature maps stay channels-last in memory, as convolutions leave them. Images of a few channels are a model's
  // inputs and results, which aren't.
  constexpr int64_t kFewestFeatures = 16;
  const auto is_spatial = [](const Stretch& stretch) { return stretch.axis >= 2; };
  const bool is_feature_map =
      input.rank() >= 4 && input.extent(1) >= kFewestFeatures && std::ranges::all_of(stretches, is_spatial);
  NDArray y = is_feature_map ? move_axis(input, 1, -1) : input;
  // Shrinking first leaves the least work, and inner axes cost the most.
  const auto turn = [](const Stretch& s) { return s.to < s.from ? s.axis - (2 * kMaxRank) : -s.axis; };
  std::ranges::sort(stretches, {}, turn);

  const bool is_nearest = method.filter == "nearest";
  const DataType dtype = size_of(input.dtype()) < 4 || input.dtype() == kFloat32 ? kFloat32 : kFloat64;
  NDArray is_inside;
  for (const Stretch& stretch : stretches) {
    const int axis = stretch.axis - (is_feature_map ? 1 : 0);
    y = apply_taps(y, axis, is_nearest ? nearest_taps(method, stretch) : filter_taps(method, stretch, dtype));
    if (!stretch.region.defined()) continue;
    const NDArray at =
        reshaped(positions_of(method, stretch, kFloat64), join({{stretch.to}, Dims::filled(y.rank() - axis - 1, 1)}));
    const NDArray fits = at >= 0 && at <= stretch.from - 1;
    is_inside = is_inside.defined() ? is_inside && fits : fits;
  }
  y = (is_nearest || is_floating(input.dtype()) ? y : rint(y)).as_type(input.dtype());
  if (is_inside.defined()) y = where(is_inside, y, NDArray::scalar(method.extrapolation_value, y.dtype()));
  return is_feature_map ? move_axis(y, -1, 1) : y;
}

std::vector<Stretch> by_scales(const NDArray& x, IntSpan axes, const Floats& scales) {
  require(scales.size() == axes.size(), "needs a scale for each of ", axes.size(), " axes, not ", scales.size());
  std::vector<Stretch> stretches;
  for (std::size_t k = 0; k < axes.size(); ++k) {
    require(scales[k] > 0 && std::isfinite(scales[k]), "the scales must be positive and finite, but one is ",
            scales[k]);
    const int64_t from = x.extent(axes[k]);
    // A scale of 0.7 is stored as a little less, which rounding the product to float32 undoes.
    const double exact = static_cast<double>(from) * scales[k];
    const auto to = convert<int64_t>(exact == std::floor(exact) ? exact : static_cast<float>(exact));
    stretches.push_back({static_cast<int>(axes[k]), from, to, scales[k]});
  }
  return stretches;
}

std::vector<Stretch> by_sizes(const NDArray& x, IntSpan axes, IntSpan sizes, const std::string& policy) {
  require(sizes.size() == axes.size() && std::ranges::min(sizes) >= 0, "needs an extent for each of ", axes.size(),
          " axes, not ", sizes);
  std::vector<Stretch> stretches;
  for (std::size_t k = 0; k < axes.size(); ++k) {
    const int64_t from = x.extent(axes[k]);
    const double scale = from > 0 ? static_cast<double>(sizes[k]) / static_cast<double>(from) : 1;
    stretches.push_back({static_cast<int>(axes[k]), from, sizes[k], scale});
  }
  if (policy == "stretch") return stretches;
  const auto [least, most] = std::ranges::minmax(stretches, {}, &Stretch::scale);
  for (Stretch& stretch : stretches) {
    stretch.scale = policy == "not_larger" ? least.scale : most.scale;
    stretch.to = convert<int64_t>(std::round(stretch.scale * static_cast<double>(stretch.from)));
  }
  return stretches;
}

NDArray upsample(const Node& node) {
  const Floats scales = node.opset() < 9 ? node.reals("scales") : node.floats_in(1);
  return stretched(node[0], {node.string("mode", "nearest")},
                   by_scales(node[0], axis_range(0, node[0].rank()), scales));
}

NDArray resize(const Node& node) {
  if (node.opset() < 11) return upsample(node);
  const NDArray& x = node[0];
  Dims axes = node.integers("axes");
  normalize_axes(axes, x.rank());  // for its checks: the order matters here
  for (int64_t& axis : axes) axis = normalize_axis(axis, x.rank());
  if (axes.empty()) axes = axis_range(0, x.rank());

  const auto is_given = [&](std::size_t position) { return node.has_input(position) && node[position].size() > 0; };
  require(is_given(2) != is_given(3), "needs either scales or sizes");
  std::vector<Stretch> stretches =
      is_given(2) ? by_scales(x, axes, node.floats_in(2))
                  : by_sizes(x, axes, node.ints_in(3), node.string("keep_aspect_ratio_policy", "stretch"));
  const Method method{.filter = node.string("mode", "nearest"),
                      .coordinates = node.string("coordinate_transformation_mode", "half_pixel"),
                      .rounding = node.string("nearest_mode", "round_prefer_floor"),
                      .cubic_coefficient = node.real("cubic_coeff_a", -0.75),
                      .extrapolation_value = node.real("extrapolation_value", 0),
                      .antialias = node.flag("antialias"),
                      .exclude_outside = node.flag("exclude_outside")};
  if (method.coordinates == "tf_crop_and_resize") {
    const int64_t count = std::ssize(axes);
    require(is_given(1) && node[1].size() == 2 * count, "tf_crop_and_resize needs a roi of ", 2 * count, " numbers");
    for (int64_t k = 0; k < count; ++k) stretches[k].region = reshaped(node[1], {2, count})(Slice{}, k);
  }
  return stretched(x, method, std::move(stretches));
}

const bool kDeclared = declare({
    {"Resize", 10,
     "antialias:i axes:I cubic_coeff_a:f exclude_outside:i extrapolation_value:f mode:s=nearest|linear|cubic "
     "keep_aspect_ratio_policy:s=stretch|not_larger|not_smaller "
     "nearest_mode:s=round_prefer_floor|round_prefer_ceil|floor|ceil "
     "coordinate_transformation_mode:s=half_pixel|half_pixel_symmetric|pytorch_half_pixel|align_corners|asymmetric|"
     "tf_half_pixel_for_nn|tf_crop_and_resize",
     resize},
    {"Upsample", 7, "mode:s=nearest|linear scales:F", upsample},
});

}  // namespace
}  // namespace ndops::onnx
