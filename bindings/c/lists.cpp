#include "bindings/c/handles.h"

using namespace ndops;
using namespace ndops::c;

ndops_list::ndops_list(const NamedArrays& named) {
  for (const auto& [name, array] : named) append(name, array);
}

void ndops_list::append(std::string_view name, const NDArray& array) {
  arrays.push_back(array);
  if (name.empty()) return;
  try {
    std::string copy(name);
    names.resize(arrays.size());
    names.back() = std::move(copy);
  } catch (...) {
    arrays.pop_back();
    throw;
  }
}

NamedArrays ndops_list::by_name() const {
  NamedArrays named;
  for (std::size_t k = 0; k < arrays.size(); ++k) {
    require(*name_at(k) != '\0', "array ", k, " of the list has no name");
    require(named.emplace(names[k], arrays[k]).second, "the list has two arrays named '", names[k], "'");
  }
  return named;
}

Arrays c::arrays_of(const ndops_array* const* handles, std::size_t count, const char* name, bool allows_gaps) {
  Arrays arrays;
  for (const ndops_array* const handle : given_items(handles, count, name)) {
    if (handle == nullptr && allows_gaps) {
      arrays.emplace_back();
    } else {
      arrays.push_back(array_of(handle, name));
    }
  }
  return arrays;
}

namespace {

const ndops_list& holding(const ndops_list* list, size_t position) {
  const size_t size = checked(list, "list").arrays.size();
  require(position < size, "position ", position, " is out of range for a list of ", size);
  return *list;
}

}  // namespace

ndops_status ndops_list_create(ndops_list** result) {
  return make_list(result, [] { return Arrays(); });
}

void ndops_list_release(ndops_list* list) { release(list); }

ndops_status ndops_list_append(ndops_list* list, const char* name, const ndops_array* array) {
  return guarded([&] { checked(list, "list").append(name != nullptr ? name : "", array_of(array)); });
}

ndops_status ndops_list_size(const ndops_list* list, size_t* size) {
  return guarded([&] { given(size, "size") = checked(list, "list").arrays.size(); });
}

ndops_status ndops_list_get(const ndops_list* list, size_t position, ndops_array** result) {
  return make_array(result, [&] { return holding(list, position).arrays[position]; });
}

ndops_status ndops_list_find(const ndops_list* list, const char* name, ndops_array** result) {
  return make_array(result, [&] {
    const std::vector<std::string>& names = checked(list, "list").names;
    const auto found = std::find(names.begin(), names.end(), given_text(name, "name"));
    if (found == names.end()) fail_with(ErrorCode::kNotFound, "the list has no array named '", name, "'");
    return list->arrays[found - names.begin()];
  });
}

ndops_status ndops_list_name(const ndops_list* list, size_t position, const char** name) {
  return guarded([&] { given(name, "name") = holding(list, position).name_at(position); });
}
