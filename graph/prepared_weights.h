#pragma once

#include <mutex>
#include <unordered_map>

#include "array/fork_guard.h"
#include "ndops/ops/kernel.h"
#include "ops/call_key.h"

namespace ndops {

/// What a kernel's `prepare` made of one view of a weight.
class PreparedWeight {
 public:
  /// Prepares it anew if the weight has changed. Null if the kernel declines, or if a change could go unseen.
  std::shared_ptr<const void> current(const Kernel& kernel, const NDArray& weight, const ArrayView& view,
                                      const Args& args);

 private:
  ForkSafeMutex mutex_;
  std::uint64_t version_ = 0;
  std::shared_ptr<const void> value_;
};

/// Lets all plans of a graph share each prepared weight, for as long as one of them needs it.
class PreparedWeights {
 public:
  std::shared_ptr<PreparedWeight> share(const CallKey& key);

 private:
  ForkSafeMutex mutex_;
  std::unordered_map<CallKey, std::weak_ptr<PreparedWeight>, CallKey::Hash> entries_;
  std::size_t next_sweep_ = 64;
};

}  // namespace ndops
