#include "errors.h"

#include <new>

#include "interpreter.h"
#include "values.h"

namespace ndops_python {
namespace {

constinit PackageFunction make_error("ndops._errors", "make_error");

nb::handle builtin_for(Also also) {
  switch (also) {
    case Also::kTypeError:
      return PyExc_TypeError;
    case Also::kIndexError:
      return PyExc_IndexError;
    case Also::kBufferError:
      return PyExc_BufferError;
    default:
      return Py_None;
  }
}

}  // namespace

void refuse(const std::string& message, Also also, ndops_status status) {
  const nb::object error = make_error(python_text(message.c_str()), nb::int_(status), builtin_for(also));
  PyErr_SetObject(error.type().ptr(), error.ptr());
  throw nb::python_error();
}

void refuse_type(const std::string& what, const char* expected, nb::handle value) {
  refuse(what + " must be " + expected + ", not " + Py_TYPE(value.ptr())->tp_name, Also::kTypeError);
}

void raise_status(ndops_status status, Also also) {
  if (const Owned<Loan, end_loan> cause{static_cast<Loan*>(ndops_take_cause(end_loan))}) {
    PyObject* const raised = cause->owner;
    PyErr_Restore(Py_NewRef(Py_TYPE(raised)), Py_NewRef(raised), PyException_GetTraceback(raised));
    throw nb::python_error();
  }
  if (status == NDOPS_OTHER_ERROR && is_shut_out()) {
    PyErr_SetNone(PyExc_SystemExit);  // which ends a daemon thread quietly
    throw nb::python_error();
  }
  refuse(ndops_last_error(), status == NDOPS_INVALID_ARGUMENT ? also : Also::kNothing, status);
}

void restore_exception() noexcept {
  try {
    throw;
  } catch (nb::python_error& error) {
    error.restore();
  } catch (const std::bad_alloc&) {
    PyErr_NoMemory();
  } catch (const std::exception& error) {
    PyErr_SetString(PyExc_RuntimeError, error.what());
  }
}

}  // namespace ndops_python
