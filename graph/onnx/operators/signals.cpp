// Fourier transforms, windows and mel filters. The transform is made of ordinary ops, so it has gradients and runs on
// every device. Its tables depend on no input, so a plan computes them once.

#include <bit>
#include <numbers>

#include "graph/onnx/operator.h"
#include "graph/onnx/operators/numbers.h"
#include "ndops/ops/math.h"
#include "ndops/ops/nn.h"
#include "ndops/ops/rearrange.h"
#include "ndops/ops/shapes.h"
#include "ops/primitives.h"

namespace ndops::onnx {
namespace {

constexpr double kTurn = 2 * std::numbers::pi;
/// Up to this length, one product with the whole matrix is quicker than several steps.
constexpr int64_t kLongestDirect = 128;
constexpr int64_t kLargestRadix = 64;

/// Real numbers have no `im`.
struct Complex {
  NDArray re;
  NDArray im;

  template <class Function>
  Complex map(const Function& function) const {
    return {function(re), im.defined() ? function(im) : NDArray()};
  }
  Complex in_shape(IntSpan shape) const {
    return map([&](const NDArray& part) { return reshaped(part, shape); });
  }
  /// Cut or padded with zeros to that length along the last axis.
  Complex resized(int64_t length) const {
    const int last = re.rank() - 1;
    const Dims paddings = join({Dims::filled((2 * last) + 1), {length - re.extent(last)}});
    return map(
        [&](const NDArray& part) { return paddings.back() > 0 ? pad(part, paddings) : narrow(part, last, 0, length); });
  }
};

/// x times y under a product of real arrays. y isn't real.
template <class Times>
Complex product(const Complex& x, const Complex& y, const Times& times) {
  if (!x.im.defined()) return {times(x.re, y.re), times(x.re, y.im)};
  return {times(x.re, y.re) - times(x.im, y.im), times(x.re, y.im) + times(x.im, y.re)};
}

Complex operator*(const Complex& x, const Complex& y) { return product(x, y, multiply); }

/// The sums over j of x[j] * exp(sign * 2 pi i * j * k / n), along the last axis.
class Transform {
 public:
  Transform(double sign, DataType dtype) : sign_(sign), dtype_(dtype) {}

  /// For k below `bins`.
  Complex operator()(const Complex& x, int64_t bins) const {
    const int64_t n = x.re.extent(-1);
    if (n <= kLongestDirect) {
      return product(x, table(n, bins, n),
                     [](const NDArray& rows, const NDArray& roots) { return matmul(rows, roots); });
    }
    int64_t radix = kLargestRadix;
    while (n % radix != 0 || radix * radix > n) --radix;
    return (radix > 1 ? by_factors(x, radix, n / radix) : by_convolution(x, n)).resized(bins);
  }

 private:
  /// The angles are reduced as integers, so they stay accurate at any length.
  Complex roots(const NDArray& powers, int64_t n) const {
    const NDArray angles = (powers % n).as_type(kFloat64) * (sign_ * kTurn / static_cast<double>(n));
    return {cos(angles).as_type(dtype_), sin(angles).as_type(dtype_)};
  }

  Complex table(int64_t rows, int64_t columns, int64_t n) const {
    return roots(expand_dims(iota(rows), 1) * iota(columns), n);
  }

  /// Cooley and Tukey's step: with each signal as a matrix, transform the columns, turn each element, transform the
  /// rows, and read the result column by column.
  Complex by_factors(const Complex& x, int64_t rows, int64_t columns) const {
    const int64_t count = x.re.size() / (rows * columns);
    const Complex first =
        product(x.in_shape({count, rows, columns}), table(rows, rows, rows),
                [](const NDArray& matrices, const NDArray& roots) { return matmul(roots, matrices); });
    const Complex second = (*this)(first * table(rows, columns, rows * columns), columns);
    return second.map([](const NDArray& part) { return move_axis(part, 1, 2); }).in_shape(x.re.shape());
  }

