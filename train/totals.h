#pragma once

#include <array>

#include "ndops/train/trainer.h"

namespace ndops {

/// Of a float64 vector: the loss, then perhaps the accuracy, and then perhaps a number that is 0 if that means nothing.
Metrics metrics_of(const NDArray& vector);

/// Sums metrics over batches where they are, so that no step has to wait for the device.
class Totals {
 public:
  /// Of the loss and the accuracy, each times its rows, and of the rows.
  using Sums = std::array<double, 3>;

  Totals() = default;
  explicit Totals(const Sums& start) : start_(start), rows_(start[2]) {}

  /// With one more batch.
  Totals plus(const NDArray& metrics, int64_t rows) const;
  Sums sums() const;
  Metrics means() const;
  int64_t rows() const { return static_cast<int64_t>(rows_); }

 private:
  Sums start_ = {};
  NDArray sums_;
  double rows_ = 0;
};

}  // namespace ndops
