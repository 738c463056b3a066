#include <thread>

#include "c_support.h"

namespace ndops::test {
namespace {

using Control = Owned<ndops_run_control, ndops_run_control_release>;

ndops_status unchanged(void* /*context*/, const ndops_list* inputs, ndops_list* outputs) {
  return ndops_list_append(outputs, nullptr, item(inputs, 0));
}

/// Never ends for a number other than 0.
ndops_status spin(void* /*context*/, const ndops_list* inputs, ndops_list* outputs) {
  List last;
  EXPECT_OK(ndops_while_loop(unchanged, unchanged, nullptr, inputs, &last));
  return unchanged(nullptr, last, outputs);
}

class CRunControl : public testing::Test {
 protected:
  CRunControl() {
    const ndops_port number = {"n", NDOPS_FLOAT32, 0, nullptr, nullptr};
    EXPECT_OK(ndops_graph_trace(&number, 1, spin, nullptr, nullptr, &graph));
  }

  ndops_status run(double number) const {
    List inputs;
    List results;
    EXPECT_OK(ndops_list_create(&inputs));
    EXPECT_OK(ndops_list_append(inputs, nullptr, make({}, {number})));
    return ndops_graph_run(graph, inputs, nullptr, 0, &results);
  }

  GraphHandle graph;
  Control control;
};

TEST_F(CRunControl, ABoundEndsALoopWithAStatusOfItsOwn) {
  EXPECT_TRUE(fails(ndops_run_control_create(-1, &control), "negative"));
  ASSERT_OK(ndops_run_control_create(10, &control));
  ASSERT_OK(ndops_run_control_enter(control));
  EXPECT_TRUE(fails(run(1), "10 round(s)", NDOPS_LOOP_BOUND));
  EXPECT_OK(run(0));
  EXPECT_OK(ndops_run_control_leave(control));
  EXPECT_TRUE(fails(ndops_run_control_leave(control), "hasn't entered"));
}

TEST_F(CRunControl, AnotherThreadCancelsALoop) {
  ASSERT_OK(ndops_run_control_create(NDOPS_UNBOUNDED, &control));
  std::jthread endless([&] {
    EXPECT_OK(ndops_run_control_enter(control));
    EXPECT_TRUE(fails(run(1), "cancelled", NDOPS_CANCELLED));
    EXPECT_OK(ndops_run_control_leave(control));
  });
  EXPECT_OK(ndops_run_control_cancel(control));
  int32_t is_cancelled = 0;
  EXPECT_OK(ndops_run_control_is_cancelled(control, &is_cancelled));
  EXPECT_EQ(is_cancelled, 1);
  EXPECT_OK(run(0));
}

TEST_F(CRunControl, APollEndsALoopWithItsOwnFailure) {
  int calls = 0;
  const ndops_poll fails_at_the_second = [](void* context) -> ndops_status {
    return ++*static_cast<int*>(context) == 1 ? NDOPS_OK : ndops_fail("interrupted", nullptr, nullptr);
  };
  ndops_set_loop_poll(fails_at_the_second, &calls);
  EXPECT_TRUE(fails(run(1), "interrupted", NDOPS_OTHER_ERROR));
  ndops_set_loop_poll(nullptr, nullptr);
  EXPECT_EQ(calls, 2);
}

}  // namespace
}  // namespace ndops::test
