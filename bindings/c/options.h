#pragma once

#include <filesystem>
#include <variant>

#include "bindings/c/graphs.h"
#include "ndops/data/loader.h"
#include "ndops/training.h"

// Options that are given by name, as text.

namespace ndops::c {

struct Field {
  std::string_view name;
  std::variant<bool*, int*, int64_t*, std::uint64_t*, double*, std::string*, std::filesystem::path*, Device*,
               LastBatch*>
      place;
};

/// `owner` names what has the fields, in errors.
void set_fields(const char* owner, std::initializer_list<Field> fields, const ndops_option* options, size_t count);

/// The same for a struct that can `set` its own.
template <class Options>
Options with_options(Options changed, const ndops_option* options, size_t count) {
  for (const auto& [name, value] : given_items(options, count, "options"))
    changed.set(given_text(name, "an option's name"), given_text(value, name));
  return changed;
}

/// The whole of a function that hands out what such a struct can `describe`.
template <class Options>
ndops_status show_options(const ndops_option** options, size_t* count) {
  return guarded([&] {
    static const auto& lines = *new auto(Options::describe());
    static const auto& items = *[] {
      auto* const made = new std::vector<ndops_option>;
      for (const auto& [name, meaning] : lines) made->push_back({name.c_str(), meaning.c_str()});
      return made;
    }();
    show(items, options, count, "options");
  });
}

}  // namespace ndops::c
