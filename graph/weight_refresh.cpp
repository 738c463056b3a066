// Bringing a plan's weight work up to date, which is most of a model's first run.

#include "array/array_access.h"
#include "graph/deferred_weight.h"
#include "graph/weight_work.h"
#include "ndops/array/parallel.h"
#include "ops/execution.h"

namespace ndops {

using detail::ArrayAccess;

/// Only the results that a run reads are kept. What is on the way to them, a weight from the file included, goes after
/// its last use. So the calls that pass such values to each other make one job, which one thread does from end to end
/// while they are in its cache.
class WeightWork::Refresh {
 public:
  Refresh(const WeightWork& work, const Stamps& stamps)
      : work_(work), stamps_(stamps), uses_(work.values_.size()), leaders_(work.calls_.size(), kIdle) {
    for (int value = 0; value < std::ssize(uses_); ++value) uses_[value].is_made_now = work.is_unread(value);
    for (auto k = static_cast<int>(leaders_.size()); k-- > 0;) include_if_needed(k);
  }

  void run() {
    std::vector<Job> jobs = largest_first();
    if (reads_file()) choose_trims(jobs);
    int64_t left = 0;
    for (const Job& job : jobs) left += job.bytes;
    // A job that would keep the other threads waiting is better shared by its own kernels.
    const int64_t threads = work_.device_.is_cpu() && left >= kLarge ? thread_count() : 1;
    std::size_t alone = 0;
    for (; alone < jobs.size() && jobs[alone].bytes > std::max(left / threads, kLarge); ++alone) {
      run_job(jobs[alone]);
      left -= jobs[alone].bytes;
    }
    std::atomic<std::size_t> next{alone};
    parallel_for(std::min(threads, static_cast<int64_t>(jobs.size() - alone)), 1, [&](int64_t, int64_t) {
      for (std::size_t k = next++; k < jobs.size(); k = next++) run_job(jobs[k]);
    });
  }

 private:
  static constexpr int kIdle = -1;
  /// In bytes: what is worth a second thread, or worth giving back to the system.
  static constexpr int64_t kLarge = int64_t{1} << 20U;
  struct Use {
    int last_call = -1;
    bool is_made_now = false;
    NDArray array;  // from when it is made until its last call
  };
  struct Job {
    std::vector<int> calls;
    int weight = -1;  // one that a run reads and no call does
    int64_t bytes = 0;
    bool trims_cache = false;
  };

  int leader_of(int call) {
    while (leaders_[call] != call) call = leaders_[call] = leaders_[leaders_[call]];
    return call;
  }

  /// The later calls must have been considered.
  void include_if_needed(int k) {
    const Call& call = work_.calls_[k];
    const auto is_used = [&](const Place& output) { return uses_[output.base].last_call >= 0; };
    if (is_current(call, stamps_) || (!call.is_held && std::ranges::none_of(call.step.outputs, is_used))) return;
    leaders_[k] = k;
    for (const Place& output : call.step.outputs) uses_[output.base].is_made_now = true;
    for (const Place& input : call.step.inputs) {
      if (input.base >= 0) uses_[input.base].last_call = std::max(uses_[input.base].last_call, k);
    }
  }

  std::vector<Job> largest_first() {
    const auto for_each_call = [&](const auto& visit) {
      for (int k = 0; k < std::ssize(leaders_); ++k) {
        if (leaders_[k] != kIdle) visit(k, work_.calls_[k].step.inputs);
      }
    };
    for_each_call([&](int k, const std::vector<Place>& inputs) {
      for (const Place& input : inputs) {
        if (input.base < 0 || !uses_[input.base].is_made_now) continue;
        const int other = work_.is_source(input.base) ? uses_[input.base].last_call : work_.values_[input.base].call;
        const int leader = leader_of(other);
        leaders_[leader_of(k)] = leader;
      }
    });
    std::vector<Job> jobs(leaders_.size());
    for_each_call([&](int k, const std::vector<Place>& inputs) {
      Job& job = jobs[leader_of(k)];
      job.calls.push_back(k);
      // A broadcast can claim any size.
      constexpr int64_t kMostCounted = int64_t{1} << 36U;
      for (const Place& input : inputs)
        job.bytes += input.base >= 0 ? std::min(input.info.byte_size(), kMostCounted) : 0;
    });
    std::erase_if(jobs, [](const Job& job) { return job.calls.empty(); });
    for (const int value : work_.held_) {
      if (work_.is_source(value) && uses_[value].is_made_now && uses_[value].last_call < 0) {
        jobs.push_back({{}, value, work_.values_[value].source.byte_size()});
      }
    }
    std::ranges::sort(jobs, std::greater{}, &Job::bytes);
    return jobs;
  }

