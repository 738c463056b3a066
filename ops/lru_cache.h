#pragma once

#include <list>
#include <memory>
#include <unordered_map>

#include "ops/call_key.h"

namespace ndops {

/// Keeps the most recently used values. A hit allocates nothing. Not synchronised.
template <class Value>
class LruCache {
 public:
  explicit LruCache(std::size_t capacity) : capacity_(capacity) {}

  /// Null if it isn't there.
  std::shared_ptr<Value> find(const CallKey& key) {
    const auto found = entries_.find(key);
    if (found == entries_.end()) return nullptr;
    recency_.splice(recency_.begin(), recency_, found->second.place);
    return found->second.value;
  }

  /// Does nothing if the key is there already. The value takes up `weight` of the capacity.
  void insert(const CallKey& key, std::shared_ptr<Value> value, std::size_t weight = 1) {
    if (entries_.contains(key)) return;
    while (!entries_.empty() && used_ + weight > capacity_) {
      const auto oldest = entries_.find(*recency_.back());
      used_ -= oldest->second.weight;
      entries_.erase(oldest);
      recency_.pop_back();
    }
    Recency place(1);
    place.front() = &entries_.emplace(key, Entry{std::move(value), place.begin(), weight}).first->first;
    recency_.splice(recency_.begin(), place);
    used_ += weight;
  }

  std::size_t size() const { return entries_.size(); }

 private:
  using Recency = std::list<const CallKey*>;
  struct Entry {
    std::shared_ptr<Value> value;
    Recency::iterator place;
    std::size_t weight;
  };

  std::size_t capacity_;
  std::size_t used_ = 0;
  std::unordered_map<CallKey, Entry, CallKey::Hash> entries_;
  Recency recency_;
};

}  // namespace ndops
