#include "array/stack_room.h"

#include <pthread.h>

#include <algorithm>

#include "ndops/array/error.h"

namespace ndops {
namespace {

/// The hungriest kernels take about 200 KiB.
constexpr std::size_t kReserve = std::size_t{256} << 10U;
/// Finding the main thread's stack reads a file, which the usual shallow calls needn't wait for.
constexpr std::size_t kUncheckedDepth = std::size_t{64} << 10U;

struct Stack {
  std::uintptr_t highest_seen = 0;
  std::uintptr_t bottom = 0;
  std::size_t size = 0;
};
constinit thread_local Stack thread_stack;

void find_bounds(Stack& stack) {
  pthread_attr_t attributes;
  if (pthread_getattr_np(pthread_self(), &attributes) != 0) return;
  void* bottom = nullptr;
  pthread_attr_getstack(&attributes, &bottom, &stack.size);
  pthread_attr_destroy(&attributes);
  stack.bottom = reinterpret_cast<std::uintptr_t>(bottom);
}

}  // namespace

void require_stack_room() {
  Stack& stack = thread_stack;
  const auto here = reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0));
  stack.highest_seen = std::max(stack.highest_seen, here);
  if (stack.highest_seen - here < kUncheckedDepth) return;
  if (stack.size == 0) find_bounds(stack);
  // On a coroutine's own stack this is huge, or wraps around, and nothing is refused.
  const std::uintptr_t room = here - stack.bottom;
  if (room < std::min(kReserve, stack.size / 2)) {
    fail_with(ErrorCode::kOutOfMemory, "it is nested too deeply for this thread's stack of ", stack.size >> 10U,
              " KiB");
  }
}

}  // namespace ndops
