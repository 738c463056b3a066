// The fused float32 kernel for the gradients of scaled_dot_product_attention. It works the weights out again, for a
// block of queries at a time, so the forward pass needn't store them. Each head is one thread's work.

#include <cmath>

#include "cpu/backward_call.h"
#include "cpu/isa.h"
#include "cpu/packed_matrix.h"
#include "cpu/registration.h"
#include "cpu/threshold.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/attention_gradients.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "cpu/softmax_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ndops::cpu::HWY_NAMESPACE {
namespace {

using Operand = blas::Matrix<const float>;

enum Input : std::uint8_t { kQuery, kKey, kValue, kMask, kResult, kIncoming };

constexpr float kMasked = -std::numeric_limits<float>::infinity();
/// Whole tiles, and whole panels of the keys that a causal block sees.
constexpr int64_t kMostRows = 48;
constexpr int64_t kLine = 16;

int64_t whole_lines(int64_t count) { return ceil_div(count, kLine) * kLine; }

/// An array's matrix at a position among the heads. The array is broadcast if it has fewer of them, or of its axes.
template <class T>
blas::Matrix<const T> head_of(const ArrayView& view, IntSpan heads, int64_t head) {
  const auto extent = [&](int back) { return back <= view.rank() ? view.shape()[view.rank() - back] : 1; };
  const auto stride = [&](int back) { return extent(back) > 1 ? view.strides()[view.rank() - back] : 0; };
  const T* data = view.as<T>();
  for (int back = 1; back <= std::ssize(heads); ++back) {
    const int64_t count = heads[heads.size() - back];
    data += head % count * stride(back + 2);
    head /= count;
  }
  return {data, extent(2), extent(1), stride(2), stride(1)};
}

template <class T>
void read_mask(const blas::Matrix<const T>& mask, int64_t query, float* bias, int64_t count) {
  const T* const row = mask.data + (query * mask.row_stride);
  for (int64_t k = 0; k < count; ++k) {
    const T entry = row[k * mask.column_stride];
    if constexpr (std::is_same_v<T, float>) {
      bias[k] = entry;
    } else {
      bias[k] = entry != 0 ? 0 : kMasked;
    }
  }
}

/// One thread's memory, and its way through a head.
class Worker {
 public:
  explicit Worker(const KernelCall& call)
      : call_(call),
        heads_(call.inputs[kQuery].shape().first(call.inputs[kQuery].rank() - 2)),
        queries_(call.inputs[kQuery].shape()[heads_.size()]),
        keys_(call.inputs[kKey].shape()[heads_.size()]),
        features_(call.inputs[kKey].shape().back()),
        width_(call.inputs[kValue].shape().back()),
        pitch_(spread_stride(keys_)),
        is_causal_(call.args[0].as_bool()),
        scale_(static_cast<float>(call.args[1].has_value() ? call.args[1].as_float()
                                                           : 1 / std::sqrt(static_cast<double>(features_)))) {}

