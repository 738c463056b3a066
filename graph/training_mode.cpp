#include "graph/training_mode.h"

#include "array/array_access.h"
#include "ndops/ops/autodiff.h"
#include "ndops/ops/elementwise.h"
#include "ops/batch_moments.h"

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
TrainingMode::Pause::Pause() : paused_(std::exchange(current_mode, nullptr)) {}
TrainingMode::Pause::~Pause() { current_mode = paused_; }
TrainingMode* TrainingMode::current() { return current_mode; }

NDArray* TrainingMode::value_of(const NDArray& statistic) {
  for (std::size_t k = 0; k < statistics_.size(); ++k) {
    if (is_same(statistic, statistics_[k])) return &values_[k];
  }
  return nullptr;
}

NDArray TrainingMode::normalized_in_step(const NDArray& x, int axis, const BatchNorm& layer) {
  if (!is_in_step()) return {};
  NDArray* const mean = current_mode->value_of(layer.running_mean);
  NDArray* const variance = current_mode->value_of(layer.running_variance);
  const int64_t channels = x.extent(axis);
  if (mean == nullptr || variance == nullptr || x.size() <= channels) return {};
  require(mean->size() == channels && variance->size() == channels, "the running statistics have shapes ",
          mean->shape(), " and ", variance->shape(), " but there are ", channels, " channels");

  const NDArray wide = x.as_type(promote(x.dtype(), kFloat32));
  const NormalizedBatch own = normalized_by_own_moments(wide, layer.gain, layer.bias, axis, layer.epsilon);
  const auto follow = [&](NDArray& value, const NDArray& target, double correction) {
    const NDArray share = stop_gradient(target).reshape(value.shape()) * (layer.momentum * correction);
    value = ((value * (1 - layer.momentum)) + share).as_type(value.dtype());
  };
  const int64_t count = x.size() / channels;
  follow(*mean, own.mean, 1);
  follow(*variance, own.variance, static_cast<double>(count) / static_cast<double>(count - 1));
  return own.y.as_type(x.dtype());
}

}  // namespace ndops
