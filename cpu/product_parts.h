#pragma once

#include <functional>

#include "blas/blas.h"

namespace ndops::cpu {

/// How many of a product's multiplications take as long as one element of an elementwise addition.
inline constexpr std::int64_t kProductsPerAddition = 4;
/// Fetching a row of the left operand costs as much as multiplying it by this many columns.
inline constexpr std::int64_t kRowCost = 4;

/// A block of a product's result. Its first column starts a panel.
struct ProductPart {
  std::int64_t row;
  std::int64_t column;
  std::int64_t rows;
  std::int64_t columns;
};

/// Calls `body` on parts that together cover c = a * b, on the thread team if that pays. Where the right operand is
/// packed already a part costs little to start, so a thread that is done takes over some of a slower one's. Pass the
/// body by `std::cref`, which spares an allocation.
void share_product(const blas::Matrix<const float>& a, const blas::Matrix<float>& c, bool is_packed,
                   const std::function<void(const ProductPart&)>& body);

}  // namespace ndops::cpu
