// Python's numbers, text, sequences and types as the C API's, and back. `what` names the value in an error.
#pragma once

#include <ndops/ndops.h>

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "module.h"

namespace ndops_python {

template <auto Release>
struct Releaser {
  void operator()(auto* handle) const { Release(handle); }
};
template <class Handle, auto Release>
using Owned = std::unique_ptr<Handle, Releaser<Release>>;

/// Whether it is a bool, int or float of Python's own. NumPy's scalars have a type, so they count as arrays.
bool is_number(nb::handle value);
/// An int beyond 64 bits becomes a float if `may_round`, and is refused otherwise.
ndops_value to_number(nb::handle value, bool may_round);
/// Whether it is an integer type with that value in its range.
bool holds(ndops_dtype dtype, int64_t value);
/// A number to store in an array. As in NumPy, an integer that would wrap is refused.
ndops_value to_element(nb::handle value, ndops_dtype dtype);
nb::object python_number(const ndops_value& value);

/// These also take NumPy's scalars and arrays of rank 0; an integer may be given as a whole float.
int64_t to_integer(nb::handle value, const char* what);
double to_real(nb::handle value, const char* what);

/// The items of an iterable, safe from changes to it. Anything else, text included, is one item, and None is none.
nb::tuple items_of(nb::handle values);
std::vector<int64_t> to_integers(nb::handle values, const char* what);
std::vector<double> to_reals(nb::handle values, const char* what);
/// A tuple with None for an unknown extent.
nb::tuple python_shape(const int64_t* extents, size_t rank);

/// Valid as long as the object.
const char* to_text(nb::handle value, const char* what);
nb::str python_text(const char* text);
nb::list python_texts(std::span<const char* const> texts);
std::string to_path(nb::handle path);

ndops_dtype to_dtype(nb::handle value);
nb::str dtype_name(ndops_dtype dtype);
size_t dtype_size(ndops_dtype dtype);
inline bool is_half(ndops_dtype dtype) { return dtype == NDOPS_FLOAT16 || dtype == NDOPS_BFLOAT16; }
inline bool is_floating(ndops_dtype dtype) {
  return is_half(dtype) || dtype == NDOPS_FLOAT32 || dtype == NDOPS_FLOAT64;
}

/// A dict of numbers, texts and sequences of integers, which it keeps alive.
class NamedValues {
 public:
  explicit NamedValues(nb::handle entries);
  void add(const char* name, const ndops_value& value) { keywords_.push_back({name, value}); }

  const ndops_keyword* data() const { return keywords_.data(); }
  size_t size() const { return keywords_.size(); }

 private:
  ndops_value converted(const char* name, nb::handle value);

  nb::dict copy_;
  std::vector<std::vector<int64_t>> lists_;
  std::vector<ndops_keyword> keywords_;
};

ndops_device to_device(nb::handle name);
nb::str device_name(ndops_device device);

}  // namespace ndops_python
