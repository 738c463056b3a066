#include "cpu/blocks.h"
#include "cpu/map.h"
#include "cpu/packed_matrix.h"
#include "cpu/registration.h"
#include "cpu/threshold.h"
#include "ndops/array/parallel.h"

namespace ndops::cpu {
namespace {

template <class T>
blas::Matrix<T> matrix_at(const ArrayView& view, int64_t offset = 0) {
  const int last = view.rank() - 1;
  return {view.as<T>() + offset, view.shape()[last - 1], view.shape()[last], view.strides()[last - 1],
          view.strides()[last]};
}

/// The operand where it lies if `is_usable` accepts its layout, else a C-order copy.
template <class IsUsable>
ArrayView operand(const ArrayView& view, DataType dtype, std::optional<Dense>& copy, const IsUsable& is_usable) {
  return view.dtype() == dtype && is_usable(matrix_at<std::byte>(view)) ? view : copy.emplace(view, dtype).view();
}

bool suits_blas(const blas::Matrix<std::byte>& m) {
  return blas::can_read(m.rows, m.columns, m.row_stride, m.column_stride);
}
bool suits_any(const blas::Matrix<std::byte>& /*m*/) { return true; }

/// Unsigned, so that it wraps.
template <class Word>
void multiply_integers(const blas::Matrix<const Word>& a, const blas::Matrix<const Word>& b,
                       const blas::Matrix<Word>& c) {
  parallel_for(c.rows, grain_for(b.rows * b.columns), [&](int64_t begin, int64_t end) {
    const int64_t columns = c.columns;
    for (int64_t row = begin; row < end; ++row) {
      Word* const sums = c.data + (row * c.row_stride);
      std::fill_n(sums, columns, 0);
      for (int64_t k = 0; k < a.columns; ++k) {
        const Word factor = a.data[(row * a.row_stride) + k];
        const Word* const terms = b.data + (k * b.row_stride);
        for (int64_t column = 0; column < columns; ++column) sums[column] += factor * terms[column];
      }
    }
  });
}

/// Calls `multiply(at)` with the offsets of each matrix in `operands`, of which the first is a and the second c.
template <class Multiply>
void for_each_matrix(std::span<const ArrayView> operands, const Multiply& multiply) {
  const ArrayView& c = operands[1];
  Axes batch = axes_of(c.shape(), {});
  batch.resize(c.rank() - 2);
  for (std::size_t k = 0; k < batch.size(); ++k) {
    for (std::size_t n = 0; n < operands.size(); ++n) batch[k].strides[n] = operands[n].strides()[k];
  }
  merge_axes(batch);
  const auto multiply_range = [&](int64_t begin, int64_t end) {
    Cursor at(batch, begin);
    for (int64_t k = begin; k < end; ++k, at.next()) multiply(at);
  };
  // Threads take whole matrices if that keeps them evenly busy, and otherwise share each one.
  const int64_t count = count_of(batch);
  if (count % thread_count() == 0 || count >= int64_t{4} * thread_count()) {
    constexpr int64_t kCostOfACall = 256;
    const int64_t work = c.size() / count * ceil_div(operands[0].shape().back(), kProductsPerAddition);
    parallel_for(count, grain_for(work + kCostOfACall), multiply_range);
  } else {
    multiply_range(0, count);
  }
}

/// For `matrix_product` and, with an epilogue, `fused.product`.
void multiply_floats(const KernelCall& call, const Epilogue& epilogue) {
  const auto input = [&](std::size_t k) { return k < call.inputs.size() ? call.inputs[k] : ArrayView(); };
  std::array<std::optional<Dense>, 4> copies;
  const auto* const packed = static_cast<const PackedMatrix*>(call.prepared);
  const Dense result(call.outputs[0], kFloat32, call.device, Dense::Start::kUninitialised);
  const ArrayView& c = result.view();
  const ArrayView a = operand(input(0), kFloat32, copies[0], suits_any);
  const ArrayView b = packed != nullptr ? input(1) : operand(input(1), kFloat32, copies[1], suits_any);
  const ArrayView bias = input(Epilogue::kBias);
  const float* const biases = bias.defined() ? copies[2].emplace(bias, kFloat32).as<float>() : nullptr;
  const bool has_residual = input(Epilogue::kResidual).defined();
  const ArrayView residual =
      has_residual ? operand(input(Epilogue::kResidual), kFloat32, copies[3], has_contiguous_rows<std::byte>) : c;
  for_each_matrix(std::array{a, c, b, residual}, [&](const Cursor& at) {
    const blas::Matrix<const float> added = matrix_at<const float>(residual, at[3]);
    const Finish finish{epilogue, biases, has_residual ? added.data : nullptr, added.row_stride};
    blas::Matrix<float> to = matrix_at<float>(c, at[1]);
    to.column_stride = 1;
    if (packed != nullptr) {
      packed->multiply(matrix_at<const float>(a, at[0]), to, finish);
    } else {
      multiply(matrix_at<const float>(a, at[0]), matrix_at<const float>(b, at[2]), to, finish);
    }
  });
  result.copy_back();
}

template <class T>
void multiply_others(const KernelCall& call, DataType dtype) {
  std::optional<Dense> a_copy;
  std::optional<Dense> b_copy;
  const auto is_usable = is_floating(dtype) ? suits_blas : has_contiguous_rows<std::byte>;
  const ArrayView a = operand(call.inputs[0], dtype, a_copy, is_usable);
  const ArrayView b = operand(call.inputs[1], dtype, b_copy, is_usable);
  const Dense result(call.outputs[0], dtype, call.device, Dense::Start::kUninitialised);
  const ArrayView& c = result.view();
  for_each_matrix(std::array{a, c, b}, [&](const Cursor& at) {
    if constexpr (std::is_floating_point_v<T>) {
      blas::multiply(matrix_at<const T>(a, at[0]), matrix_at<const T>(b, at[2]), matrix_at<T>(c, at[1]));
    } else {
      multiply_integers(matrix_at<const T>(a, at[0]), matrix_at<const T>(b, at[2]), matrix_at<T>(c, at[1]));
    }
  });
  result.copy_back();
}

void matrix_product(const KernelCall& call) {
  const DataType dtype = compute_type(call.outputs[0].dtype());
  if (dtype == kFloat32) {
    multiply_floats(call, {});
  } else if (dtype == kFloat64) {
    multiply_others<double>(call, dtype);
  } else if (size_of(dtype) == 4) {
    multiply_others<std::uint32_t>(call, dtype);
  } else {
    multiply_others<std::uint64_t>(call, dtype);
  }
}

void fused_product(const KernelCall& call) { multiply_floats(call, Epilogue::from(call.args)); }

bool computes_in_float32(ArraySpan inputs, const Args& /*args*/) { return compute_type(inputs[0].dtype()) == kFloat32; }

std::shared_ptr<const void> pack_weights(const ArrayView& weights, const Args& /*args*/) {
  constexpr int64_t kNarrowest = 8;  // Below this, most of a panel would be padding.
  if (weights.rank() != 2 || compute_type(weights.dtype()) != kFloat32 || weights.shape()[1] < kNarrowest)
    return nullptr;
  std::optional<Dense> copy;
  const ArrayView floats = operand(weights, kFloat32, copy, suits_any);
  return std::make_shared<const PackedMatrix>(matrix_at<const float>(floats));
}

NDOPS_CPU_KERNEL(matrix_product, {.run = matrix_product,
                                  .strided_inputs = true,
                                  .takes_halves = true,
                                  .prepare = pack_weights,
                                  .prepared_input = 1,
                                  .prepared_replaces_input = true});

[[maybe_unused]] const bool kFusedIsRegistered = register_kernel("fused.product", DeviceKind::kCpu,
                                                                 {.run = fused_product,
                                                                  .strided_inputs = true,
                                                                  .takes_halves = true,
                                                                  .accepts = computes_in_float32,
                                                                  .prepare = pack_weights,
                                                                  .prepared_input = 1,
                                                                  .prepared_replaces_input = true});

}  // namespace
}  // namespace ndops::cpu
