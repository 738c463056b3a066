#include <stdexcept>
#include <thread>

#include "c_support.h"
#include "ndops/ndops.hpp"

namespace ndops::test {
namespace {

/// Calls the function with null for every pointer and `count` for every number.
template <class... Parameters>
ndops_status with_nulls(ndops_status (*function)(Parameters...), int count) {
  const auto value = [&]<class T>() {
    if constexpr (std::is_integral_v<T>) {
      return static_cast<T>(count);
    } else {
      return T{};
    }
  };
  return function(value.template operator()<Parameters>()...);
}

template <class T, class... Others>
constexpr bool kIsAnyOf = (std::is_same_v<T, Others> || ...);

/// The same with a handle of the wrong type for every handle, and zeroed memory behind every other pointer.
template <class... Parameters>
ndops_status with_wrong_handles(ndops_status (*function)(Parameters...), ndops_array* array, ndops_list* list) {
  alignas(16) std::array<std::byte, 256> memory{};
  bool takes_a_handle = false;
  const auto value = [&]<class T>() {
    using Pointee = std::remove_const_t<std::remove_pointer_t<T>>;
    constexpr bool kIsOther =
        kIsAnyOf<Pointee, ndops_list, ndops_op, ndops_args, ndops_tape, ndops_graph, ndops_profile, ndops_reader,
                 ndops_layout, ndops_loader, ndops_layers, ndops_trainer, ndops_run_control>;
    if constexpr (kIsOther || std::is_same_v<Pointee, ndops_array>) {
      takes_a_handle = true;
      return static_cast<T>(kIsOther ? static_cast<void*>(array) : list);
    } else if constexpr (std::is_pointer_v<T> && !std::is_function_v<Pointee>) {
      return static_cast<T>(static_cast<void*>(memory.data()));
    } else {
      return T{};
    }
  };
  const std::tuple<Parameters...> arguments { value.template operator()<Parameters>()... };
  if (!takes_a_handle) return NDOPS_INVALID_ARGUMENT;
  const ndops_status status = std::apply(function, arguments);
  EXPECT_EQ(memory, (std::array<std::byte, 256>{})) << "an output was written";
  return status;
}

/// Visits every function that returns a status and takes a pointer.
template <class Visit>
int for_each_function(const Visit& visit) {
  int visited = 0;
  const auto select = [&]<class Result, class... Parameters>(const char* name, Result (*function)(Parameters...)) {
    if constexpr (std::is_same_v<Result, ndops_status> && (std::is_pointer_v<Parameters> || ...)) {
      SCOPED_TRACE(name);
      visit(function);
      ++visited;
    }
  };
#define NDOPS_FUNCTION(name) select(#name, name);
#include "c_functions.inc"
#undef NDOPS_FUNCTION
  return visited;
}

TEST(CMisuse, EveryFunctionRefusesNullPointers) {
  const int visited = for_each_function([](auto function) {
    for (const int count : {0, 1, NDOPS_FLOAT32 + 0, -1})
      EXPECT_EQ(with_nulls(function, count), NDOPS_INVALID_ARGUMENT);
  });
  EXPECT_GT(visited, 60);
}

TEST(CMisuse, EveryFunctionRefusesAHandleOfAnotherTypeAndWritesNothing) {
  const Array array = make({}, {1});
  List list;
  ASSERT_OK(ndops_list_create(&list));
  for_each_function(
      [&](auto function) { EXPECT_EQ(with_wrong_handles(function, array, list), NDOPS_INVALID_ARGUMENT); });
  ndops_array_release(reinterpret_cast<ndops_array*>(static_cast<ndops_list*>(list)));
  EXPECT_OK(ndops_list_append(list, "kept", array));
}

TEST(CMisuse, ReleasingNullDoesNothing) {
  ndops_array_release(nullptr);
  ndops_list_release(nullptr);
  ndops_args_release(nullptr);
  ndops_tape_release(nullptr);
  ndops_graph_release(nullptr);
  ndops_profile_release(nullptr);
  ndops_reader_release(nullptr);
  ndops_layout_release(nullptr);
  ndops_loader_release(nullptr);
  ndops_layers_release(nullptr);
  ndops_trainer_release(nullptr);
  ndops_run_control_release(nullptr);
  ndops_dlpack_release(nullptr);
  ndops_dlpack_unversioned_release(nullptr);
  EXPECT_EQ(values_of(make({}, {1})), Values{1});
}

TEST(CMisuse, AHandleThatWasJustReleasedIsRefusedAndReleasingItAgainDoesNothing) {
  ndops_array* released = make({}, {1});
  const Array next = make({}, {2});
  Array copy;
  EXPECT_TRUE(fails(ndops_array_share(released, &copy), "has been released"));
  ndops_array_release(released);
  EXPECT_EQ(values_of(next), Values{2});
}

TEST(CMisuse, BadShapesCountsAndKindsAreNamed) {
  Array x;
  const Longs huge = {int64_t{1} << 40, int64_t{1} << 40};
  const int64_t negative = -2;
  const float value = 0;
  EXPECT_TRUE(fails(ndops_array_create(NDOPS_FLOAT32, huge.data(), 2, nullptr, &x), "1099511627776"));
  EXPECT_TRUE(fails(ndops_array_create(NDOPS_FLOAT32, &negative, 1, nullptr, &x), "-2"));
  EXPECT_TRUE(fails(ndops_array_create(NDOPS_FLOAT32, huge.data(), 33, nullptr, &x), "highest rank is 32"));
  EXPECT_TRUE(fails(ndops_array_create(256 + NDOPS_FLOAT32, nullptr, 0, nullptr, &x), "261"));
  EXPECT_TRUE(fails(ndops_array_from_data(NDOPS_FLOAT32, huge.data(), 1, &value, 4, &x), "bytes, not 4"));
  const ndops_value text{NDOPS_KIND_STRING, 0, 0, "1"};
  const ndops_value one = integer(1);
  EXPECT_TRUE(fails(ndops_apply(NDOPS_ADD, &one, &text, &x), "a number is expected"));
  EXPECT_TRUE(fails(ndops_apply(99, &one, &one, &x), "99 is not an operator"));
  EXPECT_EQ(static_cast<ndops_array*>(x), nullptr);
}

TEST(CMisuse, WhatAKernelThrowsBecomesAStatus) {
  NDOPS_OP(test_thrower)
      .input("x")
      .elementwise(ResultType::kPromoted)
      .kernel(DeviceKind::kCpu, {.run = [](const KernelCall& call) {
                if (call.inputs[0].rank() == 0) throw std::runtime_error(std::string(3000, 'x'));
                throw 7;  // NOLINT(misc-throw-by-value-catch-by-reference)
              }});
  Array result;
  for (const Longs& shape : {Longs{}, Longs{1}}) {
    const Array x = make(shape, {1});
    const ndops_array* const input = x;
    EXPECT_TRUE(fails(ndops_op_call_single(op_named("test_thrower"), &input, 1, nullptr, 0, &result),
                      shape.empty() ? "xxx" : "unknown type", NDOPS_OTHER_ERROR));
  }
}

TEST(CMisuse, EachThreadHasItsOwnMessage) {
  const ndops_op* op = nullptr;
  EXPECT_TRUE(fails(ndops_op_find("rellu", &op), "did you mean", NDOPS_NOT_FOUND));
  std::thread([&] {
    EXPECT_STREQ(ndops_last_error(), "");
    EXPECT_TRUE(fails(ndops_op_find(nullptr, &op), "'name' is null"));
  }).join();
  EXPECT_THAT(ndops_last_error(), testing::HasSubstr("rellu"));
}

}  // namespace
}  // namespace ndops::test
