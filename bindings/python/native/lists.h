// Several arrays, between Python's containers and the C API's.
#pragma once

#include <vector>

#include "array.h"
#include "values.h"

namespace ndops_python {

using List = Owned<ndops_list, ndops_list_release>;

/// The list that a call of the C API leaves in its last parameter.
template <class Call>
List list_from(bool is_tiny, const Call& call) {
  ndops_list* result = nullptr;
  check(without_gil_unless(is_tiny, [&] { return call(&result); }));
  return List(result);
}

/// From a dict by name, or from a sequence. The values are whatever ndops.asarray takes.
void append_all(ndops_list* list, nb::handle arrays);
List to_list(nb::handle arrays);

nb::list python_list(const ndops_list* list);
nb::dict python_dict(const ndops_list* list);

/// The handles of a sequence of arrays, which it keeps alive.
class Handles {
 public:
  /// With `allows_gaps`, None gives a null handle.
  explicit Handles(nb::handle arrays, bool allows_gaps = false);

  const ndops_array* const* data() const { return handles_.data(); }
  size_t size() const { return handles_.size(); }

 private:
  std::vector<Array> arrays_;
  std::vector<const ndops_array*> handles_;
};

}  // namespace ndops_python
