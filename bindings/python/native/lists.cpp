#include "lists.h"

namespace ndops_python {
namespace {

size_t size_of(const ndops_list* list) {
  size_t size = 0;
  check(ndops_list_size(list, &size));
  return size;
}

Array array_at(const ndops_list* list, size_t position) {
  return result_of(true, [&](ndops_array** result) { return ndops_list_get(list, position, result); });
}

}  // namespace

void append_all(ndops_list* list, nb::handle arrays) {
  if (!PyDict_Check(arrays.ptr())) {
    for (const nb::handle array : items_of(arrays)) check(ndops_list_append(list, nullptr, to_array(array).get()));
    return;
  }
  for (const auto [name, array] : checked<nb::dict>(PyDict_Copy(arrays.ptr()))) {
    check(ndops_list_append(list, to_text(name, "an array's name"), to_array(array).get()));
  }
}

List to_list(nb::handle arrays) {
  List list = list_from(true, ndops_list_create);
  append_all(list.get(), arrays);
  return list;
}

nb::list python_list(const ndops_list* list) {
  nb::list arrays;
  for (size_t k = 0, size = size_of(list); k < size; ++k) arrays.append(array_at(list, k));
  return arrays;
}

nb::dict python_dict(const ndops_list* list) {
  nb::dict arrays;
  for (size_t k = 0, size = size_of(list); k < size; ++k) {
    const char* name = nullptr;
    check(ndops_list_name(list, k, &name));
    const nb::str key = python_text(name);
    arrays[key] = array_at(list, k);
  }
  return arrays;
}

Handles::Handles(nb::handle arrays, bool allows_gaps) {
  for (const nb::handle array : items_of(arrays))
    handles_.push_back(allows_gaps && array.is_none() ? nullptr : arrays_.emplace_back(to_array(array)).get());
}

}  // namespace ndops_python
