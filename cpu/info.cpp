#include "ndops/cpu/info.h"

#include <cstdlib>
#include <string_view>

#include "blas/blas.h"
#include "cpu/isa.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/info.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

namespace ndops::HWY_NAMESPACE {
namespace {

const char* target_name() {
  if (HWY_TARGET == HWY_AVX3) return "AVX-512";
  return HWY_TARGET == HWY_SCALAR || HWY_TARGET == HWY_EMU128 ? "baseline" : hwy::TargetName(HWY_TARGET);
}

}  // namespace
}  // namespace ndops::HWY_NAMESPACE

#if HWY_ONCE
namespace ndops {

HWY_EXPORT(target_name);

void cpu::limit_instruction_sets() {
  [[maybe_unused]] static const bool is_applied = [] {
    const char* const setting = std::getenv("NDOPS_ISA");
    const std::string_view limit = setting != nullptr ? setting : "";
    // Highway gives better targets lower bits.
    if (limit == "avx2") hwy::DisableTargets(HWY_AVX2 - 1);
    if (limit == "ssse3") hwy::DisableTargets(HWY_SSSE3 - 1);
    if (limit == "baseline") hwy::DisableTargets(HWY_STATIC_TARGET - 1);
    return true;
  }();
}

std::string instruction_set() { return NDOPS_DISPATCH(target_name)(); }
std::string blas_description() { return blas::description(); }

}  // namespace ndops
#endif
