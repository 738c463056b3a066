#pragma once

#include <array>
#include <functional>
#include <memory>

#include "ndops/array/ndarray.h"

namespace ndops {

/// The value behind a list: a tree that a changed copy shares all but one path of, so that filling a list of n
/// elements one by one takes n log n steps, and places that haven't been written take no memory.
class ArrayList {
 public:
  explicit ArrayList(int64_t size = 0);
  /// Throws unless the array carries a list.
  static const ArrayList& of(const NDArray& list);
  NDArray to_array() const;

  int64_t size() const { return size_; }
  /// A negative index counts from the end. Throws if it is out of range.
  int64_t position_of(int64_t index) const;
  /// Throws if the place hasn't been written.
  const NDArray& at(int64_t index) const;
  /// An index past the end makes the list longer. The list keeps this handle, so nobody else may write to its elements.
  void set(int64_t index, const NDArray& element);
  /// Visits the places that have been written, in order.
  void for_each(const std::function<void(int64_t, const NDArray&)>& visit) const;

 private:
  using Link = std::shared_ptr<const void>;  // to an element at height 0, and else to a Node

  Link root_;
  int height_ = 0;
  int64_t size_;
};

}  // namespace ndops