  bool reads_file() const {
    for (int value = 0; value < std::ssize(uses_); ++value) {
      if (uses_[value].last_call >= 0 && work_.is_unread(value)) return true;
    }
    return false;
  }

  /// The blocks that larger jobs have left in the allocator's cache suit no later one, and would add to the peak.
  static void choose_trims(std::span<Job> jobs) {
    int64_t larger = 0;
    for (Job& job : jobs) {
      job.trims_cache = larger >= kLarge && job.bytes <= larger / 2;
      if (job.trims_cache || larger == 0) larger = job.bytes;
    }
  }

  const NDArray& array_of(int number) {
    Use& use = uses_[number];
    if (!use.is_made_now) return work_.array_of(number);
    if (!use.array.defined()) {
      const Value& value = work_.values_[number];
      // An accelerator may still be reading a copy when its last call returns, and would have to be waited for.
      if (value.held >= 0 || !work_.device_.is_cpu()) value.deferred->ensure();
      use.array = value.deferred->borrow(value.source);
    }
    return use.array;
  }

  Made make(const Call& call, ArraySpan inputs) const {
    const Step& step = call.step;
    Made made;
    if (call.is_preparation) {
      std::byte* const data = ArrayAccess::acquire(inputs[0], work_.device_, Access::kRead);
      made.prepared = step.kernel->prepare({data, &step.inputs[0].info}, step.args);
      made.outputs.push_back(made.prepared ? NDArray() : inputs[0]);
      return made;
    }
    ArrayPointers pointers;
    for (const NDArray& input : inputs) pointers.push_back(&input);
    for (const Place& output : step.outputs) made.outputs.push_back(ArrayAccess::allocate(output.info, work_.device_));
    naming_step(step, [&] { run_kernel(*step.op, pointers, step.args, {}, work_.device_, made.outputs); });
    return made;
  }

  void run_job(const Job& job) {
    if (job.trims_cache) host_allocator().release_cached();
    if (job.weight >= 0) work_.values_[job.weight].deferred->ensure();
    for (const int k : job.calls) {
      const Call& call = work_.calls_[k];
      const Step& step = call.step;
      call.entry->set(0, nullptr);  // first, so that its memory can serve again
      Arrays inputs;
      for (const Place& input : step.inputs) {
        inputs.push_back(input.base < 0 ? NDArray() : array_at(input, array_of(input.base)));
      }
      const auto made = std::make_shared<const Made>(make(call, inputs));
      if (call.is_held) call.entry->set(stamps_[step.outputs[0].base], made);
      for (std::size_t output = 0; output < step.outputs.size(); ++output) {
        if (Use& use = uses_[step.outputs[output].base]; use.last_call >= 0) use.array = made->outputs[output];
      }
      for (const Place& input : step.inputs) {
        if (input.base >= 0 && uses_[input.base].last_call == k) uses_[input.base].array = {};
      }
    }
  }

  const WeightWork& work_;
  const Stamps& stamps_;
  std::vector<Use> uses_;     // for each value
  std::vector<int> leaders_;  // for each call that must run, one of the same job: a forest of disjoint sets
};

void WeightWork::refresh(const Stamps& stamps) const { Refresh(*this, stamps).run(); }

}  // namespace ndops
