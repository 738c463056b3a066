// NumPy's .npy and .npz files.
#include "lists.h"

namespace ndops_python {
namespace {

Array load_npy(nb::handle path) {
  const std::string file = to_path(path);
  return result_of(false, [&](ndops_array** result) { return ndops_npy_load(file.c_str(), result); });
}

void save_npy(nb::handle path, const Array& array) {
  const std::string file = to_path(path);
  check(without_gil([&] { return ndops_npy_save(file.c_str(), array.get()); }));
}

nb::dict load_npz(nb::handle path) {
  const std::string file = to_path(path);
  const List arrays = list_from(false, [&](ndops_list** result) { return ndops_npz_load(file.c_str(), result); });
  return python_dict(arrays.get());
}

void save_npz(nb::handle path, const nb::dict& arrays, bool compress) {
  const std::string file = to_path(path);
  const List list = to_list(arrays);
  check(without_gil([&] { return ndops_npz_save(file.c_str(), list.get(), compress ? 1 : 0); }));
}

}  // namespace

void define_files(nb::module_& module) {
  using nb::arg;
  module.def("load_npy", load_npy, arg("path"));
  module.def("save_npy", save_npy, arg("path"), arg("array"));
  module.def("load_npz", load_npz, arg("path"));
  module.def("save_npz", save_npz, arg("path"), arg("arrays"), arg("compress"));
}

}  // namespace ndops_python
