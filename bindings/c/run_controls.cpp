#include "bindings/c/handles.h"
#include "ndops/graph/run_control.h"

using namespace ndops;
using namespace ndops::c;

struct ndops_run_control : Handle<Tag::kRunControl> {  // NOLINT(readability-identifier-naming)
  explicit ndops_run_control(int64_t max_rounds) : control(max_rounds) {}

  RunControl control;
};

namespace {

static_assert(static_cast<int>(ErrorCode::kCancelled) == NDOPS_CANCELLED &&
              static_cast<int>(ErrorCode::kLoopBound) == NDOPS_LOOP_BOUND);

constinit thread_local ndops_poll thread_poll = nullptr;
constinit thread_local void* thread_poll_context = nullptr;

void call_poll() {
  call_back([] { return thread_poll(thread_poll_context); });
}

}  // namespace

ndops_status ndops_run_control_create(int64_t max_rounds, ndops_run_control** result) {
  return guarded([&] {
    ndops_run_control*& out = given(result, "result");
    out = new ndops_run_control(max_rounds);
  });
}

void ndops_run_control_release(ndops_run_control* control) { release(control); }

ndops_status ndops_run_control_cancel(const ndops_run_control* control) {
  return guarded([&] { checked(control, "control").control.cancel(); });
}

ndops_status ndops_run_control_is_cancelled(const ndops_run_control* control, int32_t* is_cancelled) {
  return guarded(
      [&] { given(is_cancelled, "is_cancelled") = checked(control, "control").control.is_cancelled() ? 1 : 0; });
}

ndops_status ndops_run_control_enter(const ndops_run_control* control) {
  return guarded([&] { checked(control, "control").control.enter(); });
}

ndops_status ndops_run_control_leave(const ndops_run_control* control) {
  return guarded(
      [&] { require(checked(control, "control").control.leave(), "this thread hasn't entered the control"); });
}

void ndops_set_loop_poll(ndops_poll poll, void* context) {
  thread_poll = poll;
  thread_poll_context = context;
  set_loop_poll(poll != nullptr ? call_poll : nullptr);
}
