// Python's functions as the C API's callbacks.
#pragma once

#include <array>
#include <exception>

#include "lists.h"

namespace ndops_python {

/// The context of one call of the C API. Each function takes a list of arrays, and returns a list or a dict.
class Callbacks {
 public:
  explicit Callbacks(nb::handle first, nb::handle second = {}) : functions_{first, second} {}

  /// The ndops_function for the first or the second function. The GIL must be held.
  template <size_t Which>
  static ndops_status call(void* context, const ndops_list* inputs, ndops_list* outputs) {
    auto& self = *static_cast<Callbacks*>(context);
    try {
      append_all(outputs, checked(call_python(self.functions_[Which], {python_list(inputs).ptr()})));
      return NDOPS_OK;
    } catch (const std::exception&) {
      self.failure_ = std::current_exception();
      return NDOPS_OTHER_ERROR;
    }
  }

  /// Raises what a function raised, or else the call's own error.
  void finish(ndops_status status) const {
    if (status != NDOPS_OK && failure_) std::rethrow_exception(failure_);
    check(status);
  }

 private:
  std::array<nb::handle, 2> functions_;
  std::exception_ptr failure_;
};

}  // namespace ndops_python
