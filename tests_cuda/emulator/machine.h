#pragma once

// What the mocks of NVIDIA's libraries share. Where the documentation allows several behaviours, they choose the one
// most likely to expose a mistake. These variables, read at every call, change what they do:
//
//   NDOPS_EMULATOR_REFUSE=1     cuBLASLt and cuDNN support nothing.
//   NDOPS_EMULATOR_FAIL=<name>  That function fails. Kernel launches go by the name cudaLaunchKernel.
//   NDOPS_EMULATOR_QUIRK=<what> During a capture, cuBLASLt and cuDNN do what a real library might: `wait` for their
//                               stream, `allocate`, `upload` from the stack, or `refuse`. With `old_nvrtc`, NVRTC
//                               doesn't know the card.
//   NDOPS_EMULATOR_NVRTC=1      The real NVRTC must compile each generated kernel too, which takes longer.

#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string_view>

#include "ndops/array/data_type.h"

namespace ndops::emulator {

using std::int64_t;

/// Reads as NaN in every floating type, and as an index that is out of any range.
inline constexpr int kPoison = 0xff;

bool refuses();
bool is_told_to_fail(std::string_view function);
bool has_quirk(std::string_view quirk);
/// Acts out a library's quirk if the stream is capturing. False if the library is to refuse the call.
bool survives_quirk(cudaStream_t stream, void* device_memory);

/// Prints which rule a call broke, which its status alone wouldn't say.
void complain(const char* function, const char* rule);
/// For what would be undefined behaviour on a device.
[[noreturn]] void crash(const char* reason);

int current_device();
/// Whether these bytes lie within one allocation of the current device.
bool is_on_device(const void* first, std::size_t bytes);
/// Fails unless the stream belongs to the current device. The work runs when somebody waits for it, or, if the
/// stream is capturing, at each launch of the graph.
cudaError_t enqueue(cudaStream_t stream, std::function<void()> work);
/// A number for the capture that the stream is in, or 0.
std::uint64_t capture_of(cudaStream_t stream);
/// As a kernel launch does, leaves a failure for cudaGetLastError.
void launch(void* stream, std::function<void()> work);

inline bool is_aligned(const void* address, std::size_t bytes) {
  return reinterpret_cast<std::uintptr_t>(address) % bytes == 0;
}

/// For the floating types.
double read_element(const void* data, DataType dtype, int64_t offset);
void write_element(void* data, DataType dtype, int64_t offset, double value);
/// Drops all but 10 bits of the mantissa.
double as_tf32(double value);

}  // namespace ndops::emulator

/// Returns `status` from a mock unless the rule holds.
#define NDOPS_DEMAND(status, ...)                          \
  do {                                                     \
    if (const bool holds = (__VA_ARGS__); !holds) {        \
      ::ndops::emulator::complain(__func__, #__VA_ARGS__); \
      return status;                                       \
    }                                                      \
  } while (false)

#define NDOPS_MAY_FAIL(status) \
  if (::ndops::emulator::is_told_to_fail(__func__)) return status
