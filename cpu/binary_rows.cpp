// The inner loops of the primitives of two or three operands, which the compiler vectorises for each instruction set.

#include "cpu/rows.h"

#include "cpu/blocks.h"
#include "cpu/isa.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/binary_rows.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "cpu/row_loop-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ndops::cpu::HWY_NAMESPACE {
namespace {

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
  } else if (scalars == 0b010) {
    fill_row<Word>(out, count, [=, first = *x](int64_t k) { return pick(mask[k], first, y[k]); });
  } else if (scalars == 0b100) {
    fill_row<Word>(out, count, [=, second = *y](int64_t k) { return pick(mask[k], x[k], second); });
  } else {
    fill_row<Word>(out, count, [=, first = *x, second = *y](int64_t k) { return pick(mask[k], first, second); });
  }
}

template <class F>
RowOp make_row_op([[maybe_unused]] DataType dtype) {
  if constexpr (F::kArity == 2) {
    return visit_functor_type<F>(dtype, []<class T>() -> RowOp {
      constexpr DataType kType = data_type_of<T>();
      return {binary_row<F, T>, data_type_of<decltype(F::apply(T(), T()))>(), {kType, kType}, 0b11, kCostOf<F>};
    });
  } else {
    return {};
  }
}

RowOp find_row_op(Functor functor, DataType dtype) {
#define NDOPS_MAKER(Name) make_row_op<functors::Name>,
  static constexpr std::array kMakers = {NDOPS_FOR_EACH_FUNCTOR(NDOPS_MAKER)};
#undef NDOPS_MAKER
  return kMakers[static_cast<std::size_t>(functor)](dtype);
}

RowOp find_blend(DataType dtype) {
  const DataType type = compute_type(dtype);
  return {size_of(type) == 4 ? blend_row<std::uint32_t> : blend_row<std::uint64_t>, type, {kBool, type, type}, 0b110};
}

}  // namespace
}  // namespace ndops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ndops::cpu {

HWY_EXPORT(find_row_op);
HWY_EXPORT(find_blend);

RowOp binary_row_op(Functor functor, DataType dtype) { return NDOPS_DISPATCH(find_row_op)(functor, dtype); }
RowOp blend_row_op(DataType dtype) { return NDOPS_DISPATCH(find_blend)(dtype); }

}  // namespace ndops::cpu
#endif
