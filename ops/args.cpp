#include "ndops/ops/args.h"

namespace ndops {

std::string_view to_string(ArgKind kind) {
  static constexpr std::array<std::string_view, 9> kNames = {"nothing", "bool", "int",    "float",   "dtype",
                                                             "string",  "ints", "floats", "subgraph"};
  return kNames.at(static_cast<std::size_t>(kind));
}

ArgValue::ArgValue() = default;
ArgValue::ArgValue(const char* value) : value_(std::string(value)) {}
ArgValue::ArgValue(std::string value) : value_(std::move(value)) {}
ArgValue::ArgValue(IntSpan values) : value_(std::in_place_type<Dims>) { std::get<Dims>(value_).append(values); }
ArgValue::ArgValue(const Dims& values) : value_(values) {}
ArgValue::ArgValue(const Floats& values) : value_(values) {}
ArgValue::ArgValue(Subgraph value) : value_(std::move(value)) {}
ArgValue::ArgValue(const ArgValue&) = default;
ArgValue::ArgValue(ArgValue&&) noexcept = default;
ArgValue& ArgValue::operator=(const ArgValue&) = default;
ArgValue& ArgValue::operator=(ArgValue&&) noexcept = default;
ArgValue::~ArgValue() = default;

template <ArgKind kKind>
const auto& ArgValue::get() const {
  if (kind() != kKind) fail("an argument holds ", kind(), " where ", kKind, " is expected");
  return *std::get_if<static_cast<std::size_t>(kKind)>(&value_);
}

bool ArgValue::as_bool() const { return get<ArgKind::kBool>(); }
int64_t ArgValue::as_int() const { return get<ArgKind::kInt>(); }
double ArgValue::as_float() const { return get<ArgKind::kFloat>(); }
DataType ArgValue::as_data_type() const { return get<ArgKind::kDataType>(); }
const std::string& ArgValue::as_string() const { return get<ArgKind::kString>(); }
IntSpan ArgValue::as_ints() const { return get<ArgKind::kInts>(); }
std::span<const double> ArgValue::as_floats() const { return get<ArgKind::kFloats>(); }
const Subgraph& ArgValue::as_subgraph() const { return get<ArgKind::kSubgraph>(); }

std::string to_string(const ArgValue& value) {
  switch (value.kind()) {
    case ArgKind::kNone:
      return "none";
    case ArgKind::kBool:
      return value.as_bool() ? "true" : "false";
    case ArgKind::kInt:
      return text(value.as_int());
    case ArgKind::kFloat:
      return text(value.as_float());
    case ArgKind::kDataType:
      return text(value.as_data_type());
    case ArgKind::kString:
      return text("'", value.as_string(), "'");
    case ArgKind::kInts:
      return text(value.as_ints());
    case ArgKind::kSubgraph:
      return "a subgraph";
    case ArgKind::kFloats:
      break;
  }
  std::string result = "[";
  for (const double item : value.as_floats()) result += text(result.size() > 1 ? "," : "", item);
  return result + "]";
}

}  // namespace ndops
