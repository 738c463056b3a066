#pragma once

#include <unordered_map>

#include "ndops/ops/declarable_op.h"

namespace ndops {

/// The gradient so far of each value of a backward pass.
///
/// The gradient through a slice or a gather is as large as the array that was read. A loop that reads one row in each
/// round would so take quadratic time. Instead its rows' gradients wait, with their places, and are added in batches.
class GradientSums {
 public:
  explicit GradientSums(int value_count) : totals_(Arrays::filled(value_count)) {}

  bool has(int value) const { return totals_[value].defined(); }
  /// Undefined where nothing has been added.
  const NDArray& total(int value);
  void add(int value, const NDArray& gradient);
  /// Takes the gradient of a call's one result for its first input, `value`, if that is read in many small parts.
  /// Not for traced arrays.
  bool try_add_part(int value, const DeclarableOp& op, ArraySpan inputs, const Args& args, const NDArray& gradient);
  void forget(int value);

 private:
  struct Parts {
    int reads = 0;
    NDArray numbering;  ///< Each element's place in row-major order.
    Arrays places;
    Arrays gradients;
    int64_t waiting = 0;  ///< Elements.
  };

  NDArray numbering_of(const NDArray& x);
  void settle(int value, Parts& parts);

  Arrays totals_;
  std::unordered_map<int, Parts> parts_;
  NDArray numbers_;  // which all numberings are views of, to save memory
};

}  // namespace ndops
