#pragma once

#include "support/support.h"

namespace ndops::test {

struct Scenario {
  /// What runs out of memory, and is then tried again.
  std::function<Arrays()> call;
  /// These three have all the memory that they want.
  std::function<void()> before = {};
  std::function<bool()> is_unharmed = {};  ///< Asked after a failure.
  std::function<Arrays()> effects = {};    ///< Asked after a success.
  int threads = 1;
  /// libzip loses one small block of its own at some points, which its callers can't reach.
  bool uses_libzip = false;
};

/// Fails the call's n-th allocation, and then all from the n-th on, each time in a new copy of this process, on a
/// thread that has no caches yet. The call must say that memory ran out, or succeed. It must then give the bits of an
/// undisturbed call, and leave no more memory in use. The long tests try every n, and the others a few.
void expect_to_survive_allocation_failures(const Scenario& scenario);

}  // namespace ndops::test
