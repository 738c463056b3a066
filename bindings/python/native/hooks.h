// Python's functions as callbacks that ndops may keep, and call on any thread, without the GIL.
#pragma once

#include <ndops/training.h>

#include <functional>
#include <vector>

#include "lists.h"

namespace ndops_python {

/// Runs the body with the GIL. What it raises becomes the failure's cause, which `check` raises again.
ndops_status run_hook(const std::function<void()>& body);

/// A callback's context, whose deleter is end_loan.
using Hook = Owned<Loan, end_loan>;
inline Hook hook_of(nb::handle object) { return Hook(new Loan{.owner = Py_NewRef(object.ptr())}); }
inline nb::handle object_of(void* hook) { return static_cast<Loan*>(hook)->owner; }

template <class... Arguments>
nb::object call_hook(nb::handle function, const Arguments&... arguments) {
  return checked(call_python(function, {arguments.ptr()...}));
}

/// A sequence of (name, bytes), which it keeps alive.
class Options {
 public:
  explicit Options(nb::handle options);

  const ndops_option* data() const { return options_.data(); }
  size_t size() const { return options_.size(); }

 private:
  nb::tuple pairs_;
  std::vector<ndops_option> options_;
};

/// The names and meanings that a function such as ndops_csv_options lists.
nb::dict described_options(ndops_status (*list)(const ndops_option**, size_t*));

uint64_t to_seed(nb::handle seed);

}  // namespace ndops_python
