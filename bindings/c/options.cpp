#include "bindings/c/options.h"

#include <charconv>

#include "ndops/train/options.h"

namespace ndops::c {
namespace {

template <class T>
T parsed(std::string_view name, std::string_view value) {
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
  } else if constexpr (std::is_same_v<T, Device>) {
    return parse_device(value);
  } else if constexpr (std::is_same_v<T, LastBatch>) {
    TrainOptions options;
    options.set("last_batch", value);
    return options.last_batch;
  } else {
    return T(value);
  }
}

}  // namespace

void set_fields(const char* owner, std::initializer_list<Field> fields, const ndops_option* options, size_t count) {
  for (const ndops_option& option : given_items(options, count, "options")) {
    const std::string_view name = given_text(option.name, "an option's name");
    const Field* const field = std::ranges::find(fields, name, &Field::name);
    if (field == fields.end()) {
      std::string names;
      for (const Field& known : fields) names += text(names.empty() ? "" : ", ", known.name);
      fail_with(ErrorCode::kNotFound, owner, " has no option '", name, "'; it has ", names);
    }
    std::visit([&]<class T>(T* place) { *place = parsed<T>(name, given_text(option.value, option.name)); },
               field->place);
  }
}

}  // namespace ndops::c
