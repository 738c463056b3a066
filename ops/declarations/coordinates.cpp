// Reading and writing at indices that span several axes or arrays.

#include <unordered_map>

#include "ndops/ops/elementwise.h"
#include "ndops/ops/reductions.h"
#include "ndops/ops/shapes.h"
#include "ops/axis_groups.h"
#include "ops/built_in_ops.h"
#include "ops/selection.h"

namespace ndops {
namespace {

/// The slices of an array that some coordinates pick, as rows of it once the axes that they span are joined.
struct Slices {
  Slices(IntSpan shape, const NDArray& coordinates) {
    require(coordinates.rank() > 0 && coordinates.extent(-1) <= std::ssize(shape), "the last axis of the indices ",
            coordinates.shape(), " must hold coordinates in shape ", shape);
    const IntSpan spanned = shape.first(coordinates.extent(-1));
    const IntSpan batch = coordinates.shape().first(coordinates.rank() - 1);
    joined_shape = join({{element_count(spanned)}, shape.subspan(spanned.size())});
    picked_shape = join({batch, shape.subspan(spanned.size())});
    if (spanned.size() == 1) {
      rows = reshaped(coordinates, batch);
      return;
    }
    Dims strides = Dims::filled(spanned.size(), 1);
    for (std::size_t k = spanned.size(); k-- > 1;) strides[k - 1] = checked_multiply(strides[k], spanned[k]);
    const NDArray extents = NDArray::vector<int64_t>({spanned.begin(), spanned.end()});
    const NDArray given = as_int64_indices(coordinates);
    const NDArray valid =
        checked_elements(given, given >= -extents && given < extents, text("indices must be within shape ", shape));
    const NDArray from_front = where(valid < 0, valid + extents, valid);
    rows = reduce_sum(from_front * NDArray::vector<int64_t>({strides.begin(), strides.end()}), {-1});
  }

