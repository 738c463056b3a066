// The inner loops of the primitives of one operand. The compiler vectorises the scalar functors for each instruction
// set; transcendental ones have a vector form instead.

#include "cpu/rows.h"

#include "cpu/blocks.h"
#include "cpu/isa.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/unary_rows.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "cpu/row_loop-inl.h"
#include "cpu/vector_functions-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ndops::cpu::HWY_NAMESPACE {
namespace {

template <class F>
concept HasVectorForm =
    HWY_TARGET != HWY_SCALAR && requires(hn::ScalableTag<float> d) { vector_form(F(), d, hn::Zero(d)); };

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

template <class F>
RowOp make_row_op([[maybe_unused]] DataType dtype) {
  if constexpr (F::kArity == 1) {
    return visit_functor_type<F>(dtype, []<class T>() -> RowOp {
      constexpr DataType kType = data_type_of<T>();
      return {unary_row<F, T>, kType, {kType}, 0, kCostOf<F>};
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

}  // namespace
}  // namespace ndops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ndops::cpu {

HWY_EXPORT(find_row_op);

RowOp unary_row_op(Functor functor, DataType dtype) { return NDOPS_DISPATCH(find_row_op)(functor, dtype); }

}  // namespace ndops::cpu
#endif
