#pragma once

#include "ndops/array/parallel.h"
#include "ops/strided.h"

namespace ndops::cpu {

/// `parallel_for`, where `body(begin, end, room)` also gets `room_size` elements of its own, aligned as Scratch is.
/// The memory is taken once, before the threads start, so they don't meet at the allocator.
template <class T, class Body>
void parallel_for_with_room(int64_t count, int64_t grain, int64_t room_size, const Body& body) {
  if (count <= 0) return;
  constexpr int64_t kStep = 128 / sizeof(T);
  const int64_t parts = std::clamp<int64_t>(count / grain, 1, thread_count());
  const int64_t stride = ceil_div(room_size, kStep) * kStep;
  const Scratch rooms = Scratch::of<T>(checked_multiply(parts, stride));
  parallel_for(parts, 1, [&](int64_t begin, int64_t end) {
    body(begin * count / parts, end * count / parts, rooms.as<T>() + (begin * stride));
  });
}

}  // namespace ndops::cpu
