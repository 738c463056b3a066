#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <utility>
#include <vector>

#include "ndops/training.h"

#define EXPECT_OK(call) EXPECT_EQ(call, NDOPS_OK) << ndops_last_error()
#define ASSERT_OK(call) ASSERT_EQ(call, NDOPS_OK) << ndops_last_error()

namespace ndops::test {

/// Releases its handle. `&owned` is where a function puts a new one.
template <class T, void (*release)(T*)>
class Owned {
 public:
  Owned() = default;
  Owned(Owned&& other) noexcept : handle_(std::exchange(other.handle_, nullptr)) {}
  ~Owned() { release(handle_); }

  operator T*() const { return handle_; }
  T** operator&() {
    reset();
    return &handle_;
  }
  void reset() { release(std::exchange(handle_, nullptr)); }

 private:
  T* handle_ = nullptr;
};

using Array = Owned<ndops_array, ndops_array_release>;
using List = Owned<ndops_list, ndops_list_release>;
using CallArgs = Owned<ndops_args, ndops_args_release>;
using TapeHandle = Owned<ndops_tape, ndops_tape_release>;
using GraphHandle = Owned<ndops_graph, ndops_graph_release>;
using Longs = std::vector<int64_t>;
using Values = std::vector<double>;

inline ndops_value integer(int64_t value) { return {NDOPS_KIND_INT, value, 0, nullptr}; }
inline ndops_value real(double value) { return {NDOPS_KIND_FLOAT, 0, value, nullptr}; }
inline ndops_value operand(const ndops_array* array) { return {NDOPS_KIND_ARRAY, 0, 0, array}; }

inline Array make(const Longs& shape, const Values& values, ndops_dtype dtype = NDOPS_FLOAT32) {
  Array array;
  EXPECT_OK(ndops_array_create(dtype, shape.data(), shape.size(), nullptr, &array));
  EXPECT_OK(ndops_array_write(array, NDOPS_FLOAT64, values.data(), values.size() * sizeof(double)));
  return array;
}

inline ndops_array_info info_of(const ndops_array* array) {
  ndops_array_info info{};
  EXPECT_OK(ndops_array_describe(array, &info));
  return info;
}

inline Longs shape_of(const ndops_array* array) {
  const ndops_array_info info = info_of(array);
  return {info.shape, info.shape + info.rank};
}

inline Values values_of(const ndops_array* array) {
  Values values(info_of(array).size);
  EXPECT_OK(ndops_array_read(array, NDOPS_FLOAT64, values.data(), values.size() * sizeof(double)));
  return values;
}

inline Array item(const ndops_list* list, size_t position) {
  Array array;
  EXPECT_OK(ndops_list_get(list, position, &array));
  return array;
}

inline Array applied(ndops_operator operation, ndops_value x, ndops_value y) {
  Array result;
  EXPECT_OK(ndops_apply(operation, &x, &y, &result));
  return result;
}

inline const ndops_op* op_named(const char* name) {
  const ndops_op* op = nullptr;
  EXPECT_OK(ndops_op_find(name, &op));
  return op;
}

/// Whether the call gave that status, and left a message that holds the text.
inline testing::AssertionResult fails(ndops_status status, std::string_view part,
                                      ndops_status expected = NDOPS_INVALID_ARGUMENT) {
  const std::string message = ndops_last_error();
  if (status == expected && message.find(part) != std::string::npos) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "the status is " << status << " and the message is \"" << message << '"';
}

}  // namespace ndops::test
