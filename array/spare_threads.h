#pragma once

namespace ndops {

/// Whether the system lets that many more threads run at once. It finds out by starting them.
bool can_start_threads(int count) noexcept;

}  // namespace ndops
