#pragma once

#include <condition_variable>
#include <cstdint>
#include <exception>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace ndops {

/// Does numbered jobs ahead on threads of its own, for one consumer that takes them in order. Job k has the place
/// k % places to itself, from its start until the consumer asks for the next job.
class Prefetcher {
 public:
  using Job = std::function<void(std::int64_t number)>;

  Prefetcher(int threads, std::int64_t places, Job job);
  Prefetcher(const Prefetcher&) = delete;
  Prefetcher& operator=(const Prefetcher&) = delete;
  ~Prefetcher();

  /// Waits for the jobs that have begun, and forgets all.
  void cancel();
  /// Only at first, or after `cancel`.
  void begin(std::int64_t first, std::int64_t end);
  /// Waits for the next job, and throws what it threw.
  void take(std::int64_t number);

 private:
  struct Place {
    bool is_done = false;
    std::exception_ptr failure;
  };

  void serve();
  void end_threads();

  Job job_;
  std::mutex mutex_;
  std::condition_variable may_begin_;
  std::condition_variable has_ended_;
  std::vector<Place> places_;
  std::int64_t taken_ = 0;  // the earliest job whose place is in use
  std::int64_t next_ = 0;
  std::int64_t end_ = 0;
  int running_ = 0;
  bool is_closing_ = false;
  std::vector<std::thread> threads_;
};

}  // namespace ndops
