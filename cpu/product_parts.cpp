#include "cpu/product_parts.h"

#include <atomic>

#include "cpu/panels.h"
#include "cpu/threshold.h"
#include "ndops/array/parallel.h"

namespace ndops::cpu {
namespace {

/// A thread's cell is done in pieces that end at these eighths. The later ones are small, since they even out the ends.
constexpr std::array<int64_t, 5> kCuts = {0, 4, 6, 7, 8};
constexpr int kPieces = kCuts.size() - 1;

/// A cell for each thread, in the shape that fetches the least of the two operands.
class Grid {
 public:
  Grid(const blas::Matrix<float>& c, int64_t threads, int64_t row_cost, int64_t column_cost)
      : rows_(c.rows), columns_(c.columns), width_(panel_width()), panels_(ceil_div(columns_, width_)) {
    const auto cost_of = [&](int64_t down) {
      return (ceil_div(rows_, down) + column_cost) * ((ceil_div(panels_, threads / down) * width_) + row_cost);
    };
    for (int64_t other = 2; other <= std::min(threads, rows_); ++other) {
      if (cost_of(other) < cost_of(down_)) down_ = other;
    }
    across_ = std::min(threads / down_, panels_);
  }

  int64_t size() const { return down_ * across_; }

  /// Some pieces of a cell, which is cut across its longer side. They may be empty.
  ProductPart part(int64_t cell, int first_piece, int end_piece) const {
    const int64_t y = cell / across_;
    const int64_t x = cell % across_;
    std::array rows = {y * rows_ / down_, (y + 1) * rows_ / down_};
    std::array panels = {x * panels_ / across_, (x + 1) * panels_ / across_};
    auto& side = rows[1] - rows[0] > (panels[1] - panels[0]) * width_ ? rows : panels;
    const auto cut = [&](int piece) { return side[0] + ((side[1] - side[0]) * kCuts[piece] / kCuts.back()); };
    side = {cut(first_piece), cut(end_piece)};
    const int64_t column = panels[0] * width_;
    return {rows[0], column, rows[1] - rows[0], std::min(panels[1] * width_, columns_) - column};
  }

 private:
  int64_t rows_;
  int64_t columns_;
  int64_t width_;
  int64_t panels_;
  int64_t down_ = 1;
  int64_t across_ = 1;
};

}  // namespace

void share_product(const blas::Matrix<const float>& a, const blas::Matrix<float>& c, bool is_packed,
                   const std::function<void(const ProductPart&)>& body) {
  // Fetching a column of the right operand costs as much as multiplying this many rows by it.
  const int64_t column_cost = is_packed ? 3 : 6;
  const int64_t row_cost = has_contiguous_rows(a) ? kRowCost : 4 * kRowCost;  // for the transposing copy
  const double grains = static_cast<double>(c.rows + column_cost) * static_cast<double>(c.columns + kRowCost) *
                        static_cast<double>(a.columns + 4) / (kProductsPerAddition * kElementsPerThread);
  const ProductPart whole{0, 0, c.rows, c.columns};
  if (grains < 2) {
    body(whole);
    return;
  }
  const Grid grid(c, static_cast<int64_t>(std::min<double>(grains, thread_count())), row_cost, column_cost);
  const auto run = [&](const ProductPart& part) {
    if (part.rows > 0 && part.columns > 0) body(part);
  };
  constexpr double kGrainsWorthLending = 16;
  std::array<std::atomic<std::uint8_t>, 256> taken = {};  // a bit for each piece of each cell
  const bool lends = is_packed && grid.size() <= std::ssize(taken) && grains >= kGrainsWorthLending * grid.size();
  const auto take = [&](int64_t cell, int piece) {
    const unsigned bit = 1U << piece;
    if ((taken[cell].load(std::memory_order_relaxed) & bit) == 0 &&
        (taken[cell].fetch_or(bit, std::memory_order_relaxed) & bit) == 0) {
      run(grid.part(cell, piece, piece + 1));
    }
  };
  parallel_for(grid.size(), 1, [&](int64_t begin, int64_t end) {
    if (end - begin == grid.size()) {
      body(whole);
      return;
    }
    for (int64_t cell = begin; cell < end; ++cell) {
      if (!lends) run(grid.part(cell, 0, kPieces));
      for (int piece = 0; lends && piece < kPieces; ++piece) take(cell, piece);
    }
    for (int piece = kPieces - 1; lends && piece > 0; --piece) {
      for (int64_t k = 0; k < grid.size(); ++k) take((end + k) % grid.size(), piece);
    }
  });
}

}  // namespace ndops::cpu
