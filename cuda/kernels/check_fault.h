#pragma once

#include <cstdint>

namespace ndops::cuda {

/// Where a kernel leaves word of a failed check, for the host to find when it next waits.
struct CheckFault {
  std::int64_t message;  ///< Its number, or 0 while no check has failed.
  double element;
  std::int32_t has_element;
};

/// What one check needs to report a failure.
struct CheckReport {
  CheckFault* fault;  ///< The device's address of it.
  std::int64_t message;
};

}  // namespace ndops::cuda
