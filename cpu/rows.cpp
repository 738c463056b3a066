// The inner loops of the elementwise primitives. The compiler vectorises the scalar functors for each instruction
// set; transcendental ones have a vector form instead.

#include "cpu/rows.h"

#include "cpu/blocks.h"
#include "cpu/isa.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/rows.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "cpu/vector_functions-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ndops::cpu::HWY_NAMESPACE {
namespace {

template <class F>
concept HasVectorForm =
    HWY_TARGET != HWY_SCALAR && requires(hn::ScalableTag<float> d) { vector_form(F(), d, hn::Zero(d)); };

/// An output is either apart from an input or the very same elements, so no iteration depends on another.
template <class Out, class ValueAt>
HWY_INLINE void fill_row(void* out, int64_t count, const ValueAt& value_at) {
  auto* const results = static_cast<Out*>(out);
#pragma omp simd
  for (int64_t k = 0; k < count; ++k) results[k] = value_at(k);
}

template <class F, class T>
void unary_row(void* out, const void* const* in, unsigned /*scalars*/, int64_t count) {
  const T* const x = static_cast<const T*>(in[0]);
  if constexpr (HasVectorForm<F>) {
    const hn::ScalableTag<T> d;
    const auto lanes = static_cast<int64_t>(hn::Lanes(d));
    T* const results = static_cast<T*>(out);
    int64_t k = 0;
    // These are long chains of dependent instructions, so several are run side by side.
    for (; k + (4 * lanes) <= count; k += 4 * lanes) {
      hn::Vec<decltype(d)> values[4];
#pragma GCC unroll 4
      for (int part = 0; part < 4; ++part) values[part] = vector_form(F(), d, hn::LoadU(d, x + k + (part * lanes)));
#pragma GCC unroll 4
      for (int part = 0; part < 4; ++part) hn::StoreU(values[part], d, results + k + (part * lanes));
    }
    for (; k + lanes <= count; k += lanes) hn::StoreU(vector_form(F(), d, hn::LoadU(d, x + k)), d, results + k);
    if (k == count) return;
    // The tail goes through the same code, so that a result doesn't depend on its position.
    HWY_ALIGN T tail[hn::MaxLanes(d)] = {};
    std::copy(x + k, x + count, tail);
    hn::Store(vector_form(F(), d, hn::Load(d, tail)), d, tail);
    std::copy_n(tail, count - k, results + k);
  } else {
    fill_row<T>(out, count, [=](int64_t k) { return F::apply(x[k]); });
  }
}

template <class F, class T>
void binary_row(void* out, const void* const* in, unsigned scalars, int64_t count) {
  using Out = std::conditional_t<std::is_same_v<decltype(F::apply(T(), T())), bool>, std::uint8_t, T>;
  const T* const x = static_cast<const T*>(in[0]);
  const T* const y = static_cast<const T*>(in[1]);
  if (scalars == 0) {
    fill_row<Out>(out, count, [=](int64_t k) { return F::apply(x[k], y[k]); });
  } else if (scalars == 1) {
    fill_row<Out>(out, count, [=, first = *x](int64_t k) { return F::apply(first, y[k]); });
  } else if (scalars == 2) {
    fill_row<Out>(out, count, [=, second = *y](int64_t k) { return F::apply(x[k], second); });
  } else {
    std::fill_n(static_cast<Out*>(out), count, F::apply(*x, *y));
  }
}

template <class Word>
void blend_row(void* out, const void* const* in, unsigned scalars, int64_t count) {
  const auto* const mask = static_cast<const std::uint8_t*>(in[0]);
  const auto* const x = static_cast<const Word*>(in[1]);
  const auto* const y = static_cast<const Word*>(in[2]);
  const auto pick = [](std::uint8_t flag, Word a, Word b) { return flag != 0 ? a : b; };
  if (scalars == 0) {
    fill_row<Word>(out, count, [=](int64_t k) { return pick(mask[k], x[k], y[k]); });
  } else {
    fill_row<Word>(out, count, [=, other = *y](int64_t k) { return pick(mask[k], x[k], other); });
  }
}

template <class F>
RowOp make_row_op(DataType dtype) {
  const auto make = [&]<class T>() -> RowOp {
    constexpr DataType kType = data_type_of<T>();
    constexpr int kCost = kIsSlow<F> ? 32 : (F::kRealOnly ? 4 : 1);
    if constexpr (F::kArity == 1) {
      return {unary_row<F, T>, kType, {kType}, 0, kCost};
    } else {
      return {binary_row<F, T>, data_type_of<decltype(F::apply(T(), T()))>(), {kType, kType}, 0b11, kCost};
    }
  };
  return visit_functor_type<F>(dtype, make);
}

RowOp find_row_op(Functor functor, DataType dtype) {
#define NDOPS_MAKER(Name) make_row_op<functors::Name>,
  static constexpr std::array kMakers = {NDOPS_FOR_EACH_FUNCTOR(NDOPS_MAKER)};
#undef NDOPS_MAKER
  return kMakers[static_cast<std::size_t>(functor)](dtype);
}

RowOp find_blend(DataType dtype) {
  const DataType type = compute_type(dtype);
  return {size_of(type) == 4 ? blend_row<std::uint32_t> : blend_row<std::uint64_t>, type, {kBool, type, type}, 0b100};
}

}  // namespace
}  // namespace ndops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ndops::cpu {

HWY_EXPORT(find_row_op);
HWY_EXPORT(find_blend);

RowOp row_op(Functor functor, DataType dtype) { return NDOPS_DISPATCH(find_row_op)(functor, dtype); }
RowOp blend_row_op(DataType dtype) { return NDOPS_DISPATCH(find_blend)(dtype); }

}  // namespace ndops::cpu
#endif
