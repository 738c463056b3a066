#include "cpu/packed_matrix.h"

#include "cpu/dot_products.h"
#include "cpu/threshold.h"
#include "ndops/array/parallel.h"

namespace ndops::cpu {
namespace {

using Operand = blas::Matrix<const float>;
using Result = blas::Matrix<float>;

/// Up to this many rows, packing the right operand costs more than it saves.
constexpr int64_t kFewRows = 12;
constexpr int64_t kPackedSize = 16384;
constexpr int64_t kPackedRows = 264;
constexpr int64_t kShallow = 16;
constexpr int64_t kInPlace = 8192;
constexpr int64_t kRowCost = 4;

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

/// Calls `body(row, column, rows, columns)` for a grid of parts of c, one for each thread. Every part fetches its rows
/// of a and its columns of b, and fetching a column costs as much as multiplying `column_cost` rows by it.
template <class Body>
void share_out(const Result& c, int64_t depth, int64_t column_cost, const Body& body) {
  const double work = static_cast<double>(c.rows + column_cost) * static_cast<double>(c.columns + kRowCost) *
                      static_cast<double>(depth + 4) / kProductsPerAddition / kElementsPerThread;
  const auto threads = work < 2 ? 1 : static_cast<int64_t>(std::min<double>(work, thread_count()));
  if (threads == 1) {
    body(0, 0, c.rows, c.columns);
    return;
  }
  const int64_t width = panel_width();
  const int64_t panels = ceil_div(c.columns, width);
  const auto cost_of = [&](int64_t down) {
    return (ceil_div(c.rows, down) + column_cost) * ((ceil_div(panels, threads / down) * width) + kRowCost);
  };
  int64_t down = 1;
  for (int64_t other = 2; other <= std::min(threads, c.rows); ++other) {
    if (cost_of(other) < cost_of(down)) down = other;
  }
  const int64_t across = std::min(threads / down, panels);
  parallel_for(down * across, 1, [&](int64_t begin, int64_t end) {
    if (end - begin == down * across) {
      body(0, 0, c.rows, c.columns);
      return;
    }
    for (int64_t part = begin; part < end; ++part) {
      const auto row_at = [&](int64_t k) { return (part / across + k) * c.rows / down; };
      const auto column_at = [&](int64_t k) {
        return std::min((part % across + k) * panels / across * width, c.columns);
      };
      body(row_at(0), column_at(0), row_at(1) - row_at(0), column_at(1) - column_at(0));
    }
  });
}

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

/// Reads b's whole panels where they lie, `step` rows at a time.
void multiply_in_place(const Product& whole, int64_t step) {
  const int64_t edge = whole.c.columns & -panel_width();
  OperandRoom room(packed_size(step, whole.c.columns - edge));
  for (int64_t k = 0; k == 0 || k < whole.a.columns; k += step) {
    const Product p = whole.terms(k, step);
    if (edge > 0) {
      multiply_block(p.a, {p.b.data, p.b.rows, 1, p.b.row_stride}, part_of(p.c, 0, 0, p.c.rows, edge), p.finish,
                     p.accumulates);
    }
    if (edge < p.c.columns) {
      const Product rest = p.part(0, edge, p.c.rows, p.c.columns);
      multiply_block(rest.a, pack_panels(rest.b, room.data()), rest.c, rest.finish, rest.accumulates);
    }
  }
}

/// One block of terms at a time, so that many rows fit the L2 cache and share the cost of packing b.
void multiply_packing(const Product& whole) {
  const int64_t depth = block_depth(whole.a.columns);
  const int64_t width = panel_width();
  const int64_t columns = std::max<int64_t>(kPackedSize / depth / width, 1) * width;
  const bool is_one_piece = whole.c.columns <= columns;
  const int64_t rows = is_one_piece
                           ? whole.c.rows
                           : ceil_div(ceil_div(whole.c.rows, ceil_div(whole.c.rows, kPackedRows)), kRowStep) * kRowStep;
  const int64_t stride = whole.a.row_stride;
  const bool copies = !is_one_piece && (!has_contiguous_rows(whole.a) || (stride & -stride) > depth);
  OperandRoom a_room(copies ? std::min(rows, whole.c.rows) * spread_stride(depth) : 0);
  OperandRoom b_room(packed_size(depth, std::min(columns, whole.c.columns)));
  for (int64_t row = 0; row < whole.c.rows; row += rows) {
    for (int64_t k = 0; k == 0 || k < whole.a.columns; k += depth) {
      Product block = whole.part(row, 0, rows, whole.c.columns).terms(k, depth);
      if (copies) block.a = copy_rows(block.a, a_room.data(), spread_stride(depth));
      for (int64_t column = 0; column < whole.c.columns; column += columns) {
        const Product p = block.part(0, column, rows, columns);
        multiply_block(p.a, pack_panels(p.b, b_room.data()), p.c, p.finish, p.accumulates);
      }
    }
  }
}

/// Whether the rows of a are few, or the columns of b, and the other operand runs along the sums.
bool suits_dots(const Operand& a, const Operand& b) {
  constexpr int64_t kFewColumns = 4;
  constexpr int64_t kTermsPerRow = 8;  // Each sum ends by adding up a vector's lanes.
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
      panels_{memory_.as<float>(), matrix.rows, matrix.rows, panel_width()} {
  constexpr int64_t kColumnsAtOnce = 256;
  const int64_t width = panel_width();
  parallel_for(ceil_div(matrix.columns, width), grain_for(matrix.rows * width), [&](int64_t begin, int64_t end) {
    for (int64_t column = begin * width; column < end * width; column += kColumnsAtOnce) {
      pack_panels(part_of(matrix, 0, column, matrix.rows, std::min(kColumnsAtOnce, (end * width) - column)),
                  memory_.as<float>() + (column * matrix.rows));
    }
  });
}

void PackedMatrix::multiply(const Operand& a, const Result& c, const Finish& finish) const {
  if (c.rows == 0 || c.columns == 0) return;
  constexpr int64_t kColumnCost = 3;
  share_out(c, a.columns, kColumnCost, [&](int64_t row, int64_t column, int64_t rows, int64_t columns) {
    multiply_block(part_of(a, row, 0, rows, a.columns), panels_.from(column), part_of(c, row, column, rows, columns),
                   finish.at(row, column));
  });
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
  const bool is_small = depth * std::abs(b.row_stride) <= kInPlace;
  int64_t step = 0;
  if (b.column_stride == 1 && (is_small || c.rows <= kFewRows)) {
    // The processor prefetches along only so many long rows at once. A sum has no more blocks than a block has terms.
    constexpr int64_t kShortRow = 128;
    constexpr int64_t kMostBlocks = 256;
    step = block_depth(depth);
    if (!is_small && std::abs(b.row_stride) > kShortRow) step = std::min(step, std::max(kShallow, depth / kMostBlocks));
  }
  constexpr int64_t kColumnCost = 6;
  share_out(c, depth, kColumnCost, [&](int64_t row, int64_t column, int64_t rows, int64_t columns) {
    const Product part = whole.part(row, column, rows, columns);
    step > 0 ? multiply_in_place(part, step) : multiply_packing(part);
  });
}

}  // namespace ndops::cpu
