#include "ndops/graph/run_control.h"

#include <atomic>
#include <ctime>
#include <utility>

#include "array/per_thread.h"
#include "graph/run_checks.h"
#include "graph/training_mode.h"
#include "ops/dispatch.h"

namespace ndops {
namespace {

/// A control that a thread has entered.
struct Entry {
  RunControl control;
  Entry* outer;
  const ControlledRun* run = nullptr;  ///< The outermost that has begun since, while it lasts.
  int64_t rounds = 0;
};

// It has no destructor, so it is still there while other thread-locals are destroyed.
struct ThreadState {
  Entry* entries = nullptr;
  PlannedRounds* planned = nullptr;
  void (*poll)() = nullptr;
  int64_t next_poll = 0;
};
constinit thread_local ThreadState thread_state;

/// Leaves what a thread is still under when it ends.
struct Leaver {
  ~Leaver() {
    for (Entry*& entries = thread_state.entries; entries != nullptr;) delete std::exchange(entries, entries->outer);
  }
};

bool is_only_inferring(const ThreadState& state) { return state.planned == nullptr && Tracer::current() != nullptr; }

void check(const Entry& entry) {
  if (entry.control.is_cancelled()) fail_with(ErrorCode::kCancelled, "the run was cancelled");
}

void poll_if_due(ThreadState& state) {
  constexpr int64_t kMillisecondsBetweenPolls = 100;
  timespec time{};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &time);  // a fifth of the cost of the exact clock
  const int64_t now = (int64_t{time.tv_sec} * 1000) + (time.tv_nsec / 1'000'000);
  if (now < state.next_poll) return;
  state.next_poll = now + kMillisecondsBetweenPolls;
  const TrainingMode::Pause pause;  // the host may run a graph of its own
  state.poll();
}

}  // namespace

struct RunControl::State {
  explicit State(int64_t bound) : max_rounds(bound) {}

  int64_t max_rounds;
  std::atomic<bool> is_cancelled = false;
};

RunControl::RunControl(int64_t max_rounds) : state_(std::make_shared<State>(max_rounds)) {
  require(max_rounds >= 0, "a bound on loops' rounds can't be negative, but it is ", max_rounds);
}

void RunControl::cancel() const noexcept { state_->is_cancelled = true; }
bool RunControl::is_cancelled() const noexcept { return state_->is_cancelled; }
int64_t RunControl::max_rounds() const noexcept { return state_->max_rounds; }

void RunControl::enter() const {
  per_thread<Leaver>();
  thread_state.entries = new Entry{*this, thread_state.entries};
}

bool RunControl::leave() const noexcept {
  for (Entry** link = &thread_state.entries; *link != nullptr; link = &(*link)->outer) {
    if ((*link)->control.state_ != state_) continue;
    delete std::exchange(*link, (*link)->outer);
    return true;
  }
  return false;
}

void set_loop_poll(void (*poll)()) noexcept { thread_state.poll = poll; }

ControlledRun::ControlledRun() : has_controls_(has_run_controls()) {
  if (!has_controls_) return;
  throw_if_cancelled();
  for (Entry* entry = thread_state.entries; entry != nullptr; entry = entry->outer) {
    if (entry->run == nullptr) entry->run = this;
  }
}

ControlledRun::~ControlledRun() {
  if (!has_controls_) return;
  for (Entry* entry = thread_state.entries; entry != nullptr; entry = entry->outer) {
    if (entry->run != this) continue;
    entry->run = nullptr;
    entry->rounds = 0;
  }
}

PlannedRounds::PlannedRounds() : outer_(std::exchange(thread_state.planned, this)) {}
PlannedRounds::~PlannedRounds() { thread_state.planned = outer_; }

bool has_run_controls() { return thread_state.entries != nullptr; }

void throw_if_cancelled() {
  const ThreadState& state = thread_state;
  if (state.entries == nullptr || is_only_inferring(state)) return;
  for (const Entry* entry = state.entries; entry != nullptr; entry = entry->outer) check(*entry);
}

void begin_rounds(int64_t count) {
  ThreadState& state = thread_state;
  const bool is_planning = state.planned != nullptr;
  if (is_planning) count = state.planned->count += count;
  if ((state.entries == nullptr && state.poll == nullptr) || is_only_inferring(state)) return;
  if (state.poll != nullptr && !is_planning) poll_if_due(state);
  for (Entry* entry = state.entries; entry != nullptr; entry = entry->outer) {
    check(*entry);
    if (const int64_t bound = entry->control.max_rounds(); count > bound - entry->rounds)
      fail_with(ErrorCode::kLoopBound, "the run's loops need more than the ", bound, " round(s) that are allowed");
    if (!is_planning && entry->run != nullptr) entry->rounds += count;
  }
}

}  // namespace ndops
