// What goes to cuBLASLt and cuDNN, with its fallbacks, and the fused kernels.

#include <cmath>

#include "device_test.h"
#include "ndops/ops/autodiff.h"
#include "ndops/ops/elementwise.h"
#include "ndops/ops/nn.h"
#include "ndops/ops/registry.h"

namespace ndops::test {
namespace {

using Matmul = DeviceTest;
using Windows = DeviceTest;
using Normalization = DeviceTest;

TEST_F(Matmul, OperandsMayBeTransposedPitchedBatchedAndBroadcast) {
  for (const DataType dtype : {kFloat32, kFloat64, kFloat16, kBFloat16, kInt32, kInt8}) {
    const auto expect_product = [](const NDArray& a, const NDArray& b) {
      expect_as_on_cpu(describe(a) + " @ " + describe(b), [&] { return matmul(a, b); });
    };
    const auto forms = [&](int64_t rows, int64_t columns) {
      return Arrays{whole(dtype, {rows, columns}), whole(dtype, {columns, rows}).transpose(),
                    whole(dtype, {rows, columns + 3})(Slice{}, Slice{1, columns + 1}),
                    whole(dtype, {rows, columns})(Slice{.step = -1})};
    };
    for (const auto& [rows, depth, columns] : {std::array{33, 17, 21}, {16, 64, 32}, {1, 19, 5}, {7, 1, 1}}) {
      for (const NDArray& a : forms(rows, depth)) {
        for (const NDArray& b : forms(depth, columns)) expect_product(a, b);
      }
    }
    const NDArray batch = whole(dtype, {2, 3, 9, 16});
    expect_product(batch, whole(dtype, {2, 3, 16, 5}));
    expect_product(batch, batch.permute({0, 1, 3, 2}));
    expect_product(batch, whole(dtype, {2, 1, 16, 8}));
    expect_product(batch, whole(dtype, {16, 8}));
    expect_product(batch, whole(dtype, {16}));
    expect_product(whole(dtype, {4, 9}), batch);
    expect_product(batch(0, Slice{.step = -1}), whole(dtype, {3, 16, 4}));
    expect_product(whole(dtype, {9, 1}).broadcast_to({9, 16}), whole(dtype, {1, 4}).broadcast_to({16, 4}));
    expect_product(whole(dtype, {5, 0}), whole(dtype, {0, 7}));
    // Parts of so long a sum would round if they were added up in a half type.
    expect_product(whole(dtype, {8, 8192}, 0, 3), whole(dtype, {8192, 8}, 0, 3));
    expect_product(whole(dtype, {130, 72}), whole(dtype, {72, 136}));
  }
}

TEST_F(Matmul, Float32KeepsItsPrecisionUnlessTf32IsAllowed) {
  // TF32 drops the last term, which makes every product too small by 2^-11.
  const auto filled = [](IntSpan shape) { return NDArray::full(shape, 1 + 0x1p-12); };
  const NDArray a = filled({128, 128});
  const NDArray image = filled({2, 10, 10, 32});
  const NDArray window = filled({3, 3, 32, 32});
  for (const bool allowed : {false, true, false}) {
    set_allow_tf32(allowed);
    const Tolerance tolerance{.of_itself = allowed ? 0x1p-10 : roundings(kFloat32, 128)};
    const std::string what = allowed ? " with TF32" : " without TF32";
    expect_as_on_cpu("matmul" + what, [&] { return matmul(a, a); }, tolerance);
    expect_as_on_cpu("xw_plus_b" + what, [&] { return xw_plus_b(a, a, a(0)); }, tolerance);
    expect_as_on_cpu(
        "conv2d" + what, [&] { return conv2d(image, window, {.data_format = DataFormat::kNHWC}); }, tolerance);
  }
}

TEST_F(Matmul, DenseLayersAddTheirBiasAndKeepNan) {
  for (const DataType dtype : kFloatingTypes) {
    for (const auto& [rows, depth, columns] : {std::array{33, 17, 21}, {64, 128, 32}, {1, 8, 1}, {3, 0, 8}}) {
      // Small enough for a half type to hold the product, which the CPU stores before it adds the bias.
      const NDArray x = whole(dtype, {rows, depth}, -1, 1);
      const NDArray w = whole(dtype, {depth, columns}, -1, 1);
      const NDArray biases = whole(dtype, {2 * columns});
      const std::string what = text(x.spec(), " @ ", w.spec());
      // The same plan must serve biases at other addresses.
      for (const NDArray& bias : {biases(Slice{0, columns}), biases(Slice{columns}), biases(Slice{1, columns + 1}),
                                  biases(Slice{.step = 2})}) {
        expect_as_on_cpu("xw_plus_b of " + what, [&] { return xw_plus_b(x, w, bias); });
        expect_as_on_cpu("relu_layer in one pass of " + what, [&] { return relu_layer(x, w, bias, true); });
        expect_as_on_cpu("relu_layer of " + what, [&] { return relu_layer(x, w, bias); });
      }
      const NDArray bias = whole(dtype, {columns});
      const Arrays flipped = {x.transpose().dup(), w.transpose().dup(), bias};
      expect_as_on_cpu("transposed " + what, [&] {
        return call_op("xw_plus_b", flipped, {{"transpose_x", true}, {"transpose_weights", true}}).front();
      });
      if (depth > 0) x.set({0, 0}, kNan);
      bias.set({columns - 1}, kNan);
      expect_as_on_cpu("relu_layer with NaN of " + what, [&] { return relu_layer(x, w, bias); });
    }
  }
}

/// A window that slides over [images, input..., channels].
struct Sliding {
  Dims x_shape;
  Dims window;
  Dims strides;
  Dims dilations;
  Dims pad_before;
  Dims pad_after;
  int64_t outputs;  ///< This and `groups` are for convolution only.
  int64_t groups = 1;

