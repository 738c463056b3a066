#include "data/prefetcher.h"

#include <system_error>
#include <utility>

#include "array/compute_alone.h"
#include "ndops/array/error.h"

namespace ndops {

Prefetcher::Prefetcher(int threads, std::int64_t places, Job job) : job_(std::move(job)), places_(places) {
  threads_.reserve(threads);
  try {
    for (int k = 0; k < threads; ++k) threads_.emplace_back([this] { serve(); });
  } catch (const std::system_error& error) {
    end_threads();
    fail_with(ErrorCode::kOutOfMemory, "can't start ", threads, " threads to load batches: ", error.what());
  } catch (...) {
    end_threads();
    throw;
  }
}

Prefetcher::~Prefetcher() { end_threads(); }

void Prefetcher::end_threads() {
  {
    const std::lock_guard lock(mutex_);
    is_closing_ = true;
  }
  may_begin_.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

void Prefetcher::serve() {
  const ComputeAlone alone;
  std::unique_lock lock(mutex_);
  for (;;) {
    may_begin_.wait(lock, [&] { return is_closing_ || (next_ < end_ && next_ - taken_ < std::ssize(places_)); });
    if (is_closing_) return;
    const std::int64_t number = next_++;
    ++running_;
    lock.unlock();
    std::exception_ptr failure;
    try {
      job_(number);
    } catch (...) {
      failure = std::current_exception();
    }
    lock.lock();
    --running_;
    places_[number % std::ssize(places_)] = {true, std::move(failure)};
    has_ended_.notify_one();
  }
}

void Prefetcher::cancel() {
  std::unique_lock lock(mutex_);
  end_ = next_;
  has_ended_.wait(lock, [&] { return running_ == 0; });
  for (Place& place : places_) place = {};
}

void Prefetcher::begin(std::int64_t first, std::int64_t end) {
  {
    const std::lock_guard lock(mutex_);
    taken_ = next_ = first;
    end_ = end;
  }
  may_begin_.notify_all();
}

void Prefetcher::take(std::int64_t number) {
  std::unique_lock lock(mutex_);
  taken_ = number;
  may_begin_.notify_one();
  Place& place = places_[number % std::ssize(places_)];
  has_ended_.wait(lock, [&] { return place.is_done; });
  if (const std::exception_ptr failure = std::exchange(place, {}).failure) std::rethrow_exception(failure);
}

}  // namespace ndops
