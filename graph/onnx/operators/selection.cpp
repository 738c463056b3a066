// Operators that pick elements by their values, and so read them to know the shapes of their results.

#include "ops/selection.h"

#include <cmath>
#include <numeric>

#include "graph/onnx/operator.h"
#include "graph/run_checks.h"
#include "ndops/ops/elementwise.h"
#include "ndops/ops/registry.h"
#include "ndops/ops/shapes.h"
#include "ndops/ops/sorting.h"

namespace ndops::onnx {
namespace {

NDArray compressed(const Node& node) {
  require(node[1].rank() == 1, "the condition must be a vector, not of shape ", node[1].shape());
  return take(node.has("axis") ? node[0] : flattened(node[0]), true_positions(node[1]), node.integer("axis", 0));
}

/// The order of a stable sort of a matrix's rows by their first elements that differ. NaN is the greatest.
template <class T>
NDArray order_of_rows_as(const NDArray& rows) {
  const std::vector<T> elements = rows.to_vector<T>();
  const int64_t width = rows.extent(1);
  const auto row = [&](int64_t k) { return std::span(elements).subspan(k * width, width); };
  const auto is_less = [](T a, T b) { return a < b || (std::isnan(b) && !std::isnan(a)); };
  std::vector<int64_t> order(rows.extent(0));
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(
      order, [&](int64_t a, int64_t b) { return std::ranges::lexicographical_compare(row(a), row(b), is_less); });
  return NDArray::vector(order);
}

NDArray order_of_rows(const NDArray& rows) {
  if (rows.size() == 0) return iota(rows.extent(0));
  if (rows.extent(1) == 1) return argsort(flattened(rows));
  if (is_floating(rows.dtype())) return order_of_rows_as<double>(rows);
  return is_unsigned(rows.dtype()) ? order_of_rows_as<std::uint64_t>(rows) : order_of_rows_as<int64_t>(rows);
}

/// For each row, whether it differs from the one before. As in NumPy, all NaNs are one value.
NDArray opens_a_run(const NDArray& rows) {
  const NDArray earlier = rows(Slice{0, -1});
  const NDArray later = rows(Slice{1});
  NDArray differs = earlier != later;
  if (is_floating(rows.dtype())) differs = differs && (equals(earlier, earlier) || equals(later, later));
  const NDArray first = constant_view(true, kBool, {std::min<int64_t>(rows.extent(0), 1)});
  return concat({first, reduce(differs, ReduceMode::kMax, {1}, false)});
}

/// The array whose element order[k] is values[k].
NDArray placed(const NDArray& values, const NDArray& order) {
  return put(zeros_view(values), order, values, PutMode::kReplace, 0);
}

Arrays distinct(const Node& node) {
  const NDArray x = node.has("axis") ? node[0] : flattened(node[0]);
  const int64_t axis = node.integer("axis", 0);
  const NDArray rows = flatten_2d(move_axis(x, axis, 0));
  const NDArray order = order_of_rows(rows);
  const NDArray is_start = opens_a_run(take(rows, order, 0));
  const NDArray starts = true_positions(is_start);
  NDArray firsts = take(order, starts, 0);
  NDArray labels = placed(cumsum(is_start, 0) - 1, order);
  NDArray counts = concat({starts, NDArray::scalar(order.size())})(Slice{1}) - starts;
  if (!node.flag("sorted", true)) {
    const NDArray by_appearance = argsort(firsts);
    firsts = take(firsts, by_appearance, 0);
    labels = take(placed(iota(firsts.size()), by_appearance), labels, 0);
    counts = take(counts, by_appearance, 0);
  }
  return {take(x, firsts, axis), firsts, labels, counts};
}

NDArray corners_of(const NDArray& centred_boxes) {
  const NDArray centres = narrow(centred_boxes, 2, 0, 2);
  const NDArray reach = narrow(centred_boxes, 2, 2, 2) / 2;
  return concat({centres - reach, centres + reach}, 2);
}

NDArray surviving_boxes(const Node& node) {
  const NDArray& scores = node[1];
  require(scores.rank() == 3 && node[0].shape() == IntSpan{scores.extent(0), scores.extent(2), 4},
          "needs boxes [batch, count, 4] and scores [batch, classes, count], but got ", node[0].shape(), " and ",
          scores.shape());
  const auto is_given = [&](std::size_t input) { return node.has_input(input) && node[input].size() > 0; };
  const int64_t most = is_given(2) ? node[2].item<int64_t>() : 0;
  if (most <= 0 || scores.size() == 0) return constant_view(0, kInt64, {0, 3});
  const double overlap = is_given(3) ? node[3].item<double>() : 0;
  const NDArray boxes = node.flag("center_point_box") ? corners_of(node[0]) : node[0];
  const NDArray passes = is_given(4) ? scores > operand_as(node[4], scores.dtype()) : equals(scores, scores);
  // Few scores pass in a detector's output, so each class is given only its own candidates.
  const std::vector<int64_t> candidates = true_positions(passes).to_vector<int64_t>();
  const int64_t count = scores.extent(2);
  std::vector<int64_t> selected;
  for (auto next = candidates.begin(); next != candidates.end();) {
    throw_if_cancelled();
    const int64_t row = *next / count;
    const int64_t image = row / scores.extent(1);
    const int64_t label = row % scores.extent(1);
    std::vector<int64_t> own;
    for (; next != candidates.end() && *next < (row + 1) * count; ++next) own.push_back(*next - (row * count));
    const NDArray positions = NDArray::vector(own);
    const Arrays kept =
        call_op("non_max_suppression", {take(boxes[image], positions, 0), take(scores(image, label), positions, 0)},
                {{"max_output_size", most}, {"overlap_threshold", overlap}});
    for (const int64_t k : kept[0].to_vector<int64_t>()) selected.insert(selected.end(), {image, label, own[k]});
  }
  return NDArray::of({std::ssize(selected) / 3, 3}, selected);
}

const bool kDeclared = declare({
    {"NonZero", 9, "", [](const Node& node) { return call_op("Where", {node[0]})[0].transpose(); }},
    {"Compress", 9, "axis:i", &compressed},
    {"Unique", 11, "axis:i sorted:i", &distinct},
    {"NonMaxSuppression", 10, "center_point_box:i", &surviving_boxes},
});

}  // namespace
}  // namespace ndops::onnx
