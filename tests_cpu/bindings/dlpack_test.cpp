// The Python tests exchange tensors with NumPy, which checks their layout. These check ownership and refusals.

#include <array>

#include "c_support.h"

namespace ndops::test {
namespace {

TEST(CDlpack, ARoundTripSharesStridedMemoryOfEveryKindOfType) {
  for (const ndops_dtype type : {NDOPS_BOOL, NDOPS_INT8, NDOPS_UINT64, NDOPS_FLOAT16, NDOPS_BFLOAT16, NDOPS_FLOAT64}) {
    const Array x = make({2, 2}, {1, 1, 0, 1}, type);
    Array view;
    ASSERT_OK(ndops_array_permute(x, nullptr, 0, &view));
    DLManagedTensorVersioned* versioned = nullptr;
    DLManagedTensor* plain = nullptr;
    ASSERT_OK(ndops_array_to_dlpack(view, &versioned));
    ASSERT_OK(ndops_array_from_dlpack(versioned, &view));
    ASSERT_OK(ndops_array_to_dlpack_unversioned(view, &plain));
    ASSERT_OK(ndops_array_from_dlpack_unversioned(plain, &view));
    const std::array<int64_t, 2> corner = {0, 0};
    const ndops_value zero = integer(0);
    ASSERT_OK(ndops_array_set(x, corner.data(), 2, &zero));
    EXPECT_EQ(info_of(view).dtype, type);
    EXPECT_EQ(values_of(view), (Values{0, 0, 1, 1}));
    EXPECT_NE(info_of(x).flags & NDOPS_ARRAY_VOLATILE, 0);
  }
}

TEST(CDlpack, ATensorKeepsReadOnlyMemoryAliveAndReadOnly) {
  float memory = 5;
  int deletions = 0;
  Array x;
  ASSERT_OK(ndops_array_borrow(
      NDOPS_FLOAT32, nullptr, nullptr, 0, &memory, NDOPS_BORROW_READ_ONLY,
      [](void* counter) { ++*static_cast<int*>(counter); }, &deletions, &x));
  DLManagedTensor* plain = nullptr;
  EXPECT_TRUE(fails(ndops_array_to_dlpack_unversioned(x, &plain), "DLPack 1.0"));
  DLManagedTensorVersioned* unused = nullptr;
  DLManagedTensorVersioned* used = nullptr;
  ASSERT_OK(ndops_array_to_dlpack(x, &unused));
  ASSERT_OK(ndops_array_to_dlpack(x, &used));
  ASSERT_OK(ndops_array_from_dlpack(used, &x));
  EXPECT_EQ(info_of(x).flags & NDOPS_ARRAY_WRITABLE, 0);
  x.reset();
  EXPECT_EQ(deletions, 0);
  ndops_dlpack_release(unused);
  EXPECT_EQ(deletions, 1);
}

TEST(CDlpack, ALaterMajorVersionIsRefusedAndStaysTheCallers) {
  DLManagedTensorVersioned* tensor = nullptr;
  ASSERT_OK(ndops_array_to_dlpack(make({1}, {1}), &tensor));
  *reinterpret_cast<std::uint32_t*>(tensor) = 2;  // every version starts with its number
  Array result;
  EXPECT_TRUE(fails(ndops_array_from_dlpack(tensor, &result), "not 2.0"));
  ndops_dlpack_release(tensor);
}

}  // namespace
}  // namespace ndops::test
