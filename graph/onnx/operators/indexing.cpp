// Operators that read and write at indices.

#include "graph/onnx/operator.h"
#include "ndops/ops/elementwise.h"
#include "ndops/ops/rearrange.h"
#include "ndops/ops/registry.h"
#include "ndops/ops/shapes.h"
#include "ndops/ops/sorting.h"
#include "ops/rearranging.h"
#include "ops/selection.h"

namespace ndops::onnx {
namespace {

NDArray gathered(const Node& node) {
  const NDArray& x = node[0];
  const NDArray& indices = node[1];
  const int axis = normalize_axis(node.integer("axis", 0), x.rank());
  if (indices.is_traced() || indices.size() != 1) return take(x, indices, axis);
  const int64_t index = node.ints_in(1)[0];
  const int64_t extent = x.extent(axis);
  require(index >= -extent && index < extent, "index ", index, " is out of range for axis ", axis, " of shape ",
          x.shape());
  return reshaped(narrow(x, axis, index < 0 ? index + extent : index, 1),
                  join({x.shape().first(axis), indices.shape(), x.shape().subspan(axis + 1)}));
}

/// The corner of x that indices of single elements reach: along the other axes they may be shorter than x.
NDArray reached_part(const NDArray& x, const NDArray& indices, int axis) {
  require(indices.rank() == x.rank(), "the data ", x.shape(), " and the indices ", indices.shape(), " differ in rank");
  Dims size = indices.shape();
  size[axis] = x.extent(axis);
  require(std::ranges::equal(size, x.shape(), std::less_equal()), "the indices ", indices.shape(),
          " may exceed the data ", x.shape(), " only along axis ", axis);
  return x.shape() == size ? x : subarray(x, Dims::filled(x.rank()), size, Dims::filled(x.rank(), 1));
}

NDArray gathered_elements(const Node& node) {
  const int axis = normalize_axis(node.integer("axis", 0), node[0].rank());
  return take_along_axis(reached_part(node[0], node[1], axis), node[1], axis);
}

NDArray gathered_slices(const Node& node) {
  const NDArray& x = node[0];
  const NDArray& indices = node[1];
  const int64_t batch_rank = node.integer("batch_dims", 0);
  if (batch_rank == 0) return call_op("gather_nd", {x, indices})[0];
  const bool shares_batch = batch_rank > 0 && batch_rank < std::min(x.rank(), indices.rank()) &&
                            IntSpan(x.shape().first(batch_rank)) == indices.shape().first(batch_rank);
  require(shares_batch, "the data ", x.shape(), " and the indices ", indices.shape(), " don't share ", batch_rank,
          " batch axes");
  require(indices.extent(-1) <= x.rank() - batch_rank, "the last axis of the indices ", indices.shape(),
          " must hold coordinates in shape ", IntSpan(x.shape().subspan(batch_rank)));
  const IntSpan places = indices.shape().first(indices.rank() - 1);
  if (indices.extent(-1) == 1) return take(x, reshaped(indices, places), batch_rank, batch_rank);
  // An index's place in the batch becomes its first coordinates.
  Arrays coordinates;
  for (int axis = 0; axis < batch_rank; ++axis) {
    Dims along_axis = Dims::filled(indices.rank(), 1);
    along_axis[axis] = x.extent(axis);
    coordinates.push_back(broadcast(reshaped(iota(x.extent(axis)), along_axis), join({places, {1}})));
  }
  coordinates.push_back(indices);
  return call_op("gather_nd", {x, concat(coordinates, -1)})[0];
}

PutMode reduction_of(const Node& node) {
  const std::string name = node.string("reduction", "none");
  if (name == "add") return PutMode::kAdd;
  if (name == "mul") return PutMode::kMultiply;
  if (name == "max") return PutMode::kMax;
  if (name == "min") return PutMode::kMin;
  require(name == "none", "there is no reduction '", name, "'");
  return PutMode::kReplace;
}

NDArray scattered_elements(const Node& node, PutMode mode) {
  const NDArray& x = node[0];
  const int axis = normalize_axis(node.integer("axis", 0), x.rank());
  const NDArray part = reached_part(x, node[1], axis);
  require(node[1].shape() == node[2].shape(), "the indices ", node[1].shape(), " and the updates ", node[2].shape(),
          " differ in shape");
  if (node[1].size() == 0) return x;
  const auto rows = [&](const NDArray& array) { return move_axis(array, axis, -1); };
  NDArray updated = move_axis(put(rows(part), rows(node[1]), rows(node[2]), mode, -1, x.rank() - 1), -1, axis);
  if (part.shape() == x.shape()) return updated;
  return overwrite_subarray(x, updated, Dims::filled(x.rank()), Dims::filled(x.rank(), 1));
}

NDArray scattered_slices(const Node& node) {
  const NDArray& x = node[0];
  const NDArray& indices = node[1];
  const PutMode mode = reduction_of(node);
  if (mode == PutMode::kReplace) return call_op("scatter_nd_update", {x, indices, node[2]})[0];
  if (mode == PutMode::kAdd) return call_op("scatter_nd_add", {x, indices, node[2]})[0];
  require(indices.rank() > 0 && indices.extent(-1) <= x.rank(), "the last axis of the indices ", indices.shape(),
          " must hold coordinates in shape ", x.shape());
  // Gathering from the slices' own numbers checks the coordinates and turns them into one index.
  const IntSpan spanned = x.shape().first(indices.extent(-1));
  const int64_t count = element_count(spanned);
  const NDArray rows = call_op("gather_nd", {reshaped(iota(count), spanned), indices})[0];
  const NDArray slices = reshaped(x, join({{count}, x.shape().subspan(spanned.size())}));
  return reshaped(put(slices, rows, node[2], mode, 0), x.shape());
}

NDArray updated_cache(const Node& node) {
  const NDArray& cache = node[0];
  const NDArray& update = node[1];
  const int axis = normalize_axis(node.integer("axis", -2), cache.rank());
  require(axis > 0, "the sequence axis can't be the batch axis, 0");
  const int64_t batch = cache.extent(0);
  const int64_t room = cache.extent(axis);
  Dims longest = update.shape();
  if (update.rank() == cache.rank()) longest[axis] = std::max(longest[axis], room);
  require(cache.shape() == longest, "the update ", update.shape(), " must have the cache's shape ", cache.shape(),
          ", but may be shorter along axis ", axis);
  if (!node.has_input(2)) {
    return overwrite_subarray(cache, update, Dims::filled(cache.rank()), Dims::filled(cache.rank(), 1));
  }
  require(node[2].shape() == IntSpan{batch}, "needs a write index for each of the ", batch,
          " sequences, but got shape ", node[2].shape());
  const NDArray starts = reshaped(as_int64_indices(node[2]), {batch, 1});
  const NDArray steps = iota(update.extent(axis));
  if (node.string("mode", "linear") == "circular") {
    return put(cache, ((starts % room) + steps) % room, update, PutMode::kReplace, axis, 1);
  }
  const int64_t last = room - steps.size();
  const NDArray valid =
      checked_elements(starts, starts >= 0 && starts <= last, text("write indices must be from 0 to ", last));
  return put(cache, valid + steps, update, PutMode::kReplace, axis, 1);
}

NDArray reversed_sequences(const Node& node) {
  return reverse_sequence(node[0], node[1], node.integer("time_axis", 0), node.integer("batch_axis", 1));
}

const bool kDeclared = declare({
    {"Gather", 1, "axis:i", &gathered},
    {"GatherElements", 11, "axis:i", &gathered_elements},
    {"GatherND", 11, "batch_dims:i", &gathered_slices},
    {"Scatter", 9, "axis:i", [](const Node& node) { return scattered_elements(node, PutMode::kReplace); }},
    {"ScatterElements", 11, "axis:i reduction:s=none|add|mul|max|min",
     [](const Node& node) { return scattered_elements(node, reduction_of(node)); }},
    {"ScatterND", 11, "reduction:s=none|add|mul|max|min", &scattered_slices},
    {"TensorScatter", 24, "axis:i mode:s=linear|circular", &updated_cache},
    {"ReverseSequence", 10, "batch_axis:i time_axis:i", &reversed_sequences},
});

}  // namespace
}  // namespace ndops::onnx
