#pragma once

#include "cpu/map.h"
#include "ops/functors.h"

namespace ndops::cpu {

RowOp unary_row_op(Functor functor, DataType dtype);
RowOp binary_row_op(Functor functor, DataType dtype);

/// A functor's loop for the best instruction set at hand, on operands whose common type is `dtype`.
inline RowOp row_op(Functor functor, DataType dtype) {
#define NDOPS_ARITY_OF(Name) functors::Name::kArity,
  static constexpr std::array kArities = {NDOPS_FOR_EACH_FUNCTOR(NDOPS_ARITY_OF)};
#undef NDOPS_ARITY_OF
  return (kArities[static_cast<std::size_t>(functor)] == 1 ? unary_row_op : binary_row_op)(functor, dtype);
}

/// The loop of `blend`.
RowOp blend_row_op(DataType dtype);

}  // namespace ndops::cpu
