#include "bindings/c/handles.h"
#include "ndops/array/npy.h"

using namespace ndops;
using namespace ndops::c;

ndops_status ndops_npy_load(const char* path, ndops_array** result) {
  return make_array(result, [&] { return load_npy(given_text(path, "path")); });
}

ndops_status ndops_npy_save(const char* path, const ndops_array* array) {
  return guarded([&] { save_npy(given_text(path, "path"), array_of(array)); });
}

ndops_status ndops_npz_load(const char* path, ndops_list** result) {
  return make_list(result, [&] { return load_npz(given_text(path, "path")); });
}

ndops_status ndops_npz_save(const char* path, const ndops_list* arrays, int32_t compress) {
  return guarded([&] { save_npz(given_text(path, "path"), checked(arrays, "arrays").by_name(), compress != 0); });
}
