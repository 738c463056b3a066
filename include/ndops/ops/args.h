#pragma once

#include <memory>
#include <string>
#include <variant>

#include "ndops/array/data_type.h"
#include "ndops/array/dims.h"

namespace NDOPS_API ndops {

using Floats = SmallVector<double, 4>;

enum class ArgKind : std::uint8_t { kNone, kBool, kInt, kFloat, kDataType, kString, kInts, kFloats, kSubgraph };

/// A branch or a loop's body. Only the graph runtime makes or reads one.
struct Program;
using Subgraph = std::shared_ptr<const Program>;

std::string_view to_string(ArgKind kind);

template <class T>
concept IntegerLike =
    (std::is_integral_v<T> && !std::is_same_v<T, bool>) || (std::is_enum_v<T> && !std::is_same_v<T, DataType>);

/// The value of one named argument. Each accessor throws if the value is of another kind.
class ArgValue {
 public:
  /// No value: the argument's default applies.
  ArgValue();
  ArgValue(bool value) : value_(value) {}
  template <IntegerLike T>
  ArgValue(T value) : value_(static_cast<int64_t>(value)) {}
  ArgValue(double value) : value_(value) {}
  ArgValue(DataType value) : value_(value) {}
  ArgValue(const char* value);
  ArgValue(std::string value);
  ArgValue(IntSpan values);
  ArgValue(const Dims& values);
  ArgValue(const Floats& values);
  ArgValue(Subgraph value);
  ArgValue(const ArgValue&);
  ArgValue(ArgValue&&) noexcept;
  ArgValue& operator=(const ArgValue&);
  ArgValue& operator=(ArgValue&&) noexcept;
  ~ArgValue();

  ArgKind kind() const noexcept { return static_cast<ArgKind>(value_.index()); }
  bool has_value() const noexcept { return kind() != ArgKind::kNone; }
  bool as_bool() const;
  int64_t as_int() const;
  double as_float() const;
  DataType as_data_type() const;
  const std::string& as_string() const;
  IntSpan as_ints() const;
  std::span<const double> as_floats() const;
  const Subgraph& as_subgraph() const;

 private:
  template <ArgKind kKind>
  const auto& get() const;

  std::variant<std::monostate, bool, int64_t, double, DataType, std::string, Dims, Floats, Subgraph> value_;
};

std::string to_string(const ArgValue& value);

/// An op's arguments, in the order of its declaration.
using Args = SmallVector<ArgValue, 4>;

/// An argument given by name.
struct Keyword {
  std::string_view name;
  ArgValue value;
};

}  // namespace ndops
