#include "graph/training_mode.h"

#include "array/array_access.h"
#include "ndops/ops/autodiff.h"
#include "ndops/ops/elementwise.h"
#include "ndops/ops/reductions.h"

namespace ndops {
namespace {

using detail::ArrayAccess;

constinit thread_local TrainingMode* current_mode = nullptr;

/// Whether two handles, which tapes may have marked, are of one array.
bool is_same(const NDArray& a, const NDArray& b) {
  if (a.is_traced() != b.is_traced()) return false;
  if (!a.is_traced()) return a.shares_buffer_with(b) && a.shape_info() == b.shape_info();
  const detail::Origin* const first = ArrayAccess::origin(a);
  const detail::Origin* const second = ArrayAccess::origin(b);
  return first != nullptr && second != nullptr && first->tracer == second->tracer && first->value == second->value;
}

}  // namespace

TrainingMode::TrainingMode() : outer_(std::exchange(current_mode, this)) {}

TrainingMode::TrainingMode(Arrays statistics, Arrays values)
    : is_step_(true),
      statistics_(std::move(statistics)),
      values_(std::move(values)),
      outer_(std::exchange(current_mode, this)) {}

TrainingMode::~TrainingMode() { current_mode = outer_; }
TrainingMode* TrainingMode::current() { return current_mode; }

NDArray* TrainingMode::value_of(const NDArray& statistic) {
  for (std::size_t k = 0; k < statistics_.size(); ++k) {
    if (is_same(statistic, statistics_[k])) return &values_[k];
  }
  return nullptr;
}

TrainingMode::Moments TrainingMode::moments_for(const NDArray& x, int axis, const Moments& running, double momentum) {
  if (!is_in_step()) return running;
  NDArray* const mean = current_mode->value_of(running.mean);
  NDArray* const variance = current_mode->value_of(running.variance);
  const int64_t channels = x.extent(axis);
  if (mean == nullptr || variance == nullptr || x.size() <= channels) return running;
  require(mean->size() == channels && variance->size() == channels, "the running statistics have shapes ",
          mean->shape(), " and ", variance->shape(), " but there are ", channels, " channels");

  Dims others;
  for (int k = 0; k < x.rank(); ++k) {
    if (k != axis) others.push_back(k);
  }
  const NDArray wide = x.as_type(promote(x.dtype(), kFloat32));
  Moments own = {reduce_mean(wide, others), reduce_variance(wide, others)};
  const auto follow = [&](NDArray& value, const NDArray& target, double correction) {
    const NDArray share = stop_gradient(target).reshape(value.shape()) * (momentum * correction);
    value = ((value * (1 - momentum)) + share).as_type(value.dtype());
  };
  const int64_t count = x.size() / channels;
  follow(*mean, own.mean, 1);
  follow(*variance, own.variance, static_cast<double>(count) / static_cast<double>(count - 1));
  return own;
}

}  // namespace ndops
