#include "interpreter.h"

#include <pthread.h>

#include <atomic>
#include <chrono>
#include <thread>
#include <utility>

namespace ndops_python {
namespace {

std::atomic<int> calls_under_way{0};
/// Those on threads that aren't Python's, such as a loader's.
std::atomic<int> callbacks_under_way{0};
std::atomic<std::thread::id> exiting_thread;
std::atomic<Loan*> ended_loans{nullptr};

bool holds_gil() {
#if PY_VERSION_HEX >= 0x030D0000
  const PyThreadState* const current = PyThreadState_GetUnchecked();
#else
  const PyThreadState* const current = _PyThreadState_UncheckedGet();
#endif
  return current != nullptr && current == PyGILState_GetThisThreadState();
}

/// Ending one loan may end another, and so on down a chain of any length. Those that would nest too deeply for the
/// stack wait for the outermost call.
void release(Loan* loan) {
  constexpr int kDeepest = 8;
  static thread_local int depth = 0;
  static thread_local Loan* waiting = nullptr;
  if (depth == kDeepest) {
    loan->next = std::exchange(waiting, loan);
    return;
  }
  ++depth;
  while (loan != nullptr) {
    park_if_ended([&] {
      PyBuffer_Release(&loan->view);
      Py_XDECREF(loan->owner);
    });
    delete loan;
    loan = depth == 1 ? waiting : nullptr;
    if (loan != nullptr) waiting = loan->next;
  }
  --depth;
}

int release_ended_loans(void* /*unused*/) {
  for (Loan* loan = ended_loans.exchange(nullptr); loan != nullptr;) {
    Loan* const next = loan->next;
    release(loan);
    loan = next;
  }
  return 0;
}

/// Python would stop a loader's thread in the middle of a transform, and the loader would then wait for it forever.
void end_callbacks() {
  exiting_thread = std::this_thread::get_id();
  without_gil([] {
    while (callbacks_under_way > 0) std::this_thread::sleep_for(std::chrono::milliseconds(1));
    return NDOPS_OK;
  });
}

}  // namespace

bool is_shut_out() {
  const std::thread::id exiting = exiting_thread;
  return exiting != std::thread::id() && exiting != std::this_thread::get_id();
}

bool with_gil(const std::function<void()>& body) {
  if (holds_gil()) {
    body();
    return true;
  }
  if (PyThreadState* const own = PyGILState_GetThisThreadState()) {
    if (is_shut_out()) return false;
    acquire_gil(own);
    body();
    release_gil();
    return true;
  }
  ++callbacks_under_way;
  const bool may_enter = !is_shut_out();
  if (may_enter) {
    const PyGILState_STATE state = PyGILState_Ensure();
    body();
    PyGILState_Release(state);
  }
  --callbacks_under_way;
  return may_enter;
}

void watch_exit() {
  pthread_atfork(nullptr, nullptr, [] { calls_under_way = callbacks_under_way = 0; });
  nb::module_::import_("atexit").attr("register")(nb::cpp_function(end_callbacks));
  Py_AtExit([] {
    while (calls_under_way > 0) std::this_thread::sleep_for(std::chrono::milliseconds(1));
  });
}

PyThreadState* release_gil() {
  ++calls_under_way;
  return PyEval_SaveThread();
}

void acquire_gil(PyThreadState* state) {
  --calls_under_way;
  park_if_ended([&] { PyEval_RestoreThread(state); });
  if (ended_loans.load(std::memory_order_relaxed) != nullptr) release_ended_loans(nullptr);
}

void end_loan(void* loan) {
  auto* const ended = static_cast<Loan*>(loan);
  if (holds_gil()) {
    release(ended);
    return;
  }
  Loan* head = ended_loans.load();
  do {
    ended->next = head;
  } while (!ended_loans.compare_exchange_weak(head, ended));
  // If Python's queue is full, the next call that takes the GIL back empties the list.
  if (head == nullptr && Py_IsInitialized() != 0) Py_AddPendingCall(release_ended_loans, nullptr);
}

PyObject* call_python(nb::handle function, std::initializer_list<PyObject*> arguments) {
  return park_if_ended(
      [&] { return PyObject_Vectorcall(function.ptr(), arguments.begin(), arguments.size(), nullptr); });
}

nb::object PackageFunction::call(std::initializer_list<PyObject*> arguments) {
  if (function_ == nullptr) function_ = nb::object(nb::module_::import_(module_).attr(name_)).release().ptr();
  return checked(call_python(function_, arguments));
}

}  // namespace ndops_python
