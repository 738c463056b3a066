#pragma once

#include <unordered_map>

#include "array/fork_guard.h"
#include "graph/step.h"
#include "ops/call_key.h"

namespace ndops {

/// Results that depend on weights and constants alone. All plans of a graph share each one, for as long as one of
/// them needs it.
class WeightResults {
 private:
  friend class WeightWork;
  struct Entry {
    std::uint64_t stamp = 0;  ///< Of the versions of the weights that it was made from; 0 before it is made.
    std::shared_ptr<const void> value;
    /// Stands for it in others' keys. Its address could come to mean another while a plan is being destroyed.
    std::int64_t number = 0;

    void set(std::uint64_t new_stamp, std::shared_ptr<const void> new_value) {
      stamp = new_stamp;
      value = std::move(new_value);
    }
  };

  std::shared_ptr<Entry> share(const CallKey& key);

  ForkSafeMutex table_mutex_;
  std::unordered_map<CallKey, std::weak_ptr<Entry>, CallKey::Hash> entries_;
  std::size_t next_sweep_ = 64;
  std::int64_t entry_count_ = 0;
  ForkSafeMutex values_mutex_;  // guards what the entries hold; a thread that finds one being made waits for it
};

/// The part of a plan that depends on weights and constants alone, and is done again only where a weight has changed.
/// The bases of its places are its own values.
class WeightWork {
 public:
  /// What one run reads, and keeps alive.
  struct Current {
    SmallVector<const NDArray*, 16> held;  ///< Null for a stand-in whose kernel needs only the prepared form.
    SmallVector<const void*, 8> prepared;  ///< Null where the kernel has declined.
    SmallVector<std::shared_ptr<const void>, 8> owners;
  };

  WeightWork(WeightResults& results, Device device) : results_(&results), device_(device) {}

  /// These two return the number of the first new value. A small constant is known by its elements, and any other
  /// source by its buffer. The step's outputs need only their layouts.
  int add_source(const NDArray& array, bool is_weight, std::shared_ptr<const DeferredWeight> deferred);
  int add_step(Step step);
  /// Makes a value one of `held`, and returns its position there.
  int hold(int value);
  /// Has the step's kernel prepare one of its inputs, and returns the position in `prepared`.
  int prepare(const Step& step, const Place& input);
  /// A value that the step should take in place of the prepared input, so that the input needn't be kept, or -1. It has
  /// the input's elements only if the kernel declines to prepare them.
  int stand_in(int prepared) const;

  bool is_source(int value) const { return values_[value].call < 0; }
  int held_count() const { return static_cast<int>(held_.size()); }
  int step_count() const { return step_count_; }
  int preparation_count() const { return static_cast<int>(preparations_.size()); }

  Current current() const;

 private:
  using Entry = WeightResults::Entry;
  using Stamps = SmallVector<std::uint64_t, 32>;
  struct Value {
    NDArray source;
    bool is_weight = false;
    std::shared_ptr<const DeferredWeight> deferred = nullptr;
    int call = -1;
    int held = -1;
    std::shared_ptr<Entry> identity = nullptr;  // of a source, once a key has needed it
  };
  /// A step, or a preparation, which has one input and its stand-in for an output.
  struct Call {
    Step step;
    std::shared_ptr<Entry> entry;
    bool is_preparation = false;
    bool is_held = false;
  };
  struct Made {
    Arrays outputs;
    std::shared_ptr<const void> prepared = nullptr;
  };
  class Refresh;

  static const Made& made_by(const Call& call) { return *static_cast<const Made*>(call.entry->value.get()); }
  static bool is_current(const Call& call, const Stamps& stamps);
  void add_to_key(CallKey& key, const Place& place);
  int add_call(Step step, const CallKey& key, bool is_preparation);
  bool is_unread(int value) const;
  const NDArray& array_of(int value) const;
  Stamps stamps() const;
  void refresh(const Stamps& stamps) const;

  WeightResults* results_;
  Device device_;
  std::vector<Value> values_;
  std::vector<Call> calls_;
  std::unordered_map<const Entry*, int> call_with_entry_;  // No two calls have one, so threads can make them at once.
  int step_count_ = 0;
  std::vector<int> preparations_;  // as calls
  std::vector<int> held_;
};

}  // namespace ndops
