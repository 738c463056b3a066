// The steps of Barnes-Hut t-SNE. A sparse matrix comes as compressed rows: where each row's entries start, and the
// entries' columns and values.

#include <map>

#include "array/memory_ceiling.h"
#include "ndops/ops/elementwise.h"
#include "ndops/ops/norms.h"
#include "ndops/ops/reductions.h"
#include "ndops/ops/sorting.h"
#include "ops/built_in_ops.h"
#include "ops/selection.h"

namespace ndops {
namespace {

void sparse_matrix(OpBuilder& op) {
  op.input("row_starts", kInteger).input("columns", kInteger).input("values", kFloating);
}

void check_sparse(const NDArray& starts, const NDArray& columns, const NDArray& values, int64_t rows) {
  require(rows >= 0 && rows < starts.size(), starts.size(), " row starts can't describe ", rows, " rows");
  require(columns.size() <= values.size(), "got ", columns.size(), " columns but ", values.size(), " values");
}

NDOPS_OP(barnes_edge_forces)
    .doc(
        "The attractive force on each of the first `rows` points: the sum, over the entries (i, j, p) of its row, of "
        "p * d / (1 + |d|^2), where d = points[i] - points[j].")
    .with(sparse_matrix)
    .input("points", kFloating)
    .int_arg("rows")
    .in_float32()
    .composite([](const NDArray& starts, const NDArray& columns, const NDArray& values, const NDArray& points,
                  int64_t rows) {
      check_sparse(starts, columns, values, rows);
      require(points.rank() == 2 && rows <= points.extent(0), "the points must be a matrix of at least ", rows,
              " rows, not of shape ", points.shape());
      const int64_t entries = columns.size();
      const NDArray bounds = narrow(flattened(as_int64_indices(starts)), 0, 0, rows + 1);
      const NDArray rising =
          checked(bounds, narrow(bounds, 0, 0, rows) <= narrow(bounds, 0, 1, rows), "the row starts must not fall");
      const NDArray marks = count_by_id(ids_below(rising, entries + 1, "row_starts"), entries + 1);
      const NDArray row = narrow(cumsum(marks, 0), 0, 0, entries) - 1;
      const NDArray is_used = row >= 0 && row < rows;
      const NDArray from = where(is_used, row, 0);
      const NDArray to =
          ids_below(where(is_used, flattened(as_int64_indices(columns)), 0), points.extent(0), "columns");
      const NDArray apart = take(points, from, 0) - take(points, to, 0);
      const NDArray weights = where(is_used, narrow(flattened(values), 0, 0, entries), 0);
      const NDArray pull = reshaped(weights, {entries, 1}) / (1 + reduce_sum(square(apart), {1}, true));
      return sum_by_id(apart * pull, from, points.extent(0));
    })
    .sample("int32[3]=0,2,3 int32[4]=1,2,0,1 [4] [3,2] i=2");

Arrays symmetrized(const NDArray& row_starts, const NDArray& column_array, const NDArray& value_array,
                   std::optional<int64_t> asked) {
  const int64_t rows = asked.value_or(row_starts.size() - 1);
  check_sparse(row_starts, column_array, value_array, rows);
  // The allocator sees neither an entry's node in the map, nor its copies in the lists, nor the list of each row.
  constexpr double kBytesPerEntry = 128;
  constexpr double kBytesPerRow = 40;
  require_host_memory((kBytesPerEntry * static_cast<double>(column_array.size())) +
                      (kBytesPerRow * static_cast<double>(rows)));
  const std::vector<int64_t> starts = row_starts.to_vector<int64_t>();
  const std::vector<int64_t> columns = column_array.to_vector<int64_t>();
  const std::vector<double> values = value_array.to_vector<double>();
  std::map<std::pair<int64_t, int64_t>, double> entries;
  for (int64_t row = 0; row < rows; ++row) {
    require(starts[row] >= 0 && starts[row] <= starts[row + 1] && starts[row + 1] <= std::ssize(columns), "row ", row,
            " runs from ", starts[row], " to ", starts[row + 1], " among ", columns.size(), " entries");
    for (int64_t k = starts[row]; k < starts[row + 1]; ++k) {
      require(columns[k] >= 0 && columns[k] < rows, "column ", columns[k], " is out of range for ", rows, " rows");
      entries[{row, columns[k]}] = values[k];
    }
  }

  std::vector<std::vector<std::pair<int64_t, double>>> result(rows);
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t k = starts[row]; k < starts[row + 1]; ++k) {
      const auto mirror = entries.find({columns[k], row});
      if (mirror != entries.end() && columns[k] < row) continue;  // the mirror image came first
      const double mean = (values[k] + (mirror != entries.end() ? mirror->second : 0)) / 2;
      result[row].emplace_back(columns[k], mean);
      if (columns[k] != row) result[columns[k]].emplace_back(row, mean);
    }
  }
  std::vector<int64_t> new_starts = {0};
  std::vector<int64_t> new_columns;
  std::vector<double> new_values;
  for (const auto& row : result) {
    for (const auto& [column, value] : row) {
      new_columns.push_back(column);
      new_values.push_back(value);
    }
    new_starts.push_back(std::ssize(new_columns));
  }
  const auto as_row = [](const auto& items, DataType dtype) {
    return NDArray::of({1, std::ssize(items)}, items).as_type(dtype);
  };
  return {as_row(new_starts, kInt32), as_row(new_columns, kInt32), as_row(new_values, value_array.dtype())};
}

