#include "graph/replay.h"

#include <algorithm>
#include <map>

#include "ops/dense.h"

namespace ndops {
namespace {

/// For all of a device's recordings together. A plan that needs more has kernels that dwarf their launches.
constexpr int64_t kMostHeldBytes = int64_t{512} << 20U;
/// An allowance for what the driver keeps of each recorded step.
constexpr int64_t kBytesPerStep = int64_t{8} << 10U;
/// About what a modest card copies in the time that a launch takes.
constexpr int64_t kCopiedBytesPerLaunch = int64_t{256} << 10U;
/// As a device's own blocks have, so that the vendors' libraries choose the same kernels.
constexpr int64_t kBaseAlignment = 256;
/// Replays that surely make up for the cost of recording.
constexpr int64_t kWorthwhileReplays = 64;
constexpr int kMostWarmRuns = 1024;

int64_t aligned_down(int64_t bytes) { return bytes & -kBaseAlignment; }
int64_t aligned_up(int64_t bytes) { return aligned_down(bytes + kBaseAlignment - 1); }

/// A part of what a device's recordings may hold.
class Allowance {
 public:
  /// Throws an out-of-memory Error if that much isn't left.
  Allowance(Device device, int64_t bytes) : held_(held_on(device)), bytes_(bytes) {
    if (held_.fetch_add(bytes) + bytes <= kMostHeldBytes) return;
    held_ -= bytes;
    fail_with(ErrorCode::kOutOfMemory, "recordings would hold over ", kMostHeldBytes, " bytes on ", device);
  }
  Allowance(const Allowance&) = delete;
  Allowance& operator=(const Allowance&) = delete;
  ~Allowance() { held_ -= bytes_; }

 private:
  static std::atomic<int64_t>& held_on(Device device) {
    static std::mutex mutex;
    // Never destroyed: graphs with static storage may outlive it.
    static auto* const held = new std::map<std::pair<DeviceKind, int>, std::atomic<int64_t>>;
    const std::lock_guard lock(mutex);
    return (*held)[{device.kind, device.index}];
  }

  std::atomic<int64_t>& held_;
  int64_t bytes_;
};

bool can_record(const Step& step) { return !step.detours_to_host && step.kernel->replayable; }

bool waits_for_device(const Step& step) { return step.detours_to_host && !step.inputs.empty(); }

}  // namespace

struct Replay::Recorded {
  Recorded(Device device, int64_t bytes, int64_t steps)
      : allowance(device, bytes + (steps * kBytesPerStep)), memory(bytes, device) {}

