#include "ops/call_list.h"

#include "array/memory_ceiling.h"
#include "array/per_thread.h"
#include "ops/dispatch.h"
#include "ops/execution.h"
#include "ops/list_memory.h"
#include "ops/lru_cache.h"
#include "ops/op_rules.h"

namespace ndops {
namespace {

constexpr std::size_t kCachedListsPerThread = 1024;

/// An unrolled recurrence has a list of many megabytes for each length, so long lists count as several. A few always
/// fit, however long, or a layer and its gradient would evict each other.
std::size_t weight_of(const CallList& list) {
  constexpr std::size_t kStepsPerPlace = 256;
  return std::min(1 + (list.steps.size() / kStepsPerPlace), kCachedListsPerThread / 8);
}

/// With the least that its steps' results take at once, in bytes.
struct SizedList : CallList {
  explicit SizedList(CallList list) : CallList(std::move(list)) {
    std::vector<double> held(slots.size());
    double live = 0;
    for (const Step& step : steps) {
      peak_before_last_step = peak;
      for (std::size_t k = 0; k < step.specs.size() && !step.op->rules().view; ++k) {
        const ArraySpec& spec = step.specs[k];
        live += held[step.first_output + k] = static_cast<double>(element_count(spec.shape)) * size_of(spec.dtype);
      }
      peak = std::max(peak, live);
      for (const int slot : step.last_uses) live -= std::exchange(held[slot], 0);
    }
  }

  double peak = 0;
  double peak_before_last_step = 0;  ///< That one may write into the caller's outputs.
};

struct ThreadCache : LruCache<const SizedList> {
  ThreadCache() : LruCache(kCachedListsPerThread) {}
};

/// The caller's outputs in the step's order, if the step makes them all and nothing else.
Arrays outputs_made_by(const CallList::Step& step, const CallList& list, ArraySpan outputs) {
  if (outputs.size() != step.specs.size()) return {};
  Arrays targets;
  for (int k = 0; k < std::ssize(outputs); ++k) {
    const auto result = std::ranges::find(list.results, step.first_output + k);
    if (result == list.results.end()) return {};
    targets.push_back(outputs[result - list.results.begin()]);
  }
  return targets;
}

std::shared_ptr<const SizedList> sized_expansion(const DeclarableOp& op, ArraySpan inputs, const Args& args,
                                                 Device device) {
  auto& cache = per_thread<ThreadCache>();
  CallKey key;
  key.add(&op);
  key.add(device);
  key.add(static_cast<int64_t>(detail::kernel_generation()));
  key.add(args);
  for (const NDArray& input : inputs) key.add_spec(input);
  std::shared_ptr<const SizedList> list = cache.find(key);
  if (!list) {
    list = std::make_shared<const SizedList>(
        expand(inputs, device, [&](ArraySpan traced) { return dispatch(op, traced, args); }));
    cache.insert(key, list, weight_of(*list));
  }
  return list;
}

}  // namespace

ArraySpecs CallList::result_specs() const {
  ArraySpecs specs;
  for (const int slot : results) specs.push_back(slots[slot].spec);
  return specs;
}

std::shared_ptr<const CallList> cached_expansion(const DeclarableOp& op, ArraySpan inputs, const Args& args,
                                                 Device device) {
  return sized_expansion(op, inputs, args, device);
}

std::shared_ptr<const CallList> expansion_that_fits(const DeclarableOp& op, ArraySpan inputs, const Args& args,
                                                    Device device, bool has_outputs) {
  std::shared_ptr<const SizedList> list = sized_expansion(op, inputs, args, device);
  const double needed = has_outputs ? list->peak_before_last_step : list->peak;
  // A small list fails soon enough by itself.
  if (needed > 0x1p20 && device.is_cpu()) require_host_memory(needed);
  return list;
}

Arrays replay(const CallList& list, ArraySpan inputs, Device device, ArraySpan outputs) {
  static const NDArray absent;
  SmallVector<std::optional<NDArray>, 8> computed;
  computed.resize(list.slots.size());
  const auto value_in = [&](int slot) -> const NDArray& {
    if (slot < list.input_count) return slot == CallList::kAbsent ? absent : inputs[slot];
    const std::optional<NDArray>& value = computed[slot];
    return value ? *value : list.slots[slot].constant;
  };

  for (const CallList::Step& step : list.steps) {
    const DeclarableOp& op = *step.op;
    if (op.rules().view) {
      computed[step.first_output] = make_view(op, value_in(step.inputs[0]), step.args);
    } else {
      ArrayPointers pointers;
      for (const int slot : step.inputs) pointers.push_back(&value_in(slot));
      const Arrays targets = &step == &list.steps.back() ? outputs_made_by(step, list, outputs) : Arrays();
      Arrays results =
          naming_errors(op, [&] { return run_kernel(op, pointers, step.args, step.specs, device, targets); });
      if (!targets.empty()) return {};
      for (std::size_t k = 0; k < results.size(); ++k) computed[step.first_output + k] = std::move(results[k]);
    }
    for (const int slot : step.last_uses) computed[slot].reset();
  }

  Arrays results;
  for (const int slot : list.results) results.push_back(value_in(slot));
  if (outputs.empty()) return results;
  computed.clear();
  deliver(results, outputs);
  return {};
}

}  // namespace ndops