NDOPS_OP(barnes_symmetrized)
    .doc("Half the sum of a square sparse matrix and its transpose, in the same form, as matrices of one row.")
    .with(sparse_matrix)
    .int_arg("rows")
    .optional()
    .outputs({"new_row_starts", "new_columns", "new_values"})
    .reads_values()
    .on_host()
    .not_differentiable()
    .composite(&symmetrized)
    .sample("int32[4]=0,2,3,4 int32[4]=0,1,0,1 [4]");

NDOPS_OP(barnes_gains)
    .doc("gains + 0.2 where the gradient and the last step differ in sign, and else 0.8 * gains; at least 0.01.")
    .input("gains", kFloating)
    .input("gradient", kFloating)
    .input("step", kFloating)
    .in_float32()
    .composite([](const NDArray& gains, const NDArray& gradient, const NDArray& step) {
      return maximum(where(sign(gradient) != sign(step), gains + 0.2, gains * 0.8), 0.01);
    })
    .sample("[2,3] [2,3] [2,3]");

NDOPS_OP(cell_contains)
    .doc("Whether the point lies within half_width of the centre in each of its first `dimensions` coordinates.")
    .input("centre", kNumeric)
    .input("half_width", kNumeric)
    .input("point", kNumeric)
    .int_arg("dimensions")
    .within(0)
    .not_differentiable()
    .composite([](const NDArray& centre, const NDArray& half_width, const NDArray& point, int64_t dimensions) {
      const auto leading = [&](const NDArray& x) {
        require(x.size() >= dimensions, "an array of shape ", x.shape(), " doesn't have ", dimensions, " coordinates");
        return narrow(flattened(x), 0, 0, dimensions).as_type(kFloat64);
      };
      const NDArray place = leading(point);
      const NDArray reach = leading(half_width);
      return reduce_sum(place < leading(centre) - reach || place > leading(centre) + reach) == 0;
    })
    .sample("[3] [3]:0.5..4 [3] i=2");

NDOPS_OP(knn_mindistance)
    .doc("The Euclidean distance from the point to the nearest point of the box from `lowest` to `highest`.")
    .input("point", kFloating)
    .input("lowest", kFloating)
    .input("highest", kFloating)
    .in_float32()
    .composite([](const NDArray& point, const NDArray& lowest, const NDArray& highest) {
      require(point.size() == lowest.size() && point.size() == highest.size(), "the point has shape ", point.shape(),
              " but the corners have ", lowest.shape(), " and ", highest.shape());
      const NDArray outside = maximum(flattened(lowest) - flattened(point), flattened(point) - flattened(highest));
      return reduce_norm2(maximum(outside, 0));
    })
    .sample("[3]=-2,0.25,3 [3]:-1..0 [3]:0.5..1");

}  // namespace
}  // namespace ndops
