#pragma once

#include <optional>
#include <string_view>

#include "ndops/array/ndarray.h"

namespace ndops {

/// A loss that TrainOptions can name. Both functions need known shapes.
struct NamedLoss {
  std::string_view name;
  /// A mean over the rows.
  NDArray (*function)(const NDArray& output, const NDArray& target);
  /// The share of right answers; null for a loss of real numbers.
  NDArray (*accuracy)(const NDArray& output, const NDArray& target);
};

/// Null if there is none of that name.
const NamedLoss* find_loss(std::string_view name);
std::string loss_names();

/// The share of rows whose greatest score is at the target's class, which is a number or one-hot. Undefined if the
/// shapes don't go together that way.
NDArray class_accuracy(const NDArray& scores, const NDArray& target);

}  // namespace ndops
