// Fused float32 kernels for the ops of ops/lstm_sequence.h. The weights are packed once for all steps. Samples don't
// depend on each other, so each thread takes its own through the whole sequence, and never waits for another.

#include "cpu/blocks.h"
#include "cpu/isa.h"
#include "cpu/packed_matrix.h"
#include "cpu/registration.h"
#include "cpu/threshold.h"
#include "ops/dense.h"
#include "ops/lstm_sequence.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/lstm.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "cpu/vector_math-inl.h"
#include "cpu/vector_rows-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ndops::cpu::HWY_NAMESPACE {
namespace {

/// Calls `body(d, k)` for vectors that cover a row. The last overlaps the one before, so no result may be an operand.
template <class Body>
HWY_INLINE void for_each_vector(int64_t count, const Body& body) {
  const hn::ScalableTag<float> d;
  const int64_t lanes = lanes_of(d);
  if (count >= lanes) {
    for (int64_t k = 0; k < count; k += lanes) body(d, std::min(k, count - lanes));
  } else {
    for (int64_t k = 0; k < count; ++k) body(hn::CappedTag<float, 1>(), k);
  }
}

/// A loop for each function, since the processor overlaps the vectors of a short loop and not those of a long one.
template <class Function>
HWY_NOINLINE void activate(Function function, const float* x, const float* more, float* out, int64_t count) {
  for_each_vector(count, [=](auto d, int64_t k) HWY_ATTR {
    hn::StoreU(vector_form(function, d, hn::Add(hn::LoadU(d, x + k), hn::LoadU(d, more + k))), d, out + k);
  });
}

/// One sample's step, whose four gates lie `apart`.
void step_forward(const float* sums, const float* product, const float* earlier, float* gates, int64_t apart, float* c,
                  float* h, int64_t units) {
  const auto activate_block = [&](auto function, int64_t block) {
    activate(function, sums + (block * units), product + (block * units), gates + (block * apart), units);
  };
  activate_block(functors::Sigmoid(), 0);
  activate_block(functors::Sigmoid(), 1);
  activate_block(functors::Tanh(), 2);
  activate_block(functors::Sigmoid(), 3);
  for_each_vector(units, [=](auto d, int64_t k) HWY_ATTR {
    const auto gate = [&](int64_t which) HWY_ATTR { return hn::LoadU(d, gates + (which * apart) + k); };
    const auto cell = hn::MulAdd(gate(1), hn::LoadU(d, earlier + k), hn::Mul(gate(0), gate(2)));
    hn::StoreU(cell, d, c + k);
    hn::StoreU(hn::Mul(gate(3), vector_form(functors::Tanh(), d, cell)), d, h + k);
  });
}

/// The same backwards. `of_c` goes in as the gradient of c and comes out as that of the earlier one. `spare` has room
/// for two rows.
void step_backward(const float* gates, int64_t apart, const float* earlier, const float* c, const float* of_h,
                   float* of_c, float* of_sums, float* spare, int64_t units) {
  for_each_vector(units, [=](auto d, int64_t k) HWY_ATTR {
    hn::StoreU(vector_form(functors::Tanh(), d, hn::LoadU(d, c + k)), d, spare + k);
  });
  for_each_vector(units, [=](auto d, int64_t k) HWY_ATTR {
    const auto at = [&](const float* row) HWY_ATTR { return hn::LoadU(d, row + k); };
    const auto one = hn::Set(d, 1.0F);
    const auto i = at(gates);
    const auto f = at(gates + apart);
    const auto g = at(gates + (2 * apart));
    const auto o = at(gates + (3 * apart));
    const auto squashed = at(spare);
    const auto of_squashed = hn::Mul(at(of_h), o);
    const auto of_cell = hn::MulAdd(of_squashed, hn::NegMulAdd(squashed, squashed, one), at(of_c));
    const auto of_g = hn::Mul(of_cell, i);
    const auto of_earlier = hn::Mul(of_cell, f);
    hn::StoreU(hn::Mul(of_g, hn::Mul(g, hn::Sub(one, i))), d, of_sums + k);
    hn::StoreU(hn::Mul(of_earlier, hn::Mul(at(earlier), hn::Sub(one, f))), d, of_sums + units + k);
    hn::StoreU(hn::Mul(of_g, hn::NegMulAdd(g, g, one)), d, of_sums + (2 * units) + k);
    hn::StoreU(hn::Mul(of_squashed, hn::Mul(squashed, hn::Sub(one, o))), d, of_sums + (3 * units) + k);
    hn::StoreU(of_earlier, d, spare + units + k);
  });
  std::copy_n(spare + units, units, of_c);
}

}  // namespace
}  // namespace ndops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ndops::cpu {
namespace {

HWY_EXPORT(step_forward);
HWY_EXPORT(step_backward);

constexpr int64_t kGateCount = 4;

blas::Matrix<const float> matrix_of(const ArrayView& view) {
  return {view.as<float>(), view.shape()[0], view.shape()[1], view.strides()[0], view.strides()[1]};
}

struct Sequence {
  Sequence(const KernelCall& call, const ArrayView& states, const ArrayView& counted)
      : steps(states.shape()[0]),
        batch(states.shape()[1]),
        units(states.shape()[2]),
        backwards(call.args[0].as_bool()),
        active(counted) {}

