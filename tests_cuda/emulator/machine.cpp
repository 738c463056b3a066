#include "tests_cuda/emulator/machine.h"

#include <bit>
#include <cmath>
#include <cstdio>
#include <cstdlib>

#include "ndops/array/half.h"

namespace ndops::emulator {
namespace {

bool is_set_to(const char* variable, std::string_view value) {
  const char* const setting = std::getenv(variable);
  return setting != nullptr && setting == value;
}

}  // namespace

bool refuses() { return is_set_to("NDOPS_EMULATOR_REFUSE", "1"); }
bool is_told_to_fail(std::string_view function) { return is_set_to("NDOPS_EMULATOR_FAIL", function); }
bool has_quirk(std::string_view quirk) { return is_set_to("NDOPS_EMULATOR_QUIRK", quirk); }

bool survives_quirk(cudaStream_t stream, void* device_memory) {
  if (capture_of(stream) == 0) return true;
  const char byte = 0;
  void* block = nullptr;
  if (has_quirk("wait")) cudaStreamSynchronize(stream);
  if (has_quirk("allocate")) cudaMalloc(&block, 1);
  if (has_quirk("upload")) cudaMemcpyAsync(device_memory, &byte, 1, cudaMemcpyHostToDevice, stream);
  cudaGetLastError();  // each library has a runtime of its own
  return !has_quirk("refuse");
}

void complain(const char* function, const char* rule) {
  std::fprintf(stderr, "CUDA emulator: %s needs %s\n", function, rule);
}

void crash(const char* reason) {
  std::fprintf(stderr, "CUDA emulator: %s\n", reason);
  std::abort();
}

double read_element(const void* data, DataType dtype, int64_t offset) {
  if (dtype == kFloat16) return static_cast<const Float16*>(data)[offset];
  if (dtype == kBFloat16) return static_cast<const BFloat16*>(data)[offset];
  if (dtype == kFloat32) return static_cast<const float*>(data)[offset];
  return static_cast<const double*>(data)[offset];
}

void write_element(void* data, DataType dtype, int64_t offset, double value) {
  const auto single = static_cast<float>(value);
  if (dtype == kFloat16) {
    static_cast<Float16*>(data)[offset] = Float16(single);
  } else if (dtype == kBFloat16) {
    static_cast<BFloat16*>(data)[offset] = BFloat16(single);
  } else if (dtype == kFloat32) {
    static_cast<float*>(data)[offset] = single;
  } else {
    static_cast<double*>(data)[offset] = value;
  }
}

double as_tf32(double value) {
  if (!std::isfinite(value)) return value;
  return std::bit_cast<float>((std::bit_cast<std::uint32_t>(static_cast<float>(value)) + 0x1000U) & ~0x1fffU);
}

}  // namespace ndops::emulator