  Dims joined_shape;
  Dims picked_shape;
  NDArray rows;
};

NDArray put_nd(const NDArray& x, const NDArray& coordinates, const NDArray& updates, PutMode mode) {
  const Slices slices(x.shape(), coordinates);
  require(updates.shape() == slices.picked_shape, "shape ", x.shape(), " and indices ", coordinates.shape(),
          " need updates of shape ", IntSpan(slices.picked_shape), ", not ", updates.shape());
  return reshaped(put(reshaped(x, slices.joined_shape), slices.rows, updates.as_type(x.dtype()), mode, 0), x.shape());
}

NDOPS_OP(gather_nd)
    .doc("result[b...] = x[indices[b..., 0], indices[b..., 1], ...]: the last axis of the indices holds coordinates.")
    .input("x")
    .input("indices", kInteger)
    .composite([](const NDArray& x, const NDArray& indices) {
      const Slices slices(x.shape(), indices);
      return take(reshaped(x, slices.joined_shape), slices.rows, 0);
    })
    .sample("[3,4,2] int32[5,2]:-3..3")
    .sample("[4,3] int64[2,2,1]:0..4");

template <PutMode kMode>
void scatter_at_coordinates(OpBuilder& op) {
  op.input("x").input("indices", kInteger).input("updates");
  op.composite([](const NDArray& x, const NDArray& indices, const NDArray& updates) {
    return put_nd(x, indices, updates, kMode);
  });
  op.sample("[3,4] int32[3,2]=2,1,0,-1,2,1 [3]").sample("[4,2] int64[3,1]=3,0,3 [3,2]");
}

NDOPS_OP(scatter_nd_update)
    .doc("x with the updates in the places that gather_nd would read; the last of repeated indices wins.")
    .with(scatter_at_coordinates<PutMode::kReplace>);
NDOPS_OP(scatter_nd_add)
    .doc("x with the updates added to the places that gather_nd would read.")
    .with(scatter_at_coordinates<PutMode::kAdd>);
NDOPS_OP(scatter_nd_sub)
    .doc("x with the updates subtracted from the places that gather_nd would read.")
    .with(scatter_at_coordinates<PutMode::kSubtract>);

NDOPS_OP(scatter_nd)
    .doc("Zeros of the given shape, with the updates added to the places that gather_nd would read.")
    .input("indices", kInteger)
    .input("updates")
    .ints_arg("shape")
    .within(0)
    .or_input()
    .composite([](const NDArray& indices, const NDArray& updates, IntSpan shape) {
      return put_nd(constant_view(0, updates.dtype(), shape), indices, updates, PutMode::kAdd);
    })
    .sample("int32[3,2]=2,1,0,-1,2,1 [3] int32[2]=3,4")
    .sample("int64[2,1]=3,0 [2,3] i=4,3");

/// x with zeros after its last axis, up to that extent if it has less.
NDArray widened(const NDArray& x, int64_t extent) {
  if (x.extent(-1) >= extent) return x;
  const Dims missing = join({x.shape().first(x.rank() - 1), {extent - x.extent(-1)}});
  return concat({x, constant_view(0, x.dtype(), missing)}, -1);
}

NDOPS_OP(compat_sparse_to_dense)
    .doc(
        "An array of the given shape that holds values[k] at the coordinates indices[k], and the default, or 0, "
        "elsewhere. The indices [n, rank] may be flat. Further axes of the values and the default are kept, and the "
        "shorter last axis is padded with zeros, which suits strings.")
    .input("indices", kInteger)
    .ints_arg("shape")
    .within(0)
    .or_input()
    .input("values")
    .optional_input("default_value")
    .composite([](const NDArray& indices, const NDArray& given, const NDArray& default_value, IntSpan shape) {
      const int64_t rank = std::ssize(shape);
      require(rank > 0 && indices.size() % rank == 0, "indices of shape ", indices.shape(),
              " aren't a list of coordinates in shape ", shape);
      const int64_t count = indices.size() / rank;
      NDArray filler =
          default_value.defined() ? default_value.as_type(given.dtype()) : NDArray::scalar(0, given.dtype());
      const bool has_rows = given.rank() > 0 && given.extent(0) == count;
      const bool is_flat = given.size() == count && (!has_rows || (default_value.defined() && filler.rank() == 0));
      require(has_rows || is_flat, "there are ", count, " coordinates, but the values have shape ", given.shape());
      NDArray values = is_flat ? flattened(given) : given;
      if (values.rank() == 1) {
        filler = operand_as(filler, given.dtype());
      } else if (filler.rank() > 0) {
        values = widened(values, filler.extent(-1));
        filler = widened(filler, values.extent(-1));
      }
      const NDArray background = broadcast(filler, join({shape, values.shape().subspan(1)}));
      return put_nd(background, reshaped(indices, {count, rank}), values, PutMode::kReplace);
    })
    .sample("int64[4]=0,1,2,0 int64[2]=3,2 [2] []")
    .sample("int32[2,1]=2,0 int32[1]=4 [2,3] [5]");

NDOPS_OP(embedding_lookup)
    .doc(
        "Takes tables and then indices. With one table it gives that table's rows at the indices, as gather does. With "
        "several, all of one shape, it stacks the whole tables that the indices name, in row-major order.")
    .inputs("arrays")
    .composite([](ArraySpan arrays) {
      require(arrays.size() >= 2, "takes a table or more and then the indices, but got only one array");
      const NDArray indices = as_indices(arrays.back());
      if (arrays.size() == 2) return take(arrays[0], indices, 0);
      return take(stack(arrays.first(arrays.size() - 1)), flattened(indices), 0);
    })
    .sample("[4,3] int32[2,2]:0..4")
    .sample("[2,2] [2,2] int64[3]=1,0,1");

enum class UpdateMode : std::uint8_t {
  kAdd,
  kSubtract,
  kMultiply,
  kDivide,
  kReverseSubtract,
  kReverseDivide,
  kReplace
};

/// row = update - row, or update / row, in order. Round r applies the r-th update of every row that has so many.
NDArray put_reversed(const NDArray& x, IntSpan indices, const NDArray& updates, bool divides) {
  std::unordered_map<int64_t, std::size_t> slots;
  std::vector<std::pair<int64_t, std::vector<int64_t>>> rows;
  for (int64_t k = 0; k < std::ssize(indices); ++k) {
    const int64_t row = indices[k] + (indices[k] < 0 ? x.extent(0) : 0);
    const auto [slot, is_new] = slots.try_emplace(row, rows.size());
    if (is_new) rows.emplace_back(indices[k], std::vector<int64_t>());
    rows[slot->second].second.push_back(k);
  }
  // With the busiest rows first, each round works on a prefix.
  std::ranges::stable_sort(rows, std::greater(), [](const auto& row) { return row.second.size(); });
  std::vector<int64_t> touched;
  touched.reserve(rows.size());
  for (const auto& row : rows) touched.push_back(row.first);
  const NDArray targets = NDArray::vector(touched);
  NDArray active = take(x, targets, 0);
  Arrays finished;
  for (std::size_t round = 0; active.extent(0) > 0; ++round) {
    std::vector<int64_t> sources;
    for (auto row = rows.begin(); row != rows.end() && round < row->second.size(); ++row) {
      sources.push_back(row->second[round]);
    }
    const int64_t count = std::ssize(sources);
    finished.push_back(narrow(active, 0, count, active.extent(0) - count));
    const NDArray update = take(updates, NDArray::vector(sources), 0);
    active = divides ? update / narrow(active, 0, 0, count) : update - narrow(active, 0, 0, count);
  }
  finished.push_back(active);
  std::reverse(finished.begin(), finished.end());
  return put(x, targets, concat(finished), PutMode::kReplace, 0);
}

NDArray updated_rows(const NDArray& x, IntSpan indices, const NDArray& updates, UpdateMode mode) {
  if (mode == UpdateMode::kReverseSubtract || mode == UpdateMode::kReverseDivide) {
    return put_reversed(x, indices, updates, mode == UpdateMode::kReverseDivide);
  }
  constexpr std::array kArithmetic = {PutMode::kAdd, PutMode::kSubtract, PutMode::kMultiply, PutMode::kDivide};
  const PutMode how = mode == UpdateMode::kReplace ? PutMode::kReplace : kArithmetic.at(static_cast<int>(mode));
  return put(x, NDArray::vector<int64_t>({indices.begin(), indices.end()}), updates, how, 0);
}

NDOPS_OP(scatter_update)
    .doc(
        "x with its slices along `axes` that the indices name, counted in row-major order over the other axes, "
        "combined in order with the slices of the updates. The reverse modes give update - slice and update / slice. "
        "Among the integer arguments, each list starts with its length.")
    .aliases({"scatterupdate"})
    .input("x", kNumeric)
    .input("updates", kNumeric)
    .choice_arg("mode", {"add", "subtract", "multiply", "divide", "reverse_subtract", "reverse_divide", "replace"})
    .ints_arg("axes")
    .ints_arg("indices")
    .adapter([](OpArgsHolder& call) {
      // A last list has no length before it.
      Dims& integers = call.getIArgs();
      const int64_t size = std::ssize(integers);
      if (size > 1 && integers[1] >= 0 && integers[1] < size - 2) integers.erase_at(integers[1] + 2);
    })
    .composite([](const NDArray& x, const NDArray& updates, UpdateMode mode, IntSpan axes, IntSpan indices) {
      const auto as_matrix = [&](const NDArray& array) {
        const NDArray rows = axes.empty() ? expand_dims(array, -1) : AxisGroup(array, axes).to_rows(array);
        return reshaped(rows, {element_count(rows.shape().first(rows.rank() - 1)), rows.extent(-1)});
      };
      const NDArray slices = as_matrix(x);
      const NDArray offered = as_matrix(updates.as_type(x.dtype()));
      const int64_t count = std::ssize(indices);
      require(offered.extent(0) >= count && offered.extent(1) == slices.extent(1), "the updates ", updates.shape(),
              " must have ", count, " slices like those of x ", x.shape(), " along the axes ", axes);
      const NDArray result = updated_rows(slices, indices, narrow(offered, 0, 0, count), mode);
      return axes.empty() ? reshaped(result, x.shape()) : AxisGroup(x, axes).from_rows(result);
    })
    .sample("[3,2] [2,2] i=6,1,1,2,2,0")
    .sample("[2,3]:1..2 [2,3]:1..2 i=5,1,0,3,1,2,1");

}  // namespace
}  // namespace ndops
