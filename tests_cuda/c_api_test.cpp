#include "bindings/c_support.h"
#include "device_test.h"

namespace ndops::test {
namespace {

using CApi = DeviceTest;

constexpr ndops_device kCard{NDOPS_DEVICE_CUDA, 0};

TEST_F(CApi, ArraysMoveAndTheThreadsDeviceTakesHostInputs) {
  const Array x = make({2}, {1, 2});
  Array there;
  ASSERT_OK(ndops_array_to_device(x, kCard, &there));
  EXPECT_EQ(info_of(there).device.kind, NDOPS_DEVICE_CUDA);
  EXPECT_EQ(values_of(applied(NDOPS_ADD, operand(there), operand(x))), (Values{2, 4}));
  const Array fresh = make({2}, {3, 4});
  ASSERT_OK(ndops_set_current_device(kCard));
  const Array doubled = applied(NDOPS_ADD, operand(fresh), operand(fresh));
  ASSERT_OK(ndops_set_current_device({}));
  EXPECT_EQ(info_of(doubled).device.kind, NDOPS_DEVICE_CUDA);
  EXPECT_EQ(values_of(doubled), (Values{6, 8}));
}

TEST_F(CApi, DlpackCopiesDeviceMemoryBothWays) {
  Array there;
  Array view;
  ASSERT_OK(ndops_array_to_device(make({2, 2}, {1, 2, 3, 4}), kCard, &there));
  ASSERT_OK(ndops_array_permute(there, nullptr, 0, &view));
  DLManagedTensorVersioned* tensor = nullptr;
  ASSERT_OK(ndops_array_to_dlpack(view, &tensor));
  const ndops_value zero = integer(0);
  ASSERT_OK(ndops_array_assign(there, &zero));
  ASSERT_OK(ndops_array_from_dlpack(tensor, &view));
  EXPECT_EQ(info_of(view).device.kind, NDOPS_DEVICE_CUDA);
  EXPECT_EQ(values_of(view), (Values{1, 3, 2, 4}));
}

}  // namespace
}  // namespace ndops::test
