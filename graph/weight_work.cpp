#include "graph/weight_work.h"

#include <cstring>
#include <mutex>

#include "array/array_access.h"
#include "graph/deferred_weight.h"

namespace ndops {
namespace {

using detail::ArrayAccess;

/// Each plan computes its constants anew, so small ones are compared by their elements.
constexpr int64_t kLargestCompared = 4096;

bool is_compared(const NDArray& constant) {
  const auto [low, high] = constant.shape_info().reach();
  return (high - low) * size_of(constant.dtype()) <= kLargestCompared;
}

CallKey identity_of(const NDArray& source, bool is_weight) {
  CallKey key;
  key.add(source.shape_info().buffer());
  const auto [low, high] = source.shape_info().reach();
  const int width = size_of(source.dtype());
  const int64_t bytes = (high - low) * width;
  if (is_weight) {
    key.add(&ArrayAccess::buffer(source));
    key.add(ArrayAccess::byte_offset(source));
    return key;
  }
  Dims words = Dims::filled((bytes + 7) / 8);
  if (source.size() > 0)
    std::memcpy(words.data(), static_cast<const std::byte*>(source.strided_data()) + (low * width), bytes);
  key.add(int64_t{0});
  key.add(words);
  return key;
}

}  // namespace

NDArray array_at(const Place& place, const NDArray& base) {
  return ArrayAccess::view(base, place.info, place.offset / size_of(place.info.dtype()));
}

std::shared_ptr<WeightResults::Entry> WeightResults::share(const CallKey& key) {
  const std::lock_guard lock(table_mutex_);
  if (entries_.size() >= next_sweep_) {
    std::erase_if(entries_, [](const auto& entry) { return entry.second.expired(); });
    next_sweep_ = (2 * entries_.size()) + 64;
  }
  std::weak_ptr<Entry>& entry = entries_[key];
  std::shared_ptr<Entry> shared = entry.lock();
  if (!shared) entry = shared = std::make_shared<Entry>(Entry{0, nullptr, ++entry_count_});
  return shared;
}

int WeightWork::add_source(const NDArray& array, bool is_weight, std::shared_ptr<const DeferredWeight> deferred) {
  // A constant may be a view of a weight, so one that is known by its buffer must be followed by its version too.
  values_.push_back({.source = array, .is_weight = is_weight || !is_compared(array), .deferred = std::move(deferred)});
  return static_cast<int>(values_.size()) - 1;
}

void WeightWork::add_to_key(CallKey& key, const Place& place) {
  if (place.base < 0) {
    key.add(int64_t{0});
    return;
  }
  Value& value = values_[place.base];
  if (value.call < 0 && !value.identity) value.identity = results_->share(identity_of(value.source, value.is_weight));
  key.add(value.call < 0 ? value.identity->number : calls_[value.call].entry->number);
  key.add(IntSpan{value.call < 0 ? 0 : place.base - calls_[value.call].step.outputs[0].base, place.offset});
  key.add(place.info.buffer());
}

int WeightWork::add_call(Step step, const CallKey& key, bool is_preparation) {
  std::shared_ptr<Entry> entry = results_->share(key);
  const auto [known, is_new] = call_with_entry_.try_emplace(entry.get(), static_cast<int>(calls_.size()));
  if (!is_new) return known->second;
  for (Place& output : step.outputs) {
    output.base = static_cast<int>(values_.size());
    values_.push_back({.source = {}, .call = known->second});
  }
  calls_.push_back({std::move(step), std::move(entry), is_preparation, is_preparation});
  return known->second;
}

int WeightWork::add_step(Step step) {
  CallKey key;
  key.add(step.kernel);
  key.add(device_);
  key.add(step.args);
  for (const Place& input : step.inputs) add_to_key(key, input);
  for (const Place& output : step.outputs) key.add(output.info.buffer());
  ++step_count_;
  const int call = add_call(std::move(step), key, false);
  return calls_[call].step.outputs[0].base;
}

int WeightWork::hold(int value) {
  Value& entry = values_[value];
  if (entry.held >= 0) return entry.held;
  if (entry.call >= 0) calls_[entry.call].is_held = true;
  held_.push_back(value);
  return entry.held = static_cast<int>(held_.size()) - 1;
}

int WeightWork::prepare(const Step& step, const Place& input) {
  CallKey key;
  key.add(&step.kernel->prepare);
  key.add(device_);
  key.add(step.args);
  add_to_key(key, input);
  preparations_.push_back(add_call({step.op, step.node, step.kernel, step.args, {input}, {{input.info}}}, key, true));
  return static_cast<int>(preparations_.size()) - 1;
}

int WeightWork::stand_in(int prepared) const {
  const Step& step = calls_[preparations_[prepared]].step;
  const Kernel& kernel = *step.kernel;
  const ShapeInfo& input = step.inputs[0].info;
  // A launch reads what it has to copy for the kernel, and a device's queue follows every array of a plan.
  const bool is_copied =
      (!kernel.strided_inputs && !input.is_contiguous()) || (!kernel.takes_halves && is_half(input.dtype()));
  return kernel.prepared_replaces_input && !is_copied && device_.is_cpu() ? step.outputs[0].base : -1;
}

bool WeightWork::is_unread(int value) const { return values_[value].deferred && !values_[value].deferred->is_ready(); }

const NDArray& WeightWork::array_of(int value) const {
  if (is_source(value)) return values_[value].source;
  const Call& call = calls_[values_[value].call];
  return made_by(call).outputs[value - call.step.outputs[0].base];
}

WeightWork::Stamps WeightWork::stamps() const {
  Stamps stamps;
  stamps.reserve(values_.size());
  for (const Value& value : values_) {
    std::uint64_t stamp = value.is_weight ? value.source.version() : 1;
    if (value.call >= 0) {
      for (const Place& input : calls_[value.call].step.inputs) {
        if (input.base >= 0) stamp = (std::rotl(stamp, 29) + stamps[input.base]) * 0x9E3779B97F4A7C15ULL;
      }
      stamp |= 1U;
    }
    stamps.push_back(stamp);
  }
  return stamps;
}

bool WeightWork::is_current(const Call& call, const Stamps& stamps) {
  return call.entry->stamp == stamps[call.step.outputs[0].base];
}

WeightWork::Current WeightWork::current() const {
  Current current;
  const bool lacks_weights = std::ranges::any_of(held_, [&](int value) { return is_unread(value); });
  std::unique_lock lock(results_->values_mutex_, std::defer_lock);
  if (!calls_.empty() || lacks_weights) {
    const Stamps now = stamps();
    lock.lock();
    const auto is_stale = [&](const Call& call) { return call.is_held && !is_current(call, now); };
    if (lacks_weights || std::ranges::any_of(calls_, is_stale)) refresh(now);
  }
  for (const Call& call : calls_) {
    if (call.is_held) current.owners.push_back(call.entry->value);
  }
  for (const int value : held_) current.held.push_back(array_of(value).defined() ? &array_of(value) : nullptr);
  for (const int call : preparations_) current.prepared.push_back(made_by(calls_[call]).prepared.get());
  return current;
}

}  // namespace ndops
