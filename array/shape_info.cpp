#include "ndops/array/shape_info.h"

#include <cstdlib>

namespace ndops {
namespace {

constexpr int64_t bit(int position) { return int64_t{1} << position; }

/// The type as libnd4j encodes it in the extras word.
int64_t type_bits(DataType type) {
  if (type == kFloat32) return bit(13);
  return visit_type(type, []<class T>() {
    if constexpr (std::is_same_v<T, bool>) {
      return bit(19);
    } else if constexpr (std::is_integral_v<T>) {
      return (bit(15) * static_cast<int64_t>(sizeof(T))) | (std::is_unsigned_v<T> ? bit(23) : 0);
    } else if constexpr (std::is_floating_point_v<T>) {
      return bit(sizeof(T) == 4 ? 13 : 14);
    } else {
      return bit(std::is_same_v<T, Float16> ? 12 : 11);
    }
  });
}

bool lies_in_order(IntSpan shape, IntSpan strides, Order order) {
  int64_t expected = 1;
  for (std::size_t k = 0; k < shape.size(); ++k) {
    const std::size_t axis = order == Order::kF ? k : shape.size() - 1 - k;
    if (shape[axis] != 1 && strides[axis] != expected) return false;
    expected *= shape[axis];
  }
  return true;
}

/// The (stride, extent) of each axis longer than 1, the smallest step first.
SmallVector<std::pair<int64_t, int64_t>, 6> axes_by_step(const ShapeInfo& info) {
  SmallVector<std::pair<int64_t, int64_t>, 6> axes;
  for (int axis = 0; axis < info.rank(); ++axis) {
    if (info.shape()[axis] > 1) axes.emplace_back(info.strides()[axis], info.shape()[axis]);
  }
  std::sort(axes.begin(), axes.end(), [](auto a, auto b) { return std::abs(a.first) < std::abs(b.first); });
  return axes;
}

}  // namespace

std::string to_string(const ArraySpec& spec) { return text(spec.dtype, spec.shape); }

ShapeInfo::ShapeInfo() : words_{0, bit(13), 1, 'c'} {}

ShapeInfo::ShapeInfo(DataType dtype, IntSpan shape, Order order) { set_dense(dtype, shape, order); }

void ShapeInfo::set_dense(DataType dtype, IntSpan shape, Order order) {
  dtype_ = dtype;
  start(shape);
  int64_t* const strides = words_.data() + 1 + shape.size();
  int64_t stride = 1;
  int long_axes = 0;
  for (std::size_t k = 0; k < shape.size(); ++k) {
    const std::size_t axis = order == Order::kF ? k : shape.size() - 1 - k;
    strides[axis] = stride;
    stride *= std::max<int64_t>(shape[axis], 1);
    long_axes += shape[axis] > 1 ? 1 : 0;
  }
  finish(order == Order::kC || long_axes <= 1, order == Order::kF || long_axes <= 1);
}

ShapeInfo::ShapeInfo(DataType dtype, IntSpan shape, IntSpan strides) : dtype_(dtype) {
  require(strides.size() == shape.size(), "shape ", shape, " and strides ", strides, " differ in length");
  start(shape);
  std::copy(strides.begin(), strides.end(), words_.data() + 1 + shape.size());
  double span = 0;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    span += std::abs(static_cast<double>(strides[axis])) * static_cast<double>(std::max<int64_t>(shape[axis] - 1, 1));
  }
  require(span < 0x1p60, "strides ", strides, " reach too far for shape ", shape);
  finish(size_ == 0 || lies_in_order(shape, strides, Order::kC),
         size_ == 0 || lies_in_order(shape, strides, Order::kF));
}

void ShapeInfo::start(IntSpan shape) {
  size_ = element_count(shape);
  words_.resize_for_overwrite((2 * shape.size()) + 4);
  words_[0] = static_cast<int64_t>(shape.size());
  for (std::size_t axis = 0; axis < shape.size(); ++axis) words_[axis + 1] = shape[axis];
}

void ShapeInfo::finish(bool is_in_c_order, bool is_in_f_order) {
  c_order_ = size_ == 0 || is_in_c_order;
  f_order_ = size_ == 0 || is_in_f_order;
  int64_t* const tail = words_.end() - 3;
  tail[0] = type_bits(dtype_) | (size_ == 0 ? bit(3) : 0);
  tail[1] = c_order_ || f_order_ ? 1 : 0;
  tail[2] = f_order_ && !c_order_ ? 'f' : 'c';
}

bool ShapeInfo::is_dense() const {
  if (c_order_ || f_order_) return true;
  int64_t expected = 1;
  for (const auto& [stride, extent] : axes_by_step(*this)) {
    if (stride != expected) return false;
    expected *= extent;
  }
  return true;
}

bool ShapeInfo::may_overlap_itself() const {
  if (c_order_ || f_order_) return false;
  int64_t covered = 0;
  for (const auto& [stride, extent] : axes_by_step(*this)) {
    if (std::abs(stride) <= covered) return true;
    covered += std::abs(stride) * (extent - 1);
  }
  return false;
}

ShapeInfo::Reach ShapeInfo::reach() const noexcept {
  if (c_order_ || f_order_) return {0, size_};
  Reach result{0, 1};
  for (int axis = 0; axis < rank(); ++axis) {
    const int64_t travel = strides()[axis] * (shape()[axis] - 1);
    (travel < 0 ? result.low : result.high) += travel;
  }
  return result;
}

}  // namespace ndops
