#pragma once

#include <CLI/CLI.hpp>

#include "ndops/array/error.h"

namespace ndops::cli {

inline CLI::Validator above_zero() {
  return {[](const std::string& value) { return std::strtod(value.c_str(), nullptr) > 0 ? "" : "it must be above 0"; },
          ""};
}

/// Flags for the options that one of the library's structs describes and sets by name: "batch_size" is --batch-size.
template <class Options>
class NamedOptions {
 public:
  void add_to(CLI::App* command, const std::string& group, const std::vector<std::string>& left_out = {}) {
    for (const auto& [name, meaning] : Options::describe()) {
      if (std::ranges::count(left_out, name) != 0) continue;
      std::string flag = "--" + name;
      std::ranges::replace(flag, '_', '-');
      const auto keep = [this, key = name, flag](const std::string& value) {
        try {
          Options().set(key, value);
        } catch (const Error& error) {
          throw CLI::ValidationError(flag, error.what());
        }
        given_.insert_or_assign(key, value);
      };
      CLI::Option* const option = command->add_option_function<std::string>(flag, keep, meaning);
      option->group(group)->type_name("VALUE");
      if (is_switch(name)) option->type_name("true|false")->expected(0, 1)->default_str("true");
      // The library's messages spell names with underscores.
      if (flag != "--" + name) command->add_option_function<std::string>("--" + name, keep)->group("");
    }
  }

  const std::map<std::string, std::string>& given() const { return given_; }

  /// The defaults, changed by what was given.
  Options applied_to(Options options) const {
    for (const auto& [name, value] : given_) options.set(name, value);
    return options;
  }

 private:
  static bool takes(const std::string& name, std::string_view value) {
    try {
      Options().set(name, value);
      return true;
    } catch (const Error&) {
      return false;
    }
  }
  static bool is_switch(const std::string& name) { return takes(name, "true") && !takes(name, "neither"); }

  std::map<std::string, std::string> given_;
};

}  // namespace ndops::cli