  void go_back(int64_t head) {
    const auto input = [&](Input which) { return head_of<float>(call_.inputs[which], heads_, head); };
    const auto output = [&](Input which, int64_t size) {
      float* const all = gradient_of(call_, which);
      return all != nullptr ? all + (head * size) : nullptr;
    };
    float* const of_query = output(kQuery, queries_ * features_);
    float* const of_key = output(kKey, keys_ * features_);
    float* const of_value = output(kValue, keys_ * width_);
    if (of_key != nullptr) std::fill_n(of_key, keys_ * features_, 0.0F);
    if (of_value != nullptr) std::fill_n(of_value, keys_ * width_, 0.0F);
    const Panels key_columns = pack_panels(input(kKey).transposed(), key_columns_.as<float>());
    const Panels value_columns = pack_panels(input(kValue).transposed(), value_columns_.as<float>());
    Panels key_rows = pack_panels(input(kKey), key_rows_.as<float>());

    const int64_t block_rows = whole_lines(ceil_div(queries_, ceil_div(queries_, kMostRows)));
    for (int64_t first = 0; first < queries_; first += block_rows) {
      const int64_t rows = std::min(block_rows, queries_ - first);
      const auto rows_of = [&](Input which, const Scratch& to) {
        const Operand all = input(which);
        return copy_rows(part_of(all, first, 0, rows, all.columns), to.as<float>(), all.columns);
      };
      const Operand scaled = rows_of(kQuery, scaled_);
      apply_scale(scaled_.as<float>(), rows * features_);
      const Operand incoming = rows_of(kIncoming, incoming_);
      // Hidden keys add only zeros, unless they meet a NaN.
      const bool is_finite = find_levels(incoming, rows_of(kResult, result_));
      const int64_t count = is_causal_ && is_finite ? std::min(keys_, first + rows) : keys_;
      const bool has_bias = is_causal_ || call_.inputs[kMask].defined();
      for (int64_t row = 0; has_bias && row < rows; ++row) write_bias(head, first + row, row, count);

      multiply_block(scaled, key_columns, {weights_.as<float>(), rows, count, pitch_}, {}, has_bias);
      multiply_block(incoming, value_columns, {of_scores_.as<float>(), rows, count, pitch_});
      through_softmax(rows, count);
      const Operand weights{weights_.as<float>(), rows, count, pitch_};
      const Operand of_scores{of_scores_.as<float>(), rows, count, pitch_};
      if (of_value != nullptr) multiply(weights.transposed(), incoming, {of_value, count, width_, width_}, {}, true);
      if (of_key != nullptr) multiply(of_scores.transposed(), scaled, {of_key, count, features_, features_}, {}, true);
      if (of_query == nullptr) continue;
      key_rows.depth = count;
      multiply_block(of_scores, key_rows, {of_query + (first * features_), rows, features_, features_});
      apply_scale(of_query + (first * features_), rows * features_);
    }
  }

 private:
  void apply_scale(float* x, int64_t count) const {
    const float scale = scale_;
    for (int64_t k = 0; k < count; ++k) x[k] *= scale;
  }

  /// A query's level is the weighted mean of its weights' gradients. Returns whether all are finite.
  bool find_levels(const Operand& incoming, const Operand& result) {
    bool is_finite = true;
    for (int64_t row = 0; row < incoming.rows; ++row) {
      const auto dot = [&](auto d) HWY_ATTR {
        return sum_over(d, width_, [&](int64_t k) HWY_ATTR {
          return hn::Mul(hn::LoadU(d, incoming.data + (row * width_) + k),
                         hn::LoadU(d, result.data + (row * width_) + k));
        });
      };
      const hn::ScalableTag<float> d;
      levels_[row] = static_cast<float>(width_ >= lanes_of(d) ? dot(d) : dot(hn::CappedTag<float, 1>()));
      is_finite = is_finite && std::isfinite(levels_[row]);
    }
    return is_finite;
  }

  /// What the mask and causality add to a query's scores.
  void write_bias(int64_t head, int64_t query, int64_t row, int64_t count) {
    float* const bias = weights_.as<float>() + (row * pitch_);
    const int64_t seen = is_causal_ ? std::min(count, query + 1) : count;
    std::fill(bias + seen, bias + count, kMasked);
    const ArrayView& mask = call_.inputs[kMask];
    if (!mask.defined()) {
      std::fill_n(bias, seen, 0.0F);
      return;
    }
    if (mask.dtype() == kBool) {
      read_mask(head_of<std::uint8_t>(mask, heads_, head), query, bias, seen);
    } else {
      read_mask(head_of<float>(mask, heads_, head), query, bias, seen);
    }
    if (std::any_of(bias, bias + seen, [](float entry) { return entry != kMasked; })) return;
    // As in the composite, a query that sees nothing is unmasked, and its gradient dropped.
    std::fill_n(bias, count, 0.0F);
    std::fill_n(incoming_.as<float>() + (row * width_), width_, 0.0F);
    levels_[row] = 0;
  }

