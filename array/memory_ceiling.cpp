#include "array/memory_ceiling.h"

#include <fcntl.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <charconv>
#include <limits>

#include "ndops/array/error.h"

namespace ndops {
namespace {

constexpr std::size_t kUnbounded = std::numeric_limits<std::size_t>::max() / 4;

/// It needs no memory, since the allocator asks.
std::size_t number_in(const char* path) {
  std::size_t number = kUnbounded;
  const int file = open(path, O_RDONLY | O_CLOEXEC);
  if (file < 0) return number;
  std::array<char, 32> digits{};
  const ssize_t count = read(file, digits.data(), digits.size());
  close(file);
  std::from_chars(digits.data(), digits.data() + std::max<ssize_t>(count, 0), number);
  return std::min(number, kUnbounded);
}

std::size_t measure() {
  struct sysinfo machine{};
  if (sysinfo(&machine) != 0) return kUnbounded;
  const std::size_t memory =
      std::min({std::size_t{machine.totalram} * machine.mem_unit, number_in("/sys/fs/cgroup/memory.max"),
                number_in("/sys/fs/cgroup/memory/memory.limit_in_bytes")});
  return memory +
         std::min(std::size_t{machine.totalswap} * machine.mem_unit, number_in("/sys/fs/cgroup/memory.swap.max"));
}

}  // namespace

std::size_t machine_memory() {
  static constinit std::atomic<std::size_t> bytes = 0;  // without a guard that a forked child could find held
  if (bytes.load(std::memory_order_relaxed) == 0) bytes.store(measure(), std::memory_order_relaxed);
  return bytes.load(std::memory_order_relaxed);
}

void require_host_memory(double bytes) {
  const std::size_t most = host_memory_ceiling();
  if (bytes <= static_cast<double>(most)) return;
  fail_with(ErrorCode::kOutOfMemory, "out of memory: the call needs ", bytes, " bytes at once, but the limit is ",
            most);
}

}  // namespace ndops
