#include "blas/cuda/cublas.h"
#include "blas/layout.h"
#include "cuda/backend.h"
#include "cuda/families.h"
#include "cuda/finisher.h"
#include "cuda/map.h"
#include "ops/compute_type.h"
#include "ops/dense.h"

namespace ndops::cuda {
namespace {

/// The operand where it lies if cuBLAS can read it so, else a C-order copy.
blas::DeviceMatrices matrices_of(const ArrayView& view, std::optional<Dense>& copy, Device device) {
  const int last = view.rank() - 1;
  Axes batch = merged_axes(view, 0, last - 1);
  const bool is_readable =
      batch.size() <= 1 && (batch.empty() || batch[0].strides[0] >= 0) &&
      blas::can_read(view.shape()[last - 1], view.shape()[last], view.strides()[last - 1], view.strides()[last]);
  if (is_readable) return {view.data, view.strides()[last - 1], view.strides()[last], pop_axis(batch).strides[0]};
  const int64_t columns = view.shape()[last];
  return {copy.emplace(view, view.dtype(), device).view().data, columns, 1, view.shape()[last - 1] * columns};
}

blas::DeviceProduct sizes_of(const ArrayView& a, const ArrayView& c) {
  const int64_t rows = c.shape()[c.rank() - 2];
  return {c.dtype(), c.size() / (rows * c.shape().back()), rows, a.shape().back(), c.shape().back(), {}, {}, c.data};
}

bool try_cublas(const ArrayView& a, const ArrayView& b, const ArrayView& c, Device device, const void* bias = nullptr,
                bool relu = false) {
  if (!is_floating(c.dtype()) || a.size() == 0) return false;
  std::optional<Dense> a_copy;
  std::optional<Dense> b_copy;
  blas::DeviceProduct product = sizes_of(a, c);
  product.a = matrices_of(a, a_copy, device);
  product.b = matrices_of(b, b_copy, device);
  product.bias = bias;
  product.relu = relu;
  return blas::multiply(product, device);
}

void multiply_arrays(const ArrayView& a, const ArrayView& b, const ArrayView& c, Device device) {
  if (try_cublas(a, b, c, device)) return;
  const DataType dtype = compute_type(c.dtype());
  const Dense left(a, dtype, device);
  const Dense right(b, dtype, device);
  const Dense result(c, dtype, device, Dense::Start::kUninitialised);
  const blas::DeviceProduct sizes = sizes_of(a, c);
  multiply(queue_of(device), dtype, left.view().data, right.view().data, result.view().data, sizes.batch, sizes.rows,
           sizes.depth, sizes.columns);
  result.copy_back();
}

void matrix_product(const KernelCall& call) {
  multiply_arrays(call.inputs[0], call.inputs[1], call.outputs[0], call.device);
}

void fused_product(const KernelCall& call) {
  const Finisher finisher(call);
  const FinishJob& job = finisher.job();
  // A pass over the result adds the bias for nothing.
  const bool has_bias_alone = job.bias != nullptr && job.residual == nullptr && job.activation == Activation::kNone;
  if (has_bias_alone && try_cublas(call.inputs[0], call.inputs[1], call.outputs[0], call.device, job.bias)) return;
  matrix_product(call);
  finisher.finish_in_place();
}

/// Two matrices and a vector of one floating type.
bool is_dense_layer(ArraySpan inputs, bool transposes_weights) {
  const NDArray& x = inputs[0];
  const NDArray& w = inputs[1];
  const NDArray& bias = inputs[2];
  return is_floating(x.dtype()) && w.dtype() == x.dtype() && bias.dtype() == x.dtype() && x.rank() == 2 &&
         w.rank() == 2 && bias.shape() == IntSpan{w.extent(transposes_weights ? 0 : 1)};
}

ShapeInfo oriented(const ArrayView& m, bool transposes) {
  if (!transposes) return *m.info;
  return {m.dtype(), {m.shape()[1], m.shape()[0]}, {m.strides()[1], m.strides()[0]}};
}

void dense_layer(const KernelCall& call, bool transposes_x, bool transposes_weights, bool has_relu) {
  const ShapeInfo x_layout = oriented(call.inputs[0], transposes_x);
  const ShapeInfo w_layout = oriented(call.inputs[1], transposes_weights);
  const ArrayView x{call.inputs[0].data, &x_layout};
  const ArrayView w{call.inputs[1].data, &w_layout};
  const ArrayView& out = call.outputs[0];
  const Dense bias(call.inputs[2], out.dtype(), call.device);
  // cuBLASLt's ReLU turns NaN into 0, which would hide a diverged model, so the caller has to allow it.
  const bool fuses_relu = has_relu && call.arg("may_drop_nan").as_bool();
  if (try_cublas(x, w, out, call.device, bias.view().data, fuses_relu)) {
    if (fuses_relu) return;
  } else {
    multiply_arrays(x, w, out, call.device);
    map(Functor::kAdd, out, std::array{out, bias.view()}, call.device);
  }
  if (!has_relu) return;
  const Dense zero(out.dtype(), {}, call.device);
  fill(queue_of(call.device), zero.view().data, out.dtype(), 1, 0);
  map(Functor::kMaximum, out, std::array{out, zero.view()}, call.device);
}

}  // namespace

void add_matrix_kernels() {
  add_kernel("matrix_product", {.run = matrix_product, .strided_inputs = true, .takes_halves = true});
  add_kernel("fused.product", {.run = fused_product, .strided_inputs = true, .takes_halves = true});
  add_kernel(
      "xw_plus_b",
      {.run = [](const KernelCall& call) { dense_layer(call, call.args[0].as_bool(), call.args[1].as_bool(), false); },
       .strided_inputs = true,
       .takes_halves = true,
       .accepts = [](ArraySpan inputs, const Args& args) { return is_dense_layer(inputs, args[1].as_bool()); }});
  add_kernel("relu_layer",
             {.run = [](const KernelCall& call) { dense_layer(call, false, false, true); },
              .strided_inputs = true,
              .takes_halves = true,
              .accepts = [](ArraySpan inputs,
                            const Args& args) { return args[0].as_float() == 0 && is_dense_layer(inputs, false); }});
}

}  // namespace ndops::cuda
