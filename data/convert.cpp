#include "data/convert.h"

#include <algorithm>
#include <cstring>

namespace ndops {
namespace {

template <class To, class From>
void convert_run(const void* from, void* to, int64_t count) {
  const auto* const in = static_cast<const From*>(from);
  auto* const out = static_cast<To*>(to);
  for (int64_t k = 0; k < count; ++k) out[k] = convert<To>(in[k]);
}

template <class To>
void convert_to(DataType from_type, const void* from, void* to, int64_t count) {
  visit_type(from_type, [&]<class From>() { convert_run<To, From>(from, to, count); });
}

/// A wide type in between spares a loop for every pair of types.
template <class Wide>
void convert_through(DataType from_type, const std::byte* from, DataType to_type, std::byte* to, int64_t count) {
  Wide tile[kConversionTile];
  for (int64_t done = 0; done < count; done += kConversionTile) {
    const int64_t length = std::min(kConversionTile, count - done);
    convert_to<Wide>(from_type, from + (done * size_of(from_type)), tile, length);
    visit_type(to_type, [&]<class To>() { convert_run<To, Wide>(tile, to + (done * size_of(to_type)), length); });
  }
}

}  // namespace

void convert_elements(DataType from_type, const void* from, DataType to_type, void* to, int64_t count) {
  if (count == 0) return;
  const auto* const in = static_cast<const std::byte*>(from);
  auto* const out = static_cast<std::byte*>(to);
  if (from_type == to_type) {
    std::memcpy(to, from, count * size_of(to_type));
  } else if (to_type == kFloat32) {
    convert_to<float>(from_type, from, to, count);
  } else if (to_type == kFloat64) {
    convert_to<double>(from_type, from, to, count);
  } else if (from_type == kFloat32 && to_type == kBFloat16) {
    convert_run<BFloat16, float>(from, to, count);
  } else if (is_floating(from_type) || is_floating(to_type)) {
    convert_through<double>(from_type, in, to_type, out, count);
  } else {
    convert_through<int64_t>(from_type, in, to_type, out, count);
  }
}

void store_computed(const double* values, DataType own_type, DataType to_type, void* to, int64_t count) {
  if (own_type == kFloat64 || to_type == kFloat32) {
    convert_elements(kFloat64, values, to_type, to, count);
    return;
  }
  float rounded[kConversionTile];
  convert_elements(kFloat64, values, kFloat32, rounded, count);
  convert_elements(kFloat32, rounded, to_type, to, count);
}

}  // namespace ndops
