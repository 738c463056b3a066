// Non-maximum suppression. Each choice depends on all those before it, so these ops run on the host.

#include <algorithm>
#include <cmath>
#include <limits>

#include "ops/built_in_ops.h"

namespace ndops {
namespace {

/// A threshold of 0.3 must equal the float32 element 0.3.
double as_element_of(const NDArray& array, double threshold) {
  return array.dtype() == kFloat32 ? convert<float>(threshold) : threshold;
}

/// The boxes whose scores pass the threshold, best first. NaN never passes.
std::vector<std::int32_t> candidates(const NDArray& scores, int64_t count, std::optional<double> threshold,
                                     bool equal_passes) {
  require(scores.rank() == 1 && scores.size() == count, "the ", count,
          " boxes need one score each, but scores has shape ", scores.shape());
  require(count <= std::numeric_limits<std::int32_t>::max(), "int32 can't number ", count, " boxes");
  const std::vector<double> values = scores.to_vector<double>();
  const double least = as_element_of(scores, threshold.value_or(-std::numeric_limits<double>::infinity()));
  require(!std::isnan(least), "score_threshold is NaN");
  std::vector<std::int32_t> order;
  for (std::int32_t k = 0; k < count; ++k) {
    if (values[k] > least || (values[k] == least && (equal_passes || !threshold))) order.push_back(k);
  }
  std::ranges::stable_sort(order, [&](std::int32_t a, std::int32_t b) { return values[a] > values[b]; });
  return order;
}

template <class Overlap>
NDArray survivors(const std::vector<std::int32_t>& order, int64_t most, double threshold, const Overlap& overlap) {
  std::vector<std::int32_t> kept;
  for (const std::int32_t box : order) {
    if (std::ssize(kept) == most) break;
    const auto hides_it = [&](std::int32_t better) { return overlap(box, better) > threshold; };
    if (std::ranges::none_of(kept, hides_it)) kept.push_back(box);
  }
  return NDArray::vector(kept);
}

struct Box {
  double top;
  double left;
  double bottom;
  double right;

  double area() const { return std::max(bottom - top, 0.0) * std::max(right - left, 0.0); }
};

std::vector<Box> read_boxes(const NDArray& array) {
  const std::vector<double> sides = array.to_vector<double>();
  std::vector<Box> boxes;
  for (std::size_t k = 0; k < sides.size(); k += 4) {
    const auto [top, bottom] = std::minmax(sides[k], sides[k + 2]);
    const auto [left, right] = std::minmax(sides[k + 1], sides[k + 3]);
    boxes.push_back({top, left, bottom, right});
  }
  return boxes;
}

double intersection_over_union(const Box& a, const Box& b) {
  const double shared =
      Box{std::max(a.top, b.top), std::max(a.left, b.left), std::min(a.bottom, b.bottom), std::min(a.right, b.right)}
          .area();
  return shared > 0 ? shared / (a.area() + b.area() - shared) : 0;
}

void suppression_args(OpBuilder& op) {
  op.input("scores", kNumeric).int_arg("max_output_size").within(0).or_input();
  op.float_arg("overlap_threshold", 0.5).or_input().float_arg("score_threshold").optional().or_input();
  op.reads_values().on_host().not_differentiable();
}

template <bool kEqualPasses>
void suppresses_boxes(OpBuilder& op) {
  op.input("boxes", kNumeric).with(suppression_args);
  op.composite([](const NDArray& boxes, const NDArray& scores, int64_t most, double overlap_threshold,
                  std::optional<double> score_threshold) {
    require((boxes.rank() == 2 && boxes.extent(1) == 4) || boxes.shape() == IntSpan{0},
            "boxes must be [count, 4], not ", boxes.shape());
    require(overlap_threshold >= 0 && overlap_threshold <= 1, "overlap_threshold must be from 0 to 1, not ",
            overlap_threshold);
    const std::vector<std::int32_t> order = candidates(scores, boxes.extent(0), score_threshold, kEqualPasses);
    const std::vector<Box> all = read_boxes(boxes);
    return survivors(order, most, overlap_threshold,
                     [&](std::int32_t a, std::int32_t b) { return intersection_over_union(all[a], all[b]); });
  });
  op.sample("[5,4] [5] t=0.1 i=3").sample("[3,4] [3] int32[]=2 float64[]=0.25 float64[]=-1");
}

NDOPS_OP(non_max_suppression)
    .doc(
        "The int32 positions of up to max_output_size boxes, best score first and earlier first among equals. A box is "
        "two opposite corners (y, x, y, x). It is left out if its score is below score_threshold, or if its "
        "intersection over union with a box already chosen exceeds overlap_threshold.")
    .with(suppresses_boxes<true>);

NDOPS_OP(non_max_suppression_v3)
    .doc("non_max_suppression, but a score must exceed score_threshold, as in TensorFlow.")
    .with(suppresses_boxes<false>);

NDOPS_OP(non_max_suppression_overlaps)
    .doc("non_max_suppression_v3 with overlaps[box, chosen box] in place of the intersection over union.")
    .input("overlaps", kNumeric)
    .with(suppression_args)
    .composite([](const NDArray& overlaps, const NDArray& scores, int64_t most, double overlap_threshold,
                  std::optional<double> score_threshold) {
      require(overlaps.rank() == 2 && overlaps.extent(0) == overlaps.extent(1),
              "overlaps must be a square matrix, not ", overlaps.shape());
      require(!std::isnan(overlap_threshold), "overlap_threshold is NaN");
      const int64_t count = overlaps.extent(0);
      const std::vector<std::int32_t> order = candidates(scores, count, score_threshold, false);
      const std::vector<double> values = overlaps.to_vector<double>();
      return survivors(order, most, as_element_of(overlaps, overlap_threshold),
                       [&](std::int32_t a, std::int32_t b) { return values[(a * count) + b]; });
    })
    .sample("[4,4]:0..1 [4] t=0.6,-1 i=3");

}  // namespace
}  // namespace ndops
