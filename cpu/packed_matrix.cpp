#include "cpu/packed_matrix.h"

#include "cpu/thin_products.h"
#include "cpu/threshold.h"
#include "ndops/array/parallel.h"

namespace ndops::cpu {
namespace {

using Operand = blas::Matrix<const float>;
using Result = blas::Matrix<float>;

/// Floats of b that one thread packs at a time, beside at most so many rows of a, all in the L2 cache.
constexpr int64_t kPackedSize = 24576;
constexpr int64_t kPackedRows = 264;
/// A right operand that spans no more floats than this fits the L1 cache as it lies.
constexpr int64_t kInPlace = 8192;

struct Product {
  Operand a;
  Operand b;
  Result c;
  Finish finish;
  bool accumulates;

  Product part(int64_t row, int64_t column, int64_t rows, int64_t columns) const {
    return {part_of(a, row, 0, rows, a.columns), part_of(b, 0, column, b.rows, columns),
            part_of(c, row, column, rows, columns), finish.at(row, column), accumulates};
  }
  /// Over some of the terms. Those before them must have been added.
  Product terms(int64_t first, int64_t count) const {
    return {part_of(a, 0, first, a.rows, count), part_of(b, first, 0, count, b.columns), c,
            first + count >= a.columns ? finish : Finish{}, accumulates || first > 0};
  }
};

void multiply_by_dots(const Product& p) {
  const bool is_turned = p.c.columns < p.c.rows;
  Operand few = is_turned ? p.b.transposed() : p.a;
  OperandRoom room(has_contiguous_rows(few) ? 0 : checked_multiply(few.rows, few.columns));
  if (!has_contiguous_rows(few)) few = copy_rows(few, room.data(), few.columns);
  const Operand many = is_turned ? p.a.transposed() : p.b;
  const Result c = is_turned ? p.c.transposed() : p.c;
  constexpr int64_t kColumnsAtOnce = 16;
  const int64_t work = kColumnsAtOnce * few.columns * (few.rows + kRowCost) / kProductsPerAddition;
  parallel_for(ceil_div(c.columns, kColumnsAtOnce), grain_for(work), [&](int64_t begin, int64_t end) {
    const int64_t first = begin * kColumnsAtOnce;
    const int64_t count = (end - begin) * kColumnsAtOnce;
    const Result part = part_of(c, 0, first, c.rows, count);
    dot_products(few, part_of(many, 0, first, many.rows, count), part, p.accumulates);
    finish_block(is_turned ? part.transposed() : part, is_turned ? p.finish.at(first, 0) : p.finish.at(0, first));
  });
}

/// Packs a piece of b that the L2 cache holds beside one block of a's terms, and uses it at once.
void multiply_packing(const Product& whole) {
  const int64_t depth = block_depth(whole.a.columns);
  const int64_t columns = std::max(kPackedSize / depth & -panel_width(), panel_width());
  const int64_t stride = whole.a.row_stride;
  const bool copies = whole.c.columns > columns && (!has_contiguous_rows(whole.a) || (stride & -stride) > 2 * depth);
  OperandRoom a_room(copies ? whole.c.rows * spread_stride(depth) : 0);
  OperandRoom b_room(packed_size(depth, std::min(columns, whole.c.columns)));
  for (int64_t k = 0; k == 0 || k < whole.a.columns; k += depth) {
    Product block = whole.terms(k, depth);
    if (copies) block.a = copy_rows(block.a, a_room.data(), spread_stride(depth));
    for (int64_t column = 0; column < whole.c.columns; column += columns) {
      const Product p = block.part(0, column, whole.c.rows, columns);
      multiply_block(p.a, pack_panels(p.b, b_room.data()), p.c, p.finish, p.accumulates);
    }
  }
}

/// Reads b's whole panels where they lie.
void multiply_in_place(const Product& whole) {
  const int64_t edge = whole.c.columns & -panel_width();
  if (edge > 0) {
    multiply_block(whole.a, {whole.b.data, whole.b.rows, 1, whole.b.row_stride},
                   part_of(whole.c, 0, 0, whole.c.rows, edge), whole.finish, whole.accumulates);
  }
  if (edge < whole.c.columns) multiply_packing(whole.part(0, edge, whole.c.rows, whole.c.columns));
}

Panels pack_together(const Operand& b, float* to) {
  constexpr int64_t kColumnsAtOnce = 256;
  const int64_t width = panel_width();
  parallel_for(ceil_div(b.columns, width), grain_for(b.rows * width), [&](int64_t begin, int64_t end) {
    for (int64_t column = begin * width; column < end * width; column += kColumnsAtOnce) {
      pack_panels(part_of(b, 0, column, b.rows, std::min(kColumnsAtOnce, (end * width) - column)),
                  to + (column * b.rows));
    }
  });
  return {to, b.rows, b.rows, width};
}

void multiply_together(const Operand& a, const Panels& b, const Result& c, const Finish& finish, bool accumulates) {
  const auto multiply_part = [&](const ProductPart& p) {
    multiply_block(part_of(a, p.row, 0, p.rows, a.columns), b.from(p.column),
                   part_of(c, p.row, p.column, p.rows, p.columns), finish.at(p.row, p.column), accumulates);
  };
  share_product(a, c, true, std::cref(multiply_part));
}

/// For more rows than the L2 cache holds: the threads pack a piece of b for the L3 cache, and all of them read it.
void multiply_sharing(const Product& whole) {
  constexpr int64_t kSharedDepth = 1152;
  constexpr int64_t kSharedSize = int64_t{1} << 20;
  const int64_t depth = ceil_div(whole.a.columns, ceil_div(whole.a.columns, kSharedDepth));
  const int64_t pieces = ceil_div(whole.c.columns, kSharedSize / depth);
  const int64_t columns = packed_size(1, ceil_div(whole.c.columns, pieces));
  const Scratch room = Scratch::of<float>(depth * columns);
  for (int64_t column = 0; column < whole.c.columns; column += columns) {
    for (int64_t k = 0; k < whole.a.columns; k += depth) {
      const Product p = whole.part(0, column, whole.c.rows, columns).terms(k, depth);
      multiply_together(p.a, pack_together(p.b, room.as<float>()), p.c, p.finish, p.accumulates);
    }
  }
}

/// Whether the rows of a are few, or the columns of b, and the other operand runs along the sums.
bool suits_dots(const Operand& a, const Operand& b) {
  constexpr int64_t kFewRows = 24;
  constexpr int64_t kFewColumns = 4;
  constexpr int64_t kTermsPerRow = 16;  // Each sum ends by adding up a vector's lanes.
  constexpr int64_t kLeastUsesOfACopy = 16;
  const bool is_turned = b.columns < a.rows;
  const Operand few = is_turned ? b.transposed() : a;
  const Operand many = is_turned ? a.transposed() : b;
  return few.rows <= (is_turned ? kFewColumns : kFewRows) && many.row_stride == 1 &&
         few.columns >= kTermsPerRow * few.rows &&
         (has_contiguous_rows(few) || many.columns >= kLeastUsesOfACopy * few.rows);
}

}  // namespace

PackedMatrix::PackedMatrix(const Operand& matrix)
    : memory_(Scratch::of<float>(packed_size(matrix.rows, matrix.columns))),
      panels_(pack_together(matrix, memory_.as<float>())) {}

void PackedMatrix::multiply(const Operand& a, const Result& c, const Finish& finish) const {
  if (c.rows > 0 && c.columns > 0) multiply_together(a, panels_, c, finish, false);
}

// The method depends on the whole product's shape and strides, never on a thread's part of it.
void multiply(const Operand& a, const Operand& b, const Result& c, const Finish& finish, bool accumulates) {
  if (c.rows == 0 || c.columns == 0) return;
  const Product whole{a, b, c, finish, accumulates};
  if (suits_dots(a, b)) {
    multiply_by_dots(whole);
    return;
  }
  if (c.columns == 1 && c.rows > 1 && c.row_stride == 1 && a.row_stride == 1) {
    multiply(b.transposed(), a.transposed(), {c.data, 1, c.rows, c.rows}, {}, accumulates);
    finish_block(c, finish);
    return;
  }
  const int64_t depth = a.columns;
  const bool is_small = b.column_stride == 1 && depth * std::abs(b.row_stride) <= kInPlace;
  if (!is_small && c.rows > kPackedRows && packed_size(depth, c.columns) > kPackedSize) {
    multiply_sharing(whole);
    return;
  }
  constexpr int64_t kShortRow = 128;
  const auto multiply_part = [&](const ProductPart& p) {
    const Product part = whole.part(p.row, p.column, p.rows, p.columns);
    if (b.column_stride != 1 || (!is_small && c.rows > kMostCombinations)) {
      multiply_packing(part);
    } else if (is_small || (std::abs(b.row_stride) <= kShortRow && has_contiguous_rows(a))) {
      multiply_in_place(part);
    } else {
      combine_rows(part.a, part.b, part.c, accumulates);
      finish_block(part.c, part.finish);
    }
  };
  share_product(a, c, false, std::cref(multiply_part));
}

}  // namespace ndops::cpu