  /// Of the k-th step that the forward pass takes.
  int64_t time_of(int64_t k) const { return backwards ? steps - 1 - k : k; }
  /// The place of a sample's state in [T,N,H], and of its first gate in [T,4,N,H].
  int64_t state_at(int64_t time, int64_t sample) const { return ((time * batch) + sample) * units; }
  int64_t gates_at(int64_t time, int64_t sample) const { return state_at(kGateCount * time, sample); }
  bool is_active(int64_t time, int64_t sample) const {
    return !active.defined() || active.as<bool>()[(time * active.strides()[0]) + (sample * active.strides()[1])];
  }
  /// With fewer samples than twice this, the threads share each step's product instead.
  int64_t samples_per_thread() const {
    constexpr int64_t kFewestRowsAtFullSpeed = 4;
    return std::max(kFewestRowsAtFullSpeed, grain_for(steps * units * (32 + (units / 2))));
  }

  int64_t steps;
  int64_t batch;
  int64_t units;
  bool backwards;
  ArrayView active;
};

void forward(const KernelCall& call) {
  using Op = LstmSequence;
  const Sequence all(call, call.outputs[Op::kH], call.inputs[Op::kActive]);
  const int64_t units = all.units;
  const int64_t width = kGateCount * units;
  const int64_t apart = all.batch * units;
  const Dense sums(call.inputs[Op::kSums], kFloat32);
  const Dense initial_h(call.inputs[Op::kInitialH], kFloat32);
  const Dense initial_c(call.inputs[Op::kInitialC], kFloat32);
  std::optional<PackedMatrix> packed;
  const PackedMatrix& weights = call.prepared != nullptr ? *static_cast<const PackedMatrix*>(call.prepared)
                                                         : packed.emplace(matrix_of(call.inputs[Op::kWeights]));
  const auto step = NDOPS_DISPATCH(step_forward);
  parallel_for(all.batch, all.samples_per_thread(), [&](int64_t begin, int64_t end) {
    const int64_t rows = end - begin;
    const int64_t pitch = spread_stride(width);
    const Scratch product = Scratch::of<float>(rows * pitch);
    const float* earlier_h = initial_h.as<float>() + (begin * units);
    const float* earlier_c = initial_c.as<float>() + (begin * units);
    for (int64_t k = 0; k < all.steps; ++k) {
      const int64_t time = all.time_of(k);
      const int64_t first = all.state_at(time, begin);
      float* const h = call.outputs[Op::kH].as<float>() + first;
      float* const c = call.outputs[Op::kC].as<float>() + first;
      weights.multiply({earlier_h, rows, units, units}, {product.as<float>(), rows, width, pitch});
      for (int64_t row = 0; row < rows; ++row) {
        const int64_t at = row * units;
        float* const gates = call.outputs[Op::kGates].as<float>() + all.gates_at(time, begin + row);
        if (all.is_active(time, begin + row)) {
          step(sums.as<float>() + (kGateCount * (first + at)), product.as<float>() + (row * pitch), earlier_c + at,
               gates, apart, c + at, h + at, units);
          continue;
        }
        std::copy_n(earlier_h + at, units, h + at);
        std::copy_n(earlier_c + at, units, c + at);
        for (int64_t gate = 0; gate < kGateCount; ++gate) std::fill_n(gates + (gate * apart), units, 0.0F);
      }
      earlier_h = h;
      earlier_c = c;
    }
  });
}

/// Adds a sample's row of an incoming gradient, if there is one.
void add_given(float* total, const ArrayView& given, int64_t time, int64_t sample) {
  if (!given.defined()) return;
  const IntSpan strides = given.strides();
  const float* const row = given.as<float>() + (time * strides[0]) + (sample * strides[1]);
  for (int64_t k = 0, units = given.shape()[2], stride = strides[2]; k < units; ++k) total[k] += row[k * stride];
}

void backward(const KernelCall& call) {
  using Op = LstmSequenceBackward;
  const Sequence all(call, call.inputs[Op::kC], call.inputs[Op::kActive]);
  const int64_t units = all.units;
  const int64_t width = kGateCount * units;
  const Dense initial_c(call.inputs[Op::kInitialC], kFloat32);
  const Dense cells(call.inputs[Op::kC], kFloat32);
  const Dense gates(call.inputs[Op::kGates], kFloat32);
  const PackedMatrix weights(matrix_of(call.inputs[Op::kWeights]).transposed());
  const auto step = NDOPS_DISPATCH(step_backward);
  parallel_for(all.batch, all.samples_per_thread(), [&](int64_t begin, int64_t end) {
    const int64_t rows = end - begin;
    const Scratch memory = Scratch::of<float>((rows + 2) * units);
    float* const product = memory.as<float>();
    // In the result, rows of a power of two would all fall on the same sets of the L1 cache.
    const int64_t pitch = spread_stride(width);
    const Scratch spread = Scratch::of<float>(rows * pitch);
    float* const of_h = call.outputs[Op::kOfInitialH].as<float>() + (begin * units);
    float* const of_c = call.outputs[Op::kOfInitialC].as<float>() + (begin * units);
    std::fill_n(of_h, rows * units, 0.0F);
    std::fill_n(of_c, rows * units, 0.0F);
    for (int64_t k = all.steps - 1; k >= 0; --k) {
      const int64_t time = all.time_of(k);
      const float* const c = cells.as<float>() + all.state_at(time, begin);
      const float* const earlier = k == 0 ? initial_c.as<float>() + (begin * units)
                                          : cells.as<float>() + all.state_at(all.time_of(k - 1), begin);
      float* const of_sums = call.outputs[Op::kOfSums].as<float>() + (kGateCount * all.state_at(time, begin));
      for (int64_t row = 0; row < rows; ++row) {
        const int64_t at = row * units;
        float* const own = spread.as<float>() + (row * pitch);
        add_given(of_h + at, call.inputs[Op::kOfH], time, begin + row);
        add_given(of_c + at, call.inputs[Op::kOfC], time, begin + row);
        if (all.is_active(time, begin + row)) {
          step(gates.as<float>() + all.gates_at(time, begin + row), all.batch * units, earlier + at, c + at, of_h + at,
               of_c + at, own, product + (rows * units), units);
        } else {
          std::fill_n(own, width, 0.0F);
        }
        std::copy_n(own, width, of_sums + (row * width));
      }
      weights.multiply({spread.as<float>(), rows, width, pitch}, {product, rows, units, units});
      for (int64_t row = 0; row < rows; ++row) {
        if (all.is_active(time, begin + row)) std::copy_n(product + (row * units), units, of_h + (row * units));
      }
    }
  });
}

bool is_float32(ArraySpan inputs, const Args& /*args*/) { return inputs[0].dtype() == kFloat32; }

/// Only higher derivatives give the gates a gradient.
bool is_first_derivative(ArraySpan inputs, const Args& args) {
  return is_float32(inputs, args) && !inputs[LstmSequenceBackward::kOfGates].defined();
}

std::shared_ptr<const void> pack_weights(const ArrayView& weights, const Args& /*args*/) {
  return std::make_shared<const PackedMatrix>(matrix_of(weights));
}

[[maybe_unused]] const bool kAreRegistered =
    register_kernel("lstm.sequence", DeviceKind::kCpu,
                    {.run = forward,
                     .strided_inputs = true,
                     .accepts = is_float32,
                     .prepare = pack_weights,
                     .prepared_input = LstmSequence::kWeights}) &&
    register_kernel("lstm.sequence_backward", DeviceKind::kCpu,
                    {.run = backward, .strided_inputs = true, .accepts = is_first_derivative});

}  // namespace
}  // namespace ndops::cpu
#endif
