#pragma once

#include <array>
#include <charconv>

#include "ndops/data/loader.h"

namespace ndops {

/// The value of an option that is given as text. Throws, naming the option, if it can't be of that type.
template <class T>
T parse_option(std::string_view name, std::string_view value) {
  if constexpr (std::is_same_v<T, bool>) {
    require(value == "true" || value == "false" || value == "1" || value == "0", "'", name,
            "' must be true or false, not '", value, "'");
    return value == "true" || value == "1";
  } else if constexpr (std::is_arithmetic_v<T>) {
    T number{};
    const auto [end, error] = std::from_chars(value.data(), value.data() + value.size(), number);
    require(error == std::errc() && end == value.data() + value.size(), "'", name, "' must be a ",
            std::is_integral_v<T> ? "whole number in its range" : "number", ", not '", value, "'");
    return number;
  } else if constexpr (std::is_same_v<T, std::optional<double>>) {
    return parse_option<double>(name, value);
  } else if constexpr (std::is_same_v<T, Device> || std::is_same_v<T, std::optional<Device>>) {
    return parse_device(value);
  } else if constexpr (std::is_same_v<T, LastBatch>) {
    constexpr std::array<std::string_view, 3> kNames = {"keep", "drop", "refuse"};
    const auto* const found = std::ranges::find(kNames, value);
    require(found != kNames.end(), "'", name, "' must be keep, drop or refuse, not '", value, "'");
    return static_cast<LastBatch>(found - kNames.begin());
  } else if constexpr (std::is_same_v<T, std::vector<std::string>>) {
    T items;
    while (!value.empty()) {
      const std::size_t length = items.emplace_back(value.substr(0, value.find(','))).size();
      value.remove_prefix(std::min(length + 1, value.size()));
    }
    return items;
  } else {
    return T(value);
  }
}

}  // namespace ndops
