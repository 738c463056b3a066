#include "run_limits.h"

#include <chrono>
#include <condition_variable>
#include <mutex>

#include "named_options.h"

namespace ndops::cli {

void RunLimits::add_to(CLI::App* command) {
  command->add_option("--max-rounds", max_rounds_, "Fail if one run's loops need more than this many rounds in all")
      ->type_name("N")
      ->check(CLI::Range(int64_t{0}, RunControl::kUnbounded).description(""));
  command->add_option("--timeout", seconds_, "Fail if the model is still running after this long")
      ->type_name("SECONDS")
      ->check(above_zero());
}

void RunLimits::apply() {
  if (max_rounds_ == RunControl::kUnbounded && !seconds_) return;
  const RunControl control(max_rounds_);
  scope_.emplace(control);
  if (!seconds_) return;
  constexpr double kLongest = 1e9;  // the clock's count of nanoseconds must not overflow
  const std::chrono::duration<double> wait(std::min(*seconds_, kLongest));
  timer_ = std::jthread([control, wait](const std::stop_token& is_done) {
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any().wait_for(lock, is_done, wait, [] { return false; });
    control.cancel();
  });
}

void RunLimits::explain(Error& error) const {
  if (error.code() == ErrorCode::kCancelled && seconds_) error.add_note(text(" (--timeout ", *seconds_, ")"));
  if (error.code() == ErrorCode::kLoopBound) error.add_note(text(" (--max-rounds ", max_rounds_, ")"));
}

}  // namespace ndops::cli
