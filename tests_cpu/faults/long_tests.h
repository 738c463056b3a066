#pragma once

#include <cstdlib>

namespace ndops::test {

/// `make test-faults` and `make test-huge` ask for the tests that take minutes.
inline bool wants_long_tests() { return std::getenv("NDOPS_LONG_TESTS") != nullptr; }

}  // namespace ndops::test
