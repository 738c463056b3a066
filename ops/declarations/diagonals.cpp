// Diagonals, bands and triangles of matrices.

#include "ndops/ops/elementwise.h"
#include "ndops/ops/rearrange.h"
#include "ndops/ops/reductions.h"
#include "ops/binding.h"
#include "ops/built_in_ops.h"
#include "ops/primitives.h"
#include "ops/rearranging.h"

namespace ndops {
namespace {

IntSpan batch_of(const NDArray& x) {
  require(x.rank() >= 2, "needs a matrix or a batch of them, not shape ", x.shape());
  return x.shape().first(x.rank() - 2);
}

/// Where a diagonal starts, and how long it is.
struct Diagonal {
  Diagonal(const NDArray& x, int64_t offset)
      : row(-std::clamp<int64_t>(offset, -x.extent(-2), 0)),
        column(std::clamp<int64_t>(offset, 0, x.extent(-1))),
        length(std::min(x.extent(-2) - row, x.extent(-1) - column)) {}

  int64_t row;
  int64_t column;
  int64_t length;
};

/// In a flattened matrix, a diagonal is a run with a step of one more than a row.
NDArray with_diagonal(const NDArray& x, const NDArray& values, int64_t offset = 0) {
  if (values.size() == 0) return x;
  const IntSpan batch = batch_of(x);
  const Diagonal place(x, offset);
  const int64_t columns = x.extent(-1);
  const NDArray flat = reshaped(x, join({batch, {x.extent(-2) * columns}}));
  const Dims begin = join({Dims::filled(batch.size()), {(place.row * columns) + place.column}});
  const Dims step = join({Dims::filled(batch.size(), 1), {checked_add(columns, 1)}});
  return reshaped(overwrite_subarray(flat, values, begin, step), x.shape());
}

/// A bool matrix that is true where least <= column - row <= most.
NDArray band(int64_t rows, int64_t columns, std::optional<int64_t> least, std::optional<int64_t> most) {
  if (element_count({rows, columns}) == 0 || (!least && !most)) return constant_view(true, kBool, {rows, columns});
  const auto edge = [&](int64_t offset) {
    return reshaped(iota(rows), {rows, 1}) + std::clamp(offset, -rows, columns);
  };
  const NDArray column = iota(columns);
  if (least && most) return column >= edge(*least) && column <= edge(*most);
  return least ? column >= edge(*least) : column <= edge(*most);
}

NDArray banded(const NDArray& x, std::optional<int64_t> least, std::optional<int64_t> most) {
  batch_of(x);
  return where(band(x.extent(-2), x.extent(-1), least, most), x, NDArray::scalar(0, x.dtype()));
}

NDOPS_OP(diagonal)
    .doc("A view of the elements of each matrix with column - row = offset: [..., m, n] gives [..., length].")
    .input("x")
    .int_arg("offset", 0)
    .view([](const NDArray& x, int64_t offset) {
      const IntSpan batch = batch_of(x);
      const Diagonal place(x, offset);
      const int64_t down = x.strides()[batch.size()];
      const int64_t right = x.strides().back();
      const Dims strides = join({x.strides().first(batch.size()), {place.length > 1 ? down + right : 1}});
      const ShapeInfo layout(x.dtype(), join({batch, {place.length}}), strides);
      return ViewLayout{layout, layout.size() == 0 ? 0 : (place.row * down) + (place.column * right)};
    })
    .derivative([](const Backward& d, const NDArray& x, int64_t offset) {
      return with_diagonal(zeros_view(x), d.grad, offset);
    })
    .sample("[2,3,3]")
    .sample("[3,4] i=2")
    .sample("[4,2] i=-1");

NDOPS_OP(matrix_diag_part)
    .doc("A copy of the main diagonal of each matrix: [..., m, n] gives [..., min(m, n)].")
    .input("x")
    .composite([](const NDArray& x) { return diagonal_op({x}); })
    .sample("[2,2,3]");

NDOPS_OP(matrix_diag)
    .doc("Matrices [..., n, n] that are zero but for the given diagonals [..., n].")
    .input("diagonal")
    .composite([](const NDArray& values) {
      require(values.rank() > 0, "the diagonal must have an axis, but has rank 0");
      return with_diagonal(constant_view(0, values.dtype(), join({values.shape(), {values.extent(-1)}})), values);
    })
    .sample("[2,3]");

NDOPS_OP(matrix_set_diag)
    .doc("The matrices x [..., m, n] with their main diagonals replaced by `diagonal` [..., min(m, n)].")
    .aliases({"MatrixSetDiag"})
    .input("x")
    .input("diagonal")
    .composite([](const NDArray& x, const NDArray& values) {
      const NDArray old = matrix_diag_part(x);
      require(values.shape() == old.shape(), "shape ", x.shape(), " needs a diagonal of shape ", old.shape(), ", not ",
              values.shape());
      return with_diagonal(x, values.as_type(x.dtype()));
    })
    .sample("[2,3,2] [2,2]");

NDOPS_OP(trace)
    .doc("The sum of the main diagonal of each matrix: [..., m, n] gives [...].")
    .input("x", kNumeric)
    .composite([](const NDArray& x) { return reduce_sum(matrix_diag_part(x), {-1}); })
    .sample("[2,2,3]");

NDOPS_OP(diag)
    .doc(
        "An array of x's shape twice over, with result[i..., i...] = x[i...] and zeros elsewhere. A number, a row or a "
        "column counts as a vector.")
    .aliases({"MatrixDiag"})
    .input("x")
    .composite([](const NDArray& x) {
      const NDArray matrix = matrix_diag(reshaped(x, {x.size()}));
      const bool is_vector = x.rank() < 2 || (x.rank() == 2 && (x.extent(0) == 1 || x.extent(1) == 1));
      return is_vector ? matrix : reshaped(matrix, join({x.shape(), x.shape()}));
    })
    .sample("[3]")
    .sample("[2,2]");

NDOPS_OP(diag_part)
    .doc("The inverse of diag: result[i...] = x[i..., i...]. The two halves of x's shape must be equal.")
    .aliases({"DiagPart"})
    .input("x")
    .composite([](const NDArray& x) {
      const int half = x.rank() / 2;
      require(half > 0 && IntSpan(x.shape().first(half)) == x.shape().subspan(half),
              "the shape must be two equal halves, not ", x.shape());
      // Each turn joins the first axis of both halves into a new last one.
      NDArray result = x;
      for (int left = half; left > 0; --left) result = matrix_diag_part(move_axis(move_axis(result, left, -1), 0, -1));
      return result;
    })
    .sample("[3,3]")
    .sample("[2,3,2,3]");

void eye_adapter(OpArgsHolder& call) {
  Dims& extents = call.getIArgs();
  if (call.getNumInArrs() > 0) extents.clear();
  for (const NDArray& array : call.getInArrs()) {
    require(array.defined(), "an array of extents is missing");
    extents.append(integers_in(array, "extents"));
  }
  call.getInArrs().clear();
  if (!extents.empty() && (extents[0] == -'c' || extents[0] == -'f')) extents.erase_at(0);
  if (call.getNumTArgs() == 0 || call.getNumDArgs() > 0) return;
  call.getDArgs().push_back(data_type_from_code(integers_in(NDArray::scalar(call.getTArgs()[0]), "dtype")[0]));
}

void matrix_extents(OpBuilder& op) { op.int_arg("rows").within(0).int_arg("columns").optional().within(0); }

NDOPS_OP(eye)
    .doc(
        "Identity matrices [batch_shape..., rows, columns]; square if `columns` is left out. The extents may also come "
        "as arrays, after an order of -99 or -102 that is ignored, and the type as its number in t[0].")
    .with(matrix_extents)
    .ints_arg("batch_shape")
    .within(0)
    .dtype_arg("dtype", kFloat32)
    .adapter(eye_adapter)
    .composite([](int64_t rows, std::optional<int64_t> asked, IntSpan batch, DataType dtype) {
      const int64_t columns = asked.value_or(rows);
      return with_diagonal(constant_view(0, dtype, join({batch, {rows, columns}})),
                           constant_view(1, dtype, join({batch, {std::min(rows, columns)}})));
    })
    .sample("i=3 d=real")
    .sample("t=9 i=-99,2,3,2")
    .sample("int32[1]=3 int32[1]=2");

NDOPS_OP(tri)
    .doc("A matrix that is 1 where column - row <= offset and 0 elsewhere; square if `columns` is left out.")
    .with(matrix_extents)
    .int_arg("offset", 0)
    .dtype_arg("dtype", kFloat32)
    .composite([](int64_t rows, std::optional<int64_t> columns, int64_t offset, DataType dtype) {
      return band(rows, columns.value_or(rows), std::nullopt, offset).as_type(dtype);
    })
    .sample("i=3")
    .sample("i=3,4,-1 d=real");

template <bool kUpper>
void triangle(OpBuilder& op) {
  op.input("x").int_arg("offset", 0).sample("[2,2,3]").sample("[3,3] i=-1").sample("[3] i=1");
  op.composite([](const NDArray& x, int64_t offset) {
    const NDArray matrices = x.rank() == 1 ? broadcast(x, {x.size(), x.size()}) : x;
    return kUpper ? banded(matrices, offset, std::nullopt) : banded(matrices, std::nullopt, offset);
  });
}

NDOPS_OP(triu)
    .doc("Each matrix with zeros where column - row < offset. A vector stands for every row of a square matrix.")
    .with(triangle<true>);
NDOPS_OP(tril)
    .doc("Each matrix with zeros where column - row > offset. A vector stands for every row of a square matrix.")
    .with(triangle<false>);

NDOPS_OP(matrix_band_part)
    .doc(
        "Keeps the main diagonal of each matrix, `lower` diagonals below it and `upper` above it, and zeroes the rest. "
        "A negative count keeps that whole side.")
    .aliases({"band_part"})
    .input("x")
    .int_arg("lower")
    .or_input()
    .int_arg("upper")
    .or_input()
    .composite([](const NDArray& x, int64_t lower, int64_t upper) {
      return banded(x, lower < 0 ? std::nullopt : std::optional(-lower),
                    upper < 0 ? std::nullopt : std::optional(upper));
    })
    .sample("[2,3,3] i=1,0")
    .sample("[3,4] int32[]=-1 int32[]=1");

}  // namespace

NDArray eye(int64_t rows, int64_t columns, DataType dtype, IntSpan batch_shape) {
  return eye_op({}, {rows, columns, batch_shape, dtype});
}

NDArray matrix_band_part(const NDArray& x, int64_t lower, int64_t upper) {
  return matrix_band_part_op({&x, 1}, {lower, upper});
}

NDArray triu(const NDArray& x, int64_t offset) { return triu_op({&x, 1}, {offset}); }
NDArray tril(const NDArray& x, int64_t offset) { return tril_op({&x, 1}, {offset}); }
NDArray matrix_diag(const NDArray& diagonal) { return matrix_diag_op({&diagonal, 1}); }
NDArray matrix_diag_part(const NDArray& x) { return matrix_diag_part_op({&x, 1}); }
NDArray matrix_set_diag(const NDArray& x, const NDArray& diagonal) { return matrix_set_diag_op({x, diagonal}); }
NDArray trace(const NDArray& x) { return trace_op({&x, 1}); }

}  // namespace ndops
