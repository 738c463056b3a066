#pragma once

#include <ndops/ndops.h>

#include <string>

#include "module.h"

namespace ndops_python {

/// The built-in exception that an ndops.Error also is, where Python's protocols expect one.
enum class Also { kNothing, kTypeError, kIndexError, kBufferError };

[[noreturn]] void refuse(const std::string& message, Also also = Also::kNothing,
                         ndops_status status = NDOPS_INVALID_ARGUMENT);
/// "<what> must be <expected>, not <the value's type>".
[[noreturn]] void refuse_type(const std::string& what, const char* expected, nb::handle value);
[[noreturn]] void raise_status(ndops_status status, Also also);

inline void check(ndops_status status, Also also = Also::kNothing) {
  if (status != NDOPS_OK) raise_status(status, also);
}

/// Sets Python's exception from the one that is being handled.
void restore_exception() noexcept;

/// Runs the body of a type's slot, which no C++ exception may leave.
template <class Body>
PyObject* object_slot(const Body& body) noexcept {
  try {
    return body().release().ptr();
  } catch (...) {
    restore_exception();
    return nullptr;
  }
}

template <class Body>
auto number_slot(const Body& body) noexcept -> decltype(body()) {
  try {
    return body();
  } catch (...) {
    restore_exception();
    return -1;
  }
}

}  // namespace ndops_python