  Dims input() const { return join({IntSpan(x_shape).subspan(1, window.size())}); }
  NDArray run(const char* op, const char* mode, ArraySpan inputs, const Dims& extents = {}) const {
    const Keyword own = std::string_view(op) == "pool" ? Keyword{"window", window} : Keyword{"groups", groups};
    return call_op(op, inputs,
                   {{"mode", mode},
                    own,
                    {"extents", extents},
                    {"strides", strides},
                    {"dilations", dilations},
                    {"pad_before", pad_before},
                    {"pad_after", pad_after}})
        .front();
  }
  void expect_agreement(const char* op, const char* mode, ArraySpan inputs, const Dims& extents,
                        Tolerance tolerance = {}) const {
    expect_as_on_cpu(
        text(op, " ", mode, " in ", inputs[0].dtype(), " of ", IntSpan(x_shape), " with window ", IntSpan(window)),
        [&] { return run(op, mode, inputs, extents); }, tolerance);
  }
};

const std::vector<Sliding> kSlidings = {
    {{2, 13, 11, 8}, {3, 3}, {1, 1}, {1, 1}, {1, 1}, {1, 1}, 16},
    {{3, 12, 14, 3}, {2, 2}, {2, 2}, {1, 1}, {0, 0}, {0, 0}, 5},
    {{2, 12, 10, 5}, {3, 3}, {2, 2}, {1, 1}, {0, 0}, {1, 1}, 7},    // padded only at the end
    {{2, 11, 9, 6}, {3, 2}, {2, 1}, {1, 2}, {2, 0}, {0, 3}, 9, 3},  // uneven, dilated and grouped
    {{2, 10, 9, 6}, {2, 3}, {1, 2}, {2, 1}, {1, 1}, {1, 1}, 6, 6},  // depthwise
    {{1, 9, 8, 12}, {1, 1}, {3, 3}, {1, 1}, {0, 0}, {0, 0}, 10},    // skips part of the input
    {{2, 2, 3, 2}, {3, 3}, {1, 1}, {1, 1}, {5, 0}, {1, 7}, 3},      // mostly padding
    {{3, 200, 4}, {5}, {3}, {1}, {2}, {2}, 10, 2},
    {{2, 90, 4}, {4}, {1}, {2}, {6}, {0}, 3},  // causal
    {{2, 5, 6, 7, 3}, {3, 3, 3}, {1, 2, 1}, {1, 1, 1}, {1, 1, 1}, {1, 1, 1}, 8},
    {{1, 6, 5, 7, 4}, {2, 3, 2}, {1, 1, 2}, {2, 1, 1}, {1, 0, 1}, {0, 2, 0}, 6, 2},
};

TEST_F(Windows, ConvolutionAndBothGradientsAgree) {
  for (const DataType dtype : kFloatingTypes) {
    // Whole numbers are exact, except where cuDNN stores part of a sum in a half type.
    const Tolerance tolerance{.of_largest = roundings(dtype, 0)};
    for (const Sliding& each : kSlidings) {
      const NDArray x = whole(dtype, each.x_shape);
      const NDArray w = whole(dtype, join({each.window, {x.extent(-1) / each.groups, each.outputs}}));
      const NDArray y = whole(dtype, each.run("convolution", "forward", {x, w}).shape());
      each.expect_agreement("convolution", "forward", {x, w}, {}, tolerance);
      each.expect_agreement("convolution", "input_gradient", {y, w}, each.input(), tolerance);
      each.expect_agreement("convolution", "weight_gradient", {x, y}, each.window, tolerance);
      // A Winograd or Fourier transform would spread it to windows that don't hold it.
      x.set(Dims::filled(x.rank(), 0), kNan);
      each.expect_agreement("convolution", "forward", {x, w}, {}, tolerance);
    }
  }
}

TEST_F(Windows, PoolingAndItsGradientsAgreeOnTiesAndInfinities) {
  for (const DataType dtype : kFloatingTypes) {
    // cuDNN divides a sum by the window's size, and it is multiplied again.
    const Tolerance tolerance{.of_largest = roundings(dtype, 8)};
    for (const Sliding& each : kSlidings) {
      const NDArray tied = whole(dtype, each.x_shape);
      const NDArray y = whole(dtype, each.run("pool", "max", {tied}).shape());
      each.expect_agreement("pool", "sum", {tied}, {}, tolerance);
      each.expect_agreement("pool", "spread", {y}, each.input(), tolerance);
      const NDArray other = whole(dtype, each.x_shape, -99, 99);
      for (const NDArray& x : {tied, where(tied < 3, -kInfinity, tied), where(tied == 0, kNan, tied)}) {
        each.expect_agreement("pool", "max", {x}, {});
        each.expect_agreement("pool", "route_back", {x, y}, {});
        each.expect_agreement("pool", "route", {x, other}, {});
      }
    }
  }
}

TEST_F(Windows, AConvolutionalLayerTrainsAlikeInBothDataFormats) {
  for (const DataFormat format : {DataFormat::kNCHW, DataFormat::kNHWC}) {
    const NDArray x = random.reals(kFloat32, {3, 8, 8, 8});
    const Arrays parameters = {x, random.reals(kFloat32, {6, 8, 3, 3}), random.reals(kFloat32, {6})};
    const auto layer = [&](ArraySpan p) {
      const NDArray y = conv2d(
          p[0], p[1], p[2], {.padding = Padding::kSame, .data_format = format, .weight_format = WeightFormat::kOIHW});
      return square(avgpool2d(y, {.window = {3, 3}, .padding = Padding::kSame, .data_format = format}));
    };
    for (std::size_t k = 0; k < parameters.size(); ++k) {
      expect_as_on_cpu(text("gradient ", k), [&] { return value_and_grad(layer, parameters).grads[k]; },
                       {.of_largest = roundings(kFloat32, 128)});
    }
  }
}

/// Rows for a warp and for a block, in vectors and not, and one too long for the fused kernels.
const std::vector<Dims> kRows = {{5, 1},   {37, 10},  {9, 256},  {5, 40},   {3, 392},          {3, 5, 1001},
                                 {3, 776}, {3, 4096}, {2, 6152}, {2, 9001}, {1, (1 << 18) + 1}};

TEST_F(Normalization, SoftmaxAgreesOnRowsOfAnyLengthAndWithMasks) {
  for (const DataType dtype : kFloatingTypes) {
    // The difference from the maximum is rounded, and the exponential turns that into up to 8 units on each side.
    const double error = roundings(dtype, 64);
    const auto expect_both = [&](const NDArray& x, int64_t axis) {
      const std::string what = text("softmax of ", describe(x), " along ", axis);
      expect_as_on_cpu(what, [&] { return softmax(x, axis); }, {.of_itself = error});
      expect_as_on_cpu("log_" + what, [&] { return log_softmax(x, axis); }, {.of_largest = error});
    };
    for (const Dims& shape : kRows) expect_both(random.reals(dtype, shape, 96, 104), -1);
    const NDArray x = random.reals(dtype, {6, 264}, -4, 4);
    expect_both(x, 0);
    expect_both(x.reshape({-1})(Slice{1, 257}), -1);
    x(0, Slice{0, 200}).assign(-kInfinity);
    x(1).assign(-kInfinity);
    x.set({2, 263}, kNan);
    x.set({3, 5}, kInfinity);
    expect_both(x, -1);
  }
}

TEST_F(Normalization, LayerNormAgreesOnRowsFarFromZero) {
  for (const DataType dtype : kFloatingTypes) {
    for (const Dims& shape : kRows) {
      // The mean's rounding grows by mean / deviation, about 30. A variance from raw squares would lose 30 times more.
      const Tolerance tolerance{.of_largest = roundings(dtype, 128)};
      const NDArray x = random.reals(dtype, shape, 15, 17);
      const NDArray gain = random.reals(dtype, {shape.back() + 1});
      const NDArray bias = random.reals(dtype, {shape.back()});
      expect_as_on_cpu(describe(x), [&] { return layer_norm(x, gain(Slice{0, -1}), bias); }, tolerance);
      expect_as_on_cpu(
          describe(x) + " with an unaligned gain", [&] { return layer_norm(x, gain(Slice{1})); }, tolerance);
    }
  }
}

TEST_F(Normalization, BatchNormAgreesAlongAnyAxis) {
  for (const DataType dtype : kFloatingTypes) {
    const Tolerance tolerance{.of_largest = roundings(dtype, 16)};
    for (const Dims& shape : {Dims{7}, Dims{33, 10}, Dims{3, 8, 5, 16}, Dims{66000, 2, 1}}) {
      const NDArray x = random.reals(dtype, shape);
      for (int axis = x.size() > 10000 ? 1 : 0; axis < x.rank(); ++axis) {
        const NDArray p = random.reals(dtype, {4, x.extent(axis)}, 0.5, 2);
        const std::string what = text(x.spec(), " along ", axis);
        expect_as_on_cpu(what, [&] { return batchnorm(x, p(0), p(1), p(2), p(3), axis); }, tolerance);
        expect_as_on_cpu(what + " unscaled", [&] { return batchnorm(x, p(0), p(1), {}, {}, axis, 0); }, tolerance);
      }
    }
  }
}

}  // namespace
}  // namespace ndops::test
