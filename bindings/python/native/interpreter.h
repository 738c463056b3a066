// Leaving and entering the interpreter, safely on any thread and during its shutdown.
#pragma once

#include <ndops/ndops.h>
#include <unistd.h>

#include <functional>
#include <initializer_list>
#include <type_traits>

#include "module.h"

namespace ndops_python {

/// Makes the process's exit wait for calls that daemon threads have under way, since it destroys what they use.
void watch_exit();

/// Makes a call of Python's C API that may run Python code, and throws nothing. Before 3.14, Python ends a daemon
/// thread that asks for the GIL during shutdown by unwinding its stack, which aborts the process at the first noexcept
/// frame. This stops the thread where it is instead, as later versions do.
template <class Call>
[[gnu::noinline]] std::invoke_result_t<Call> park_if_ended(const Call& call) {
  struct Guard {
    bool has_returned = false;
    ~Guard() {
      if (has_returned) return;
      for (;;) pause();
    }
  } guard;
  if constexpr (std::is_void_v<std::invoke_result_t<Call>>) {
    call();
    guard.has_returned = true;
  } else {
    const auto result = call();
    guard.has_returned = true;
    return result;
  }
}

/// The same for a function that converts a value, by its `__index__`, `__iter__` or the like. The usual types have no
/// Python code in those.
template <class Function, class... Arguments>
auto convert_with(Function* function, PyObject* value, Arguments... arguments) {
  const auto call = [&] { return function(value, arguments...); };
  const bool is_plain =
      PyLong_CheckExact(value) || PyFloat_CheckExact(value) || PyTuple_CheckExact(value) || PyList_CheckExact(value);
  return is_plain ? call() : park_if_ended(call);
}

PyThreadState* release_gil();
void acquire_gil(PyThreadState* state);

/// Runs a call of the C API, which throws nothing. Other threads may run Python meanwhile, so everything that the call
/// uses must be owned by the caller, not borrowed from a mutable container.
template <class Call>
ndops_status without_gil(const Call& call) {
  PyThreadState* const state = release_gil();
  const ndops_status status = call();
  acquire_gil(state);
  return status;
}

/// Handing the GIL over and back costs as much as a tiny call, and far more when another thread takes it.
template <class Call>
ndops_status without_gil_unless(bool is_tiny, const Call& call) {
  return is_tiny ? call() : without_gil(call);
}

/// For a callback on any thread: runs the body, which throws nothing, with the GIL. Once Python has begun to exit, it
/// does so only on the exiting thread, and else returns false.
bool with_gil(const std::function<void()>& body);
/// Whether with_gil would return false.
bool is_shut_out();

/// A Python object's memory, lent as a buffer or by keeping its owner alive.
struct Loan {
  Py_buffer view{};
  PyObject* owner = nullptr;
  Loan* next = nullptr;
};
/// The ndops_deleter of a Loan. It never waits for the GIL: a thread that lacks it leaves the work to one that has it.
void end_loan(void* loan);

/// Returns null, with the exception set, if the function raises one.
PyObject* call_python(nb::handle function, std::initializer_list<PyObject*> arguments);

/// A function of the package, for the rare cases that are plainer in Python. It is imported on first use.
class PackageFunction {
 public:
  constexpr PackageFunction(const char* module, const char* name) : module_(module), name_(name) {}

  template <class... Arguments>
  nb::object operator()(const Arguments&... arguments) {
    return call({arguments.ptr()...});
  }

 private:
  nb::object call(std::initializer_list<PyObject*> arguments);

  const char* module_;
  const char* name_;
  PyObject* function_ = nullptr;
};

/// Takes over what a function of Python's C API returned, and throws its exception if that is null.
template <class Object = nb::object>
Object checked(PyObject* result) {
  if (result == nullptr) throw nb::python_error();
  return nb::steal<Object>(result);
}

}  // namespace ndops_python
