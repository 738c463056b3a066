#include "bindings/c/values.h"

namespace ndops::c {
namespace {

template <class T>
std::span<const T> items_of(const ndops_value& value) {
  require(value.integer >= 0, "a list of numbers has the length ", value.integer);
  return given_items(static_cast<const T*>(value.data), static_cast<std::size_t>(value.integer), "data");
}

}  // namespace

static_assert(static_cast<int>(ArgKind::kBool) == NDOPS_KIND_BOOL &&
              static_cast<int>(ArgKind::kFloats) == NDOPS_KIND_FLOATS);
static_assert(static_cast<int>(DeviceKind::kCuda) == NDOPS_DEVICE_CUDA &&
              static_cast<int>(DeviceKind::kCustom) == NDOPS_DEVICE_CUSTOM);

Scalar number_of(const ndops_value& value) {
  switch (value.kind) {
    case NDOPS_KIND_BOOL:
      return value.integer != 0;
    case NDOPS_KIND_INT:
      return value.integer;
    case NDOPS_KIND_UINT:
      return static_cast<std::uint64_t>(value.integer);
    case NDOPS_KIND_FLOAT:
      return value.real;
    default:
      fail("a number is expected, not a value of kind ", value.kind);
  }
}

Operand operand_of(const ndops_value& value) {
  if (value.kind != NDOPS_KIND_ARRAY) return number_of(value);
  return array_of(static_cast<const ndops_array*>(value.data), "operand");
}

ArgValue argument_of(const ndops_value& value) {
  switch (value.kind) {
    case NDOPS_KIND_NONE:
      return {};
    case NDOPS_KIND_BOOL:
      return value.integer != 0;
    case NDOPS_KIND_UINT:
      require(value.integer >= 0, "the argument ", static_cast<std::uint64_t>(value.integer), " is beyond int64");
      [[fallthrough]];
    case NDOPS_KIND_INT:
      return value.integer;
    case NDOPS_KIND_FLOAT:
      return value.real;
    case NDOPS_KIND_DTYPE:
      return data_type_from_code(value.integer);
    case NDOPS_KIND_STRING:
      return std::string(given_text(static_cast<const char*>(value.data), "data"));
    case NDOPS_KIND_INTS:
      return IntSpan(items_of<int64_t>(value));
    case NDOPS_KIND_FLOATS:
      return Floats(items_of<double>(value));
    default:
      fail("an argument can't be a value of kind ", value.kind);
  }
}

Device device_from(ndops_device device) {
  const bool is_valid = device.kind >= 0 && device.kind < kDeviceKindCount && device.index >= 0 &&
                        (device.kind != NDOPS_DEVICE_CPU || device.index == 0);
  require(is_valid, "there is no device of kind ", device.kind, " and index ", device.index);
  return {static_cast<DeviceKind>(device.kind), device.index};
}

ndops_value to_c(Scalar number) {
  if (number.dtype() == kFloat64) return {NDOPS_KIND_FLOAT, 0, number.as<double>(), nullptr};
  const ndops_kind kind = number.dtype() == kInt64 ? NDOPS_KIND_INT : NDOPS_KIND_UINT;
  return {number.dtype() == kBool ? NDOPS_KIND_BOOL : kind, number.as<int64_t>(), number.as<double>(), nullptr};
}

ndops_value to_c(const ArgValue& argument) {
  switch (argument.kind()) {
    case ArgKind::kBool:
      return to_c(Scalar(argument.as_bool()));
    case ArgKind::kInt:
      return to_c(Scalar(argument.as_int()));
    case ArgKind::kFloat:
      return to_c(Scalar(argument.as_float()));
    case ArgKind::kDataType:
      return {NDOPS_KIND_DTYPE, static_cast<int64_t>(argument.as_data_type()), 0, nullptr};
    case ArgKind::kString:
      return {NDOPS_KIND_STRING, 0, 0, argument.as_string().c_str()};
    case ArgKind::kInts:
      return {NDOPS_KIND_INTS, std::ssize(argument.as_ints()), 0, argument.as_ints().data()};
    case ArgKind::kFloats:
      return {NDOPS_KIND_FLOATS, std::ssize(argument.as_floats()), 0, argument.as_floats().data()};
    case ArgKind::kNone:
    case ArgKind::kSubgraph:
      break;
  }
  return {};
}

Dims extents_of(const PartialShape& shape) {
  Dims extents;
  for (const Extent& extent : shape.extents()) extents.push_back(extent.is_known() ? extent.least() : -1);
  return extents;
}

}  // namespace ndops::c

using namespace ndops;
using namespace ndops::c;

ndops_status ndops_dtype_name(ndops_dtype dtype, const char** name) {
  return guarded([&] { given(name, "name") = literal(to_string(data_type_from_code(dtype))); });
}

ndops_status ndops_dtype_parse(const char* name, ndops_dtype* dtype) {
  return guarded([&] { given(dtype, "dtype") = static_cast<ndops_dtype>(parse_data_type(given_text(name, "name"))); });
}

ndops_status ndops_dtype_size(ndops_dtype dtype, size_t* bytes) {
  return guarded([&] { given(bytes, "bytes") = size_of(data_type_from_code(dtype)); });
}
