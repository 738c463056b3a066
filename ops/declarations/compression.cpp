// ND4J's two codes for sending gradients. Both are int32 vectors that start with four words: a count, the number of
// elements, the bits of the float32 threshold, and the kind of code.

#include <bit>
#include <cmath>

#include "ndops/ops/elementwise.h"
#include "ndops/ops/math.h"
#include "ndops/ops/reductions.h"
#include "ndops/ops/shapes.h"
#include "ops/built_in_ops.h"
#include "ops/selection.h"

namespace ndops {
namespace {

enum class Code : std::uint8_t { kThreshold, kBitmap };

constexpr int64_t kHeader = 4;
constexpr int64_t kPerWord = 16;

float usable(double threshold, const NDArray& x) {
  const auto narrowed = convert<float>(threshold);
  require(narrowed > 0 && std::isfinite(narrowed), "the threshold must be a positive float32, not ", threshold);
  require(x.size() < std::numeric_limits<std::int32_t>::max(), "a code can't hold ", x.size(), " elements");
  return narrowed;
}

NDArray with_header(Code code, int64_t count, const NDArray& x, float threshold, const NDArray& words) {
  const NDArray header =
      NDArray::vector<int64_t>({count, x.size(), std::bit_cast<std::int32_t>(threshold), static_cast<int64_t>(code)});
  return cast(concat({header, words}), kInt32);
}

struct Decoded {
  NDArray threshold;
  NDArray words;  ///< In int64.
};

Decoded without_header(Code code, const NDArray& x, const NDArray& encoded) {
  require(encoded.dtype() == kInt32 && encoded.rank() == 1 && encoded.size() >= kHeader,
          "a code is an int32 vector of at least ", kHeader, " words, not ", encoded.spec());
  const NDArray fits = encoded[1] == x.size() && encoded[3] == static_cast<int>(code);
  const NDArray bits =
      checked(encoded[2], fits, text("the code's header isn't that of this kind for ", x.size(), " elements"));
  return {bitcast(bits, kFloat32).as_type(x.dtype()), cast(encoded(Slice{kHeader}), kInt64)};
}

NDOPS_OP(encode_threshold)
    .doc(
        "Lists the elements whose magnitude reaches the threshold, at most `most` of them, as signed positions counted "
        "from 1, and moves each towards 0 by the threshold. As in libnd4j, a lone one is left for later.")
    .input("x", kFloating)
    .float_arg("threshold")
    .int_arg("most", std::numeric_limits<std::int32_t>::max())
    .within(0)
    .outputs({"residual", "encoded"})
    .reads_values()
    .in_float32()
    .composite([](const NDArray& x, double asked, int64_t most) {
      const float threshold = usable(asked, x);
      const NDArray flat = flattened(x);
      const NDArray found = true_positions(abs(flat) >= threshold);
      const int64_t count = std::min(found.size(), most) < 2 ? 0 : std::min(found.size(), most);
      const NDArray positions = narrow(found, 0, 0, count);
      const NDArray signs = sign(take(flat, positions, 0));
      return Arrays{reshaped(put(flat, positions, signs * threshold, PutMode::kSubtract, 0), x.shape()),
                    with_header(Code::kThreshold, count, x, threshold, cast(signs, kInt64) * (positions + 1))};
    })
    .sample("[2,3]=1.5,0.25,-2,0.125,-0.75,3 t=0.5 i=3");

NDOPS_OP(decode_threshold)
    .doc("x plus what encode_threshold took away.")
    .input("x", kFloating)
    .input("encoded", kInteger)
    .in_float32()
    .composite([](const NDArray& x, const NDArray& encoded) {
      const auto [threshold, words] = without_header(Code::kThreshold, x, encoded);
      const NDArray steps = where(iota(words.size()) < encoded[0], sign(words), 0).as_type(x.dtype());
      const NDArray positions = where(steps != 0, abs(words) - 1, 0);
      const NDArray changed = put(flattened(x), positions, steps * threshold, PutMode::kAdd, 0);
      return reshaped(checked(changed, threshold > 0, "the code's threshold isn't positive"), x.shape());
    })
    .sample("[2,3] int32[6]=2,6,1056964608,0,1,-5");

NDOPS_OP(encode_bitmap)
    .doc(
        "Two bits for each element, 16 elements to a word. The low one is set where the magnitude reaches the "
        "threshold, and the high one where the element is at most minus half of it. Each marked element moves towards "
        "0 by the threshold, or by half for a high bit alone.")
    .input("x", kFloating)
    .float_arg("threshold")
    .outputs({"residual", "encoded", "count"})
    .in_float32()
    .composite([](const NDArray& x, double asked) {
      const float threshold = usable(asked, x);
      const NDArray is_large = abs(x) >= threshold;
      const NDArray is_negative = x <= -threshold / 2;
      const NDArray step = where(is_large, sign(x), is_negative.as_type(x.dtype()) * -0.5);
      const int64_t count = (x.size() / kPerWord) + 1;
      const NDArray pairs = flattened(cast(is_large, kInt64) + cast(is_negative, kInt64) * (1 << kPerWord));
      const NDArray padded = concat({pairs, constant_view(0, kInt64, {(count * kPerWord) - x.size()})});
      const NDArray words = reduce_sum(shift_bits(reshaped(padded, {count, kPerWord}), iota(kPerWord)), {1});
      return Arrays{x - step * threshold, with_header(Code::kBitmap, x.size(), x, threshold, words),
                    cast(reduce_sum(pairs != 0), kInt32)};
    })
    .sample("[2,3]=1.5,0.375,-2,0.125,-0.375,3 t=0.5");

NDOPS_OP(decode_bitmap)
    .doc("x plus what encode_bitmap took away.")
    .input("x", kFloating)
    .input("encoded", kInteger)
    .in_float32()
    .composite([](const NDArray& x, const NDArray& encoded) {
      const auto [threshold, words] = without_header(Code::kBitmap, x, encoded);
      require(words.size() * kPerWord >= x.size(), "a code of ", encoded.size(), " words is too short for ", x.shape());
      const NDArray shifted = rshift_bits(reshaped(words, {words.size(), 1}), iota(kPerWord));
      const NDArray pairs = reshaped(narrow(flattened(shifted), 0, 0, x.size()), x.shape());
      const NDArray is_large = bitwise_and(pairs, 1) != 0;
      const NDArray is_negative = bitwise_and(pairs, 1 << kPerWord) != 0;
      return x + where(is_negative, where(is_large, -1.0, -0.5), cast(is_large, kFloat32)) * threshold;
    })
    .sample("[2,3] int32[5]=6,6,1056964608,1,1310757");

}  // namespace
}  // namespace ndops
