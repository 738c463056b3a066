#pragma once

#include <string>

#include "ndops/array/data_type.h"
#include "ndops/array/dims.h"

namespace NDOPS_API ndops {

namespace detail {
struct ArrayAccess;
}

enum class Order : char { kC = 'c', kF = 'f' };

/// What shape inference knows of an array: its type and shape, without a layout.
struct ArraySpec {
  DataType dtype = kFloat32;
  Dims shape;

  friend bool operator==(const ArraySpec&, const ArraySpec&) = default;
};

/// "float32[2,3]".
std::string to_string(const ArraySpec& spec);

/// An array's type, extents and strides (in elements), kept in libnd4j's shape-info layout. Immutable.
class ShapeInfo {
 public:
  /// A float32 of rank 0.
  ShapeInfo();
  /// A dense layout. Throws on a negative extent, a rank above kMaxRank, or a byte size beyond 63 bits.
  ShapeInfo(DataType dtype, IntSpan shape, Order order = Order::kC);
  /// Any layout; strides may be zero or negative.
  ShapeInfo(DataType dtype, IntSpan shape, IntSpan strides);

  DataType dtype() const noexcept { return dtype_; }
  int rank() const noexcept { return static_cast<int>(words_[0]); }
  IntSpan shape() const noexcept { return {words_.data() + 1, static_cast<std::size_t>(words_[0])}; }
  IntSpan strides() const noexcept { return {words_.data() + 1 + words_[0], static_cast<std::size_t>(words_[0])}; }
  int64_t size() const noexcept { return size_; }
  int64_t byte_size() const noexcept { return size_ * size_of(dtype_); }
  ArraySpec spec() const { return {dtype_, shape()}; }

  /// Whether the elements lie in that order without gaps. Empty arrays and vectors are in both orders.
  bool is_contiguous(Order order = Order::kC) const noexcept { return order == Order::kC ? c_order_ : f_order_; }
  /// Whether some permutation of the axes is contiguous.
  bool is_dense() const;
  /// Whether two indices can name one element, as in a broadcast view. Interleaved axes count as overlapping.
  bool may_overlap_itself() const;

  /// The offsets, relative to the first element, of the lowest element and of one past the highest.
  struct Reach {
    int64_t low;
    int64_t high;
  };
  Reach reach() const noexcept;

  /// The 2 * rank + 4 words: rank, extents, strides, extras (type and flags), element-wise stride, order.
  IntSpan buffer() const noexcept { return words_; }

  friend bool operator==(const ShapeInfo& a, const ShapeInfo& b) { return a.words_ == b.words_; }

 private:
  friend struct detail::ArrayAccess;
  void set_dense(DataType dtype, IntSpan shape, Order order);
  void start(IntSpan shape);
  void finish(bool is_in_c_order, bool is_in_f_order);

  SmallVector<int64_t, 16> words_;
  int64_t size_ = 1;
  DataType dtype_ = kFloat32;
  bool c_order_ = true;
  bool f_order_ = true;
};

}  // namespace ndops
