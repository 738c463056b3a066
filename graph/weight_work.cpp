#include "graph/weight_work.h"

#include <cstring>
#include <mutex>

#include "array/array_access.h"
#include "ops/execution.h"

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

const Arrays& arrays_in(const std::shared_ptr<const void>& value) { return *static_cast<const Arrays*>(value.get()); }

Arrays run_step(const Step& step, ArraySpan inputs, Device device) {
  ArrayPointers pointers;
  for (const NDArray& input : inputs) pointers.push_back(&input);
  Arrays outputs;
  for (const Place& output : step.outputs) outputs.push_back(ArrayAccess::allocate(output.info, device));
  naming_step(step, [&] { run_kernel(*step.op, pointers, step.args, {}, device, outputs); });
  return outputs;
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

int WeightWork::add_source(const NDArray& array, bool is_weight) {
  // A constant may be a view of a weight, so one that is known by its buffer must be followed by its version too.
  values_.push_back({.source = array, .is_weight = is_weight || !is_compared(array)});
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

int WeightWork::add_step(Step step) {
  CallKey key;
  key.add(step.kernel);
  key.add(device_);
  key.add(step.args);
  for (const Place& input : step.inputs) add_to_key(key, input);
  const auto first = static_cast<int>(values_.size());
  for (Place& output : step.outputs) {
    key.add(output.info.buffer());
    output.base = static_cast<int>(values_.size());
    values_.push_back({.source = {}, .call = static_cast<int>(calls_.size())});
  }
  calls_.push_back({std::move(step), results_->share(key)});
  return first;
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
  hold(input.base);
  preparations_.push_back({{step.op, step.node, step.kernel, step.args, {input}, {}}, results_->share(key)});
  return static_cast<int>(preparations_.size()) - 1;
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

/// Only the results that a run reads are kept. Those on the way to them go after their last use.
void WeightWork::refresh(const Stamps& stamps) const {
  auto last_user = SmallVector<int, 32>::filled(calls_.size(), -1);
  const auto must_run = [&](int k) {
    return (calls_[k].is_held || last_user[k] >= 0) && !is_current(calls_[k], stamps);
  };
  const auto for_each_producer = [&](int k, const auto& visit) {
    for (const Place& input : calls_[k].step.inputs) {
      if (input.base >= 0 && values_[input.base].call >= 0) visit(values_[input.base].call);
    }
  };
  for (int k = step_count(); k-- > 0;) {
    if (must_run(k))
      for_each_producer(k, [&](int producer) { last_user[producer] = std::max(last_user[producer], k); });
  }

  auto made = SmallVector<std::shared_ptr<const void>, 8>::filled(calls_.size());
  for (int k = 0; k < step_count(); ++k) {
    const auto& [step, entry, is_held] = calls_[k];
    if (must_run(k)) {
      entry->set(0, nullptr);  // first, so that its memory can serve again
      Arrays inputs;
      for (const Place& input : step.inputs) {
        if (input.base < 0) {
          inputs.emplace_back();
        } else if (const Value& value = values_[input.base]; value.call < 0) {
          inputs.push_back(array_at(input, value.source));
        } else {
          inputs.push_back(
              array_at(input, arrays_in(made[value.call])[input.base - calls_[value.call].step.outputs[0].base]));
        }
      }
      made[k] = std::make_shared<const Arrays>(run_step(step, inputs, device_));
      if (is_held) entry->set(stamps[step.outputs[0].base], made[k]);
    } else if (last_user[k] >= 0) {
      made[k] = entry->value;
    }
    for_each_producer(k, [&](int producer) {
      if (last_user[producer] == k) made[producer] = nullptr;
    });
  }
}

WeightWork::Current WeightWork::current() const {
  Current current;
  if (calls_.empty() && preparations_.empty()) {
    for (const int value : held_) current.held.push_back(&values_[value].source);
    return current;
  }
  const Stamps now = stamps();
  const std::lock_guard lock(results_->values_mutex_);
  if (std::ranges::any_of(calls_, [&](const Call& call) { return call.is_held && !is_current(call, now); }))
    refresh(now);
  for (const int value : held_) {
    if (is_source(value)) {
      current.held.push_back(&values_[value].source);
    } else {
      const Call& call = calls_[values_[value].call];
      current.held.push_back(
          &arrays_in(current.owners.emplace_back(call.entry->value))[value - call.step.outputs[0].base]);
    }
  }
  for (const auto& [step, entry, is_held] : preparations_) {
    const Place& input = step.inputs[0];
    if (entry->stamp != now[input.base]) {
      entry->set(0, nullptr);
      std::byte* const base = ArrayAccess::acquire(*current.held[values_[input.base].held], device_, Access::kRead);
      entry->set(now[input.base], step.kernel->prepare({base + input.offset, &input.info}, step.args));
    }
    current.prepared.push_back(current.owners.emplace_back(entry->value).get());
  }
  return current;
}

}  // namespace ndops
