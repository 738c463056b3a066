#include "ops/reducing.h"

#include "ndops/ops/elementwise.h"
#include "ops/adapters.h"
#include "ops/primitives.h"

namespace ndops {

Dims chosen_axes(int rank, IntSpan axes) {
  constexpr int64_t kAllAxes = std::numeric_limits<std::int32_t>::max();
  const bool is_rank_0 = rank == 0 && (axes == IntSpan{0} || axes == IntSpan{-1});
  if (axes.empty() || axes == IntSpan{kAllAxes} || is_rank_0) return axis_range(0, rank);
  Dims chosen;
  for (const int64_t axis : axes) chosen.push_back(normalize_axis(axis, rank));
  std::sort(chosen.begin(), chosen.end());
  chosen.resize(std::unique(chosen.begin(), chosen.end()) - chosen.begin());
  return chosen;
}

Dims reduced_shape(IntSpan shape, IntSpan axes, bool keep_dims) {
  Dims result = shape;
  const Dims sorted = normalize_axes(axes, static_cast<int>(shape.size()));
  for (std::size_t k = sorted.size(); k-- > 0;) {
    result[sorted[k]] = 1;
    if (!keep_dims) result.erase_at(sorted[k]);
  }
  return result;
}

int64_t reduced_count(const NDArray& x, IntSpan axes) {
  int64_t count = 1;
  for (const int64_t axis : axes) count *= x.extent(axis);
  return count;
}

Dims reduced_last(const NDArray& x, IntSpan axes) {
  return join({reduced_shape(axis_range(0, x.rank()), axes, false), normalize_axes(axes, x.rank())});
}

NDArray as_rows(const NDArray& x, IntSpan axes) {
  return reshaped(permuted(x, reduced_last(x, axes)),
                  join({reduced_shape(x.shape(), axes, false), {reduced_count(x, axes)}}));
}

NDArray root_of(const NDArray& squares) {
  const NDArray is_zero = squares == 0;
  return where(is_zero, 0, sqrt(where(is_zero, 1, squares)));
}

void reduced_axes(OpBuilder& op) { op.ints_arg("axes").or_input().bool_arg("keep_dims"); }

void reduction(OpBuilder& op) {
  op.input("x").with(reduced_axes).adapter(flags_from_floats).bp_adapter(gradient_comes_second);
  op.sample("[3,4]").sample("[2,3,4] i=0,-1").sample("[2,3,4] int32[1]=1 b=1").sample("[2,3] t=1 i=1");
}

}  // namespace ndops
