#include "train/totals.h"

#include "ndops/ops/elementwise.h"

namespace ndops {

Metrics metrics_of(const NDArray& vector) {
  const std::vector<double> values = vector.to_vector<double>();
  const bool has_accuracy = values.size() == 2 || (values.size() == 3 && values[2] != 0);
  return {values[0], has_accuracy ? std::optional(values[1]) : std::nullopt};
}

Totals Totals::plus(const NDArray& metrics, int64_t rows) const {
  Totals next = *this;
  if (!sums_.defined()) next.sums_ = NDArray::vector<double>({start_[0], start_[1], 0})(Slice{0, metrics.size()}).dup();
  next.sums_ = next.sums_ + (metrics * static_cast<double>(rows));
  next.rows_ += static_cast<double>(rows);
  return next;
}

Totals::Sums Totals::sums() const {
  if (!sums_.defined()) return start_;
  const Metrics total = metrics_of(sums_);
  return {total.loss, total.accuracy.value_or(0), rows_};
}

Metrics Totals::means() const { return sums_.defined() ? metrics_of(sums_ / rows_) : Metrics(); }

}  // namespace ndops
