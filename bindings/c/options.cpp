#include "bindings/c/options.h"

#include "data/option_text.h"

namespace ndops::c {

void set_fields(const char* owner, std::initializer_list<Field> fields, const ndops_option* options, size_t count) {
  for (const ndops_option& option : given_items(options, count, "options")) {
    const std::string_view name = given_text(option.name, "an option's name");
    const Field* const field = std::ranges::find(fields, name, &Field::name);
    if (field == fields.end()) {
      std::string names;
      for (const Field& known : fields) names += text(names.empty() ? "" : ", ", known.name);
      fail_with(ErrorCode::kNotFound, owner, " has no option '", name, "'; it has ", names);
    }
    std::visit([&]<class T>(T* place) { *place = parse_option<T>(name, given_text(option.value, option.name)); },
               field->place);
  }
}

}  // namespace ndops::c