  /// Turns the scores into weights, and the weights' gradients into the scores'. Each step goes through all rows, so
  /// that one's sum needn't end before the next one's starts.
  void through_softmax(int64_t rows, int64_t count) {
    const hn::CappedTag<float, kLine> d;
    const int64_t lanes = lanes_of(d);
    const int64_t padded = ceil_div(count, lanes) * lanes;
    std::array<float, kMostRows> numbers;
    for (int64_t row = 0; row < rows; ++row) {
      float* const x = weights_.as<float>() + (row * pitch_);
      std::fill(x + count, x + padded, kMasked);
      std::fill_n(of_scores_.as<float>() + (row * pitch_) + count, padded - count, 0.0F);
      numbers[row] = greatest_of(d, x, padded);
    }
    for (int64_t row = 0; row < rows; ++row) {
      float* const x = weights_.as<float>() + (row * pitch_);
      const double sum = sum_over(d, padded, [=, most = hn::Set(d, numbers[row])](int64_t k) HWY_ATTR {
        const auto power = excessive_exp(d, hn::Sub(hn::LoadU(d, x + k), most));
        hn::StoreU(power, d, x + k);
        return power;
      });
      numbers[row] = static_cast<float>(sum);
    }
    for (int64_t row = 0; row < rows; ++row) {
      float* const x = weights_.as<float>() + (row * pitch_);
      float* const of_x = of_scores_.as<float>() + (row * pitch_);
      const auto share = hn::Set(d, 1 / numbers[row]);
      const auto level = hn::Set(d, levels_[row]);
      for (int64_t k = 0; k < padded; k += lanes) {
        const auto weight = hn::Mul(hn::LoadU(d, x + k), share);
        hn::StoreU(weight, d, x + k);
        hn::StoreU(hn::Mul(weight, hn::Sub(hn::LoadU(d, of_x + k), level)), d, of_x + k);
      }
    }
  }

  const KernelCall& call_;
  IntSpan heads_;
  int64_t queries_;
  int64_t keys_;
  int64_t features_;
  int64_t width_;  // of the values
  int64_t pitch_;
  bool is_causal_;
  float scale_;
  Scratch key_columns_ = Scratch::of<float>(packed_size(features_, keys_));
  Scratch value_columns_ = Scratch::of<float>(packed_size(width_, keys_));
  Scratch key_rows_ = Scratch::of<float>(packed_size(keys_, features_));
  // The rest are of one block of queries.
  Scratch scaled_ = Scratch::of<float>(kMostRows * features_);
  Scratch incoming_ = Scratch::of<float>(kMostRows * width_);
  Scratch result_ = Scratch::of<float>(kMostRows * width_);
  Scratch weights_ = Scratch::of<float>(kMostRows * pitch_);
  Scratch of_scores_ = Scratch::of<float>(kMostRows * pitch_);
  std::array<float, kMostRows> levels_ = {};
};

void go_back_through_heads(const KernelCall& call, int64_t begin, int64_t end) {
  Worker worker(call);
  for (int64_t head = begin; head < end; ++head) worker.go_back(head);
}

}  // namespace
}  // namespace ndops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ndops::cpu {
namespace {

HWY_EXPORT(go_back_through_heads);

IntSpan heads_of(IntSpan shape) { return shape.first(shape.size() - 2); }

/// With one head, the composite's products would use all threads, and this only one.
bool has_several_heads_alike(ArraySpan arrays, const Args& args) {
  const NDArray& mask = arrays[3];
  const IntSpan heads = heads_of(arrays[0].shape());
  const auto is_plain = [&](const NDArray& x) {
    return x.dtype() == kFloat32 && x.size() > 0 && heads_of(x.shape()) == heads;
  };
  return has_plain_gradient(arrays) && std::ranges::all_of(arrays.first(3), is_plain) && element_count(heads) > 1 &&
         !is_wanted(args, 3) && (!mask.defined() || mask.dtype() == kBool || mask.dtype() == kFloat32);
}

void attention_vjp(const KernelCall& call) {
  const ArrayView& query = call.inputs[0];
  const int64_t heads = element_count(heads_of(query.shape()));
  const int64_t keys = call.inputs[1].shape()[query.rank() - 2];
  parallel_for(heads, grain_for(query.size() / heads * (keys + 8)),
               [&](int64_t begin, int64_t end) { NDOPS_DISPATCH(go_back_through_heads)(call, begin, end); });
}

NDOPS_CPU_KERNEL(scaled_dot_product_attention_vjp,
                 {.run = attention_vjp, .strided_inputs = true, .accepts = has_several_heads_alike});

}  // namespace
}  // namespace ndops::cpu
#endif
