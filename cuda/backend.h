#pragma once

#include <string>

#include "cuda/kernels/check_fault.h"
#include "cuda/kernels/queue.h"
#include "ndops/array/device.h"

namespace ndops::cuda {

/// Installs the back end. Throws a device Error that says why if there is no driver or no device.
void install();

/// What a kernel needs to put work on a device.
const Queue& queue_of(Device device);

/// What a kernel needs to make the next wait on a device throw the message.
CheckReport check_report(Device device, const std::string& message);

}  // namespace ndops::cuda
