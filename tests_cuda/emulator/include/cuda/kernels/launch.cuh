#pragma once

// Stands in for the header of the same name, so that the kernels compile as C++ and run on the host.

#include <algorithm>
#include <source_location>
#include <type_traits>

#include "cuda/kernels/queue.h"
#include "cuda/status.h"
#include "tests_cuda/emulator/fibers.h"
#include "tests_cuda/emulator/machine.h"

#define NDOPS_DEVICE
#define NDOPS_NOINLINE __attribute__((noinline))

namespace ndops::cuda {

struct Group {
  int rank;
  int size;

  template <class T, class Combine>
  T reduce(T value, Combine combine, const std::source_location& where = std::source_location::current()) const {
    struct Exchange {
      T values[kBlockSize];
      T result;
    };
    auto& exchange = memory<Exchange>();
    exchange.values[rank] = value;
    if (emulator::is_last_to_arrive()) {
      // As a tree, which is how a device rounds.
      for (int step = 1; step < size; step *= 2) {
        for (int k = 0; k < size; k += 2 * step) {
          exchange.values[k] = combine(exchange.values[k], exchange.values[k + step]);
        }
      }
      exchange.result = exchange.values[0];
    }
    emulator::wait_at_barrier(where.line());
    return exchange.result;
  }

  float exchange(float value, int mask, const std::source_location& where = std::source_location::current()) const {
    struct Values {
      float of[kBlockSize];
    };
    if (mask >= kWarpSize) emulator::crash("threads of different warps exchanged a value");
    auto& values = memory<Values>();
    values.of[rank] = value;
    emulator::wait_at_barrier(where.line());
    value = values.of[rank ^ mask];
    emulator::wait_at_barrier(where.line());
    return value;
  }

  template <class T>
  T& shared() const {
    demand_a_block();
    return memory<T>();
  }

  void sync(const std::source_location& where = std::source_location::current()) const {
    demand_a_block();
    emulator::wait_at_barrier(where.line());
  }

 private:
  template <class T>
  static T& memory() {
    static_assert(std::is_trivial_v<T>, "shared memory has no constructors");
    static char key;
    return *static_cast<T*>(emulator::group_memory(&key, sizeof(T)));
  }

  void demand_a_block() const {
    if (size != kBlockSize) emulator::crash("a warp used what only a whole block may");
  }
};

/// What a kernel's parameters must be.
template <class Body>
concept Launchable = std::is_trivially_copyable_v<Body> && sizeof(Body) <= 4000;

inline void launch_work(const Queue& queue, std::int64_t count, std::function<void()> work,
                        const std::source_location& where) {
  if (count < 0) emulator::crash("a launch has a negative count");
  if (count == 0) return;
  emulator::launch(queue.stream, std::move(work));
  check(cudaGetLastError(), where);
}

// Tasks run last to first, so that a kernel which relies on their order fails.

template <Launchable Body>
void launch_each(const Queue& queue, std::int64_t count, const Body& body,
                 const std::source_location& where = std::source_location::current()) {
  const auto work = [count, body] {
    for (std::int64_t k = count; k-- > 0;) body(k);
  };
  launch_work(queue, count, work, where);
}

template <Launchable Body>
void launch_groups(const Queue& queue, std::int64_t count, int size, const Body& body,
                   const std::source_location& where = std::source_location::current()) {
  const auto work = [count, size, body] {
    std::int64_t k = count;
    const std::function<void(int)> thread = [&](int rank) { body(k, Group{rank, size}); };
    while (k-- > 0) emulator::run_group(size, k, thread);
  };
  launch_work(queue, count, work, where);
}

template <Launchable Body>
void launch_blocks(const Queue& queue, int count, const Body& body,
                   const std::source_location& where = std::source_location::current()) {
  const auto on_block = [body](std::int64_t k, Group group) { body(static_cast<int>(k), group); };
  launch_groups(queue, count, kBlockSize, on_block, where);
}

}  // namespace ndops::cuda