  Allowance allowance;
  Scratch memory;  ///< The arena, and then a place for each array that moves.
  std::vector<std::byte*> bases;
  std::vector<std::unique_ptr<DeviceBackend::Recording>> recordings;  ///< One for each stretch.
  /// Keeps the prepared weights that were recorded, so that no newer one can have the address of one of them.
  WeightWork::Current weights;
  int64_t replays = 0;
};

std::shared_ptr<Replay> Replay::of(const Plan& plan) {
  if (plan.device.is_cpu() || std::ranges::any_of(plan.steps, waits_for_device)) return nullptr;
  auto replay = std::make_shared<Replay>(plan);
  return replay->stretches_.empty() ? nullptr : replay;
}

Replay::Replay(const Plan& plan)
    : device_(plan.device), arena_bytes_(plan.arena_bytes), step_count_(plan.steps.size()) {
  for (std::size_t first = 0; first < step_count_; ++first) {
    std::size_t end = first;
    while (end < step_count_ && can_record(plan.steps[end])) ++end;
    if (end - first > 1) {
      stretches_.push_back({first, end});
      launches_saved_ += static_cast<int64_t>(end - first) - 1;
    }
    first = end;
  }

  const int arena_base = plan.input_count + plan.weight_work.held_count() + static_cast<int>(plan.fresh.size());
  operands_.resize(arena_base);
  const auto include = [&](const Place& place, bool is_written) {
    if (place.base < 0 || place.base == arena_base || place.info.size() == 0) return;
    const int width = size_of(place.info.dtype());
    const int64_t low = place.offset + (place.info.reach().low * width);
    const int64_t high = place.offset + (place.info.reach().high * width);
    Operand& operand = operands_[place.base];
    if (operand.low == operand.high) operand = {.base = place.base, .low = low, .high = high};
    operand.low = std::min(operand.low, low);
    operand.high = std::max(operand.high, high);
    operand.is_written = operand.is_written || is_written;
    operand.is_weight = place.base >= plan.input_count && !operand.is_written;
  };
  for (const Step& step : plan.steps) {
    for (const Place& place : step.inputs) include(place, false);
    for (const Place& place : step.outputs) include(place, true);
  }
  std::erase_if(operands_, [](const Operand& operand) { return operand.low == operand.high; });
}

Replay::~Replay() = default;

void Replay::note_plain_run() {
  if (was_refused_) return;
  const std::lock_guard lock(mutex_);
  ++warm_runs_;
}

bool Replay::try_run(std::span<std::byte* const> bases, const WeightWork::Current& weights, const Launch& launch) {
  if (was_refused_) return false;
  const std::lock_guard lock(mutex_);
  observe(bases);
  if (recorded_ && !std::ranges::equal(recorded_->weights.prepared, weights.prepared)) {
    start_over(recorded_->replays >= kWorthwhileReplays);
  }
  if (!recorded_ && !was_refused_ && warm_runs_ >= warm_runs_wanted_) {
    record(bases, launch);
    if (recorded_) recorded_->weights = weights;
  }
  if (!recorded_) return false;

  ++recorded_->replays;
  copy_moving(bases, false);
  std::size_t done = 0;
  for (std::size_t k = 0; k < stretches_.size(); ++k) {
    launch(recorded_->bases, done, stretches_[k].first);
    recorded_->recordings[k]->replay();
    done = stretches_[k].end;
  }
  launch(recorded_->bases, done, step_count_);
  copy_moving(bases, true);
  return true;
}

void Replay::observe(std::span<std::byte* const> bases) {
  const bool tf32 = allows_tf32();
  bool is_outdated = std::exchange(allows_tf32_, tf32) != tf32;
  if (is_outdated) warm_runs_ = 0;
  for (Operand& operand : operands_) {
    const std::byte* const before = std::exchange(operand.last_seen, bases[operand.base]);
    if (before == nullptr || before == operand.last_seen || operand.moves) continue;
    operand.moves = true;
    is_outdated = true;
  }
  if (is_outdated && recorded_) start_over(recorded_->replays >= kWorthwhileReplays);
}

/// Each attempt that comes to little doubles the wait for the next, so recording never takes much of the time.
void Replay::start_over(bool was_of_use) {
  recorded_.reset();
  warm_runs_ = 0;
  warm_runs_wanted_ = was_of_use ? kFewestWarmRuns : std::min(2 * warm_runs_wanted_, kMostWarmRuns);
  // A weight that has moved once will probably stay, and may be large.
  for (Operand& operand : operands_) operand.moves = operand.moves && !operand.is_weight;
}

void Replay::record(std::span<std::byte* const> bases, const Launch& launch) {
  const auto bytes_for = [](const Operand& operand) { return aligned_up(operand.high) - aligned_down(operand.low); };
  int64_t copies = 0;
  int64_t copied_bytes = 0;
  for (const Operand& operand : operands_) {
    copies += operand.moves ? 1 : 0;
    copied_bytes += operand.moves ? bytes_for(operand) : 0;
  }
  if (copies + (copied_bytes / kCopiedBytesPerLaunch) >= launches_saved_) return start_over(false);

  std::unique_ptr<Recorded> recorded;
  int64_t used = aligned_up(arena_bytes_);
  try {
    recorded = std::make_unique<Recorded>(device_, used + copied_bytes, static_cast<int64_t>(step_count_));
  } catch (const Error& error) {
    if (error.code() != ErrorCode::kOutOfMemory) throw;
    return start_over(false);
  }
  recorded->bases.assign(bases.begin(), bases.end());
  recorded->bases.push_back(recorded->memory.as<std::byte>());
  for (const Operand& operand : operands_) {
    if (!operand.moves) continue;
    recorded->bases[operand.base] = recorded->memory.as<std::byte>() + used - aligned_down(operand.low);
    used += bytes_for(operand);
  }

  for (const Stretch& stretch : stretches_) {
    const auto body = [&] { launch(recorded->bases, stretch.first, stretch.end); };
    recorded->recordings.push_back(backend_of(device_).record(device_.index, body));
    if (!recorded->recordings.back()) {
      was_refused_ = true;
      return;
    }
  }
  if (allows_tf32() == allows_tf32_) recorded_ = std::move(recorded);  // another thread may have just changed it
}

void Replay::copy_moving(std::span<std::byte* const> bases, bool outwards) const {
  const auto copy_all = [&] {
    for (const Operand& operand : operands_) {
      if (!operand.moves || operand.is_written != outwards) continue;
      const ShapeInfo bytes(kUInt8, {operand.high - operand.low});
      const ArrayView outer{bases[operand.base] + operand.low, &bytes};
      const ArrayView inner{recorded_->bases[operand.base] + operand.low, &bytes};
      copy_view(outwards ? outer : inner, outwards ? inner : outer, device_);
    }
  };
  backend_of(device_).run_kernel(device_.index, "dup", std::ref(copy_all));
}

}  // namespace ndops
