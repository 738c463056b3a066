#include "cpu/epilogue.h"

#include "cpu/isa.h"
#include "cpu/rows.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/epilogue.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "cpu/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ndops::cpu::HWY_NAMESPACE {
namespace {

/// Does the whole vectors from column `begin` on, and returns where they end.
template <class D>
HWY_INLINE int64_t finish_columns(D d, const blas::Matrix<float>& c, const Finish& finish, int64_t begin) {
  constexpr auto kStep = static_cast<int64_t>(hn::MaxLanes(D()));
  const int64_t end = begin + ((c.columns - begin) / kStep * kStep);
  const Activation activation = finish.epilogue.activation;
  const auto low = hn::Set(d, static_cast<float>(finish.epilogue.low));
  const auto high = hn::Set(d, static_cast<float>(finish.epilogue.high));
  const float* const bias = finish.bias;
  for (int64_t row = 0; begin < end && row < c.rows; ++row) {
    float* const values = c.data + (row * c.row_stride);
    const float* const residual = finish.at(row, 0).residual;
    for (int64_t k = begin; k < end; k += kStep) {
      auto x = hn::LoadU(d, values + k);
      if (bias != nullptr) x = hn::Add(x, hn::LoadU(d, bias + k));
      if (residual != nullptr) x = hn::Add(x, hn::LoadU(d, residual + k));
      if (activation == Activation::kClamp) {
        x = clamped(x, low, high);
      } else if (activation == Activation::kHardSwish) {
        const auto gate = hn::Add(hn::Mul(x, hn::Set(d, 1.0F / 6)), hn::Set(d, 0.5F));
        x = hn::Mul(x, clamped(gate, hn::Zero(d), hn::Set(d, 1.0F)));
      }
      hn::StoreU(x, d, values + k);
    }
  }
  return end;
}

void finish_arithmetic(const blas::Matrix<float>& c, const Finish& finish) {
  finish_columns(hn::CappedTag<float, 1>(), c, finish, finish_columns(TileTag(), c, finish, 0));
}

}  // namespace
}  // namespace ndops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ndops::cpu {
namespace {

/// Null for the activations that are plain arithmetic.
RowFunction row_function_of(Activation activation) {
  const auto of = [](Functor functor) { return unary_row_op(functor, kFloat32).function; };
  switch (activation) {
    case Activation::kGeluErf:
      return of(Functor::kGeluErf);
    case Activation::kGeluTanh:
      return of(Functor::kGeluTanh);
    case Activation::kSilu:
      return of(Functor::kSilu);
    case Activation::kSigmoid:
      return of(Functor::kSigmoid);
    case Activation::kTanh:
      return of(Functor::kTanh);
    default:
      return nullptr;
  }
}

}  // namespace

HWY_EXPORT(finish_arithmetic);

void finish_block(const blas::Matrix<float>& c, const Finish& finish) {
  if (finish.is_empty()) return;
  const RowFunction function = row_function_of(finish.epilogue.activation);
  if (function == nullptr || finish.bias != nullptr || finish.residual != nullptr) {
    NDOPS_DISPATCH(finish_arithmetic)(c, finish);
  }
  if (function == nullptr) return;
  const int64_t together = c.row_stride == c.columns ? c.rows : 1;
  for (int64_t row = 0; row < c.rows; row += together) {
    float* const values = c.data + (row * c.row_stride);
    const void* const input = values;
    function(values, &input, 0, together * c.columns);
  }
}

}  // namespace ndops::cpu
#endif