  /// Bluestein's way for a length without small factors: 2jk = j^2 + k^2 - (k - j)^2 makes the transform a
  /// convolution, which may be padded to a power of two.
  Complex by_convolution(const Complex& x, int64_t n) const {
    const auto padded = static_cast<int64_t>(std::bit_floor<std::uint64_t>(checked_multiply(n - 1, 4)));
    const Transform opposite(-sign_, dtype_);
    const Complex chirp = roots(square(iota(n)), 2 * n);
    const Complex filter = opposite.roots(square(minimum(iota(padded), padded - iota(padded))), 2 * n);
    const Complex response = (*this)(filter, padded).map([&](const NDArray& part) { return part / padded; });
    return opposite((*this)((x * chirp).resized(padded), padded) * response, n) * chirp;
  }

  double sign_;
  DataType dtype_;
};

/// The last axis holds a real part, or both parts.
Complex parts_of(const NDArray& x) {
  require(x.rank() >= 2 && (x.extent(-1) == 1 || x.extent(-1) == 2),
          "the signal needs a last axis of 1 for real or 2 for complex numbers, but has shape ", x.shape());
  const NDArray parts = move_axis(as_working_reals(x), -1, 0);
  return {parts[0], x.extent(-1) == 2 ? parts[1] : NDArray()};
}

NDArray joined(const Complex& x, DataType dtype) {
  return (x.im.defined() ? stack({x.re, x.im}, -1) : expand_dims(x.re, -1)).as_type(dtype);
}

Complex spectrum(const Complex& x, bool is_one_sided) {
  const int64_t n = x.re.extent(-1);
  return Transform(-1, x.re.dtype())(x, is_one_sided ? (n / 2) + 1 : n);
}

Complex inverse_spectrum(const Complex& x, int64_t n, bool is_one_sided) {
  const Transform transform(1, x.re.dtype());
  if (!is_one_sided) return transform(x.resized(n), n).map([&](const NDArray& part) { return part / n; });
  // A bin stands for its mirror image too, which doubles the real part of its term and cancels the other.
  const NDArray bins = iota((n / 2) + 1);
  const NDArray weights = where(bins == 0 || 2 * bins == n, 1, 2).as_type(x.re.dtype()) / n;
  const Complex weighted = x.resized(bins.size()).map([&](const NDArray& part) { return part * weights; });
  return {transform(weighted.resized(n), n).re, {}};
}

NDArray lower_dft(const Node& node) {
  const NDArray& input = node[0];
  const Complex parts = parts_of(input);
  const int64_t asked =
      node.has_input(2) ? only_integer(node, 2, "the axis") : node.integer("axis", node.opset() < 20 ? 1 : -2);
  const int axis = normalize_axis(asked, input.rank());
  require(axis < input.rank() - 1, "axis ", asked, " of shape ", input.shape(), " holds the parts of complex numbers");
  const bool is_inverse = node.flag("inverse");
  const bool is_one_sided = node.flag("onesided");
  const int64_t usual = is_inverse && is_one_sided ? checked_multiply(2, input.extent(axis) - 1) : input.extent(axis);
  const int64_t n = node.has_input(1) ? only_integer(node, 1, "dft_length") : usual;
  require(n > 0, "the transform's length must be at least 1, not ", n);
  const Complex x = parts.map([&](const NDArray& part) { return move_axis(part, axis, -1); });
  const Complex y = is_inverse ? inverse_spectrum(x, n, is_one_sided) : spectrum(x.resized(n), is_one_sided);
  return joined(y.map([&](const NDArray& part) { return move_axis(part, -1, axis); }), input.dtype());
}

NDArray lower_stft(const Node& node) {
  // PyTorch leaves out a real signal's last axis.
  const NDArray signal = node[0].rank() == 2 ? expand_dims(node[0], 2) : node[0];
  require(signal.rank() == 3, "the signal must be [batch, samples, 1 or 2], not ", signal.shape());
  const NDArray window = node.optional(2);
  const int64_t samples = signal.extent(1);
  const int64_t step = only_integer(node, 1, "frame_step");
  const int64_t usual = window.defined() ? window.size() : samples;
  const int64_t n = node.has_input(3) ? only_integer(node, 3, "frame_length") : usual;
  require(step > 0, "frame_step must be at least 1, not ", step);
  require(n > 0 && n <= samples, "a frame must have from 1 to the signal's ", samples, " samples, not ", n);
  if (window.defined()) {
    require(window.shape() == IntSpan{n}, "the window has shape ", window.shape(), ", but a frame has ", n, " samples");
  }
  const NDArray places = expand_dims(iota(((samples - n) / step) + 1) * step, 1) + iota(n);
  const Complex frames = parts_of(signal).map([&](const NDArray& part) {
    return window.defined() ? take(part, places, 1) * window.as_type(part.dtype()) : take(part, places, 1);
  });
  return joined(spectrum(frames, node.flag("onesided", true)), signal.dtype());
}

/// a0 - a1 * cos(t) + a2 * cos(2t), where t makes one turn.
Row window_row(const char* name, double a0, double a1, double a2) {
  const auto lower = [=](const Node& node) {
    const int64_t size = only_integer(node, 0, "the size");
    require(size >= 0, "the size must be at least 0, not ", size);
    const NDArray angles = iota(size).as_type(kFloat64) * kTurn / (node.flag("periodic", true) ? size : size - 1);
    return (a0 - (a1 * cos(angles)) + (a2 * cos(2 * angles))).as_type(node.type("output_datatype", kFloat32));
  };
  return {name, 17, "output_datatype:d periodic:i", lower};
}

NDArray lower_mel_weights(const Node& node) {
  const int64_t bands = only_integer(node, 0, "num_mel_bins");
  const int64_t length = only_integer(node, 1, "dft_length");
  require(bands >= 0 && length >= 0, "num_mel_bins and dft_length must be at least 0, not ", bands, " and ", length);
  // Mels are proportional to this, and only their even spacing matters.
  const auto pitch = [&](std::size_t position) { return log1p(operand_as(node[position], kFloat64) / 700); };
  const int64_t count = checked_add(bands, 2);
  const NDArray steps = iota(count).as_type(kFloat64);
  // The first corner is the lower edge itself, which rounding mustn't move into the bin below.
  const NDArray lowest = operand_as(node[3], kFloat64);
  const NDArray hertz = lowest + ((lowest + 700) * expm1(steps * (pitch(4) - pitch(3)) / count));
  const NDArray corners = floor(hertz * checked_add(length, 1) / operand_as(node[2], kFloat64));
  const NDArray left = narrow(corners, 0, 0, bands);
  const NDArray peak = narrow(corners, 0, 1, bands);
  const NDArray right = narrow(corners, 0, 2, bands);
  const NDArray bins = expand_dims(iota((length / 2) + 1).as_type(kFloat64), 1);
  const NDArray widths = maximum(where(bins < peak, peak - left, right - peak), 1);
  return maximum(1 - (abs(bins - peak) / widths), 0).as_type(node.type("output_datatype", kFloat32));
}

[[maybe_unused]] const bool kIsDeclared = declare({
    {"DFT", 17, "axis:i inverse:i onesided:i", lower_dft},
    {"STFT", 17, "onesided:i", lower_stft},
    window_row("HannWindow", 0.5, 0.5, 0),
    window_row("HammingWindow", 25.0 / 46, 21.0 / 46, 0),
    window_row("BlackmanWindow", 0.42, 0.5, 0.08),
    {"MelWeightMatrix", 17, "output_datatype:d", lower_mel_weights},
});

}  // namespace
}  // namespace ndops::onnx
