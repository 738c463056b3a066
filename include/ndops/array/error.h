#pragma once

#include <cstdint>
#include <exception>
#include <string>
#include <string_view>
#include <type_traits>

#include "ndops/array/api.h"

namespace NDOPS_API ndops {

enum class ErrorCode : std::uint8_t {
  kInvalidArgument = 1,  ///< A bad shape, type, axis, index or argument.
  kNotFound,             ///< No op, input or output of that name.
  kOutOfMemory,
  kFile,    ///< A file that can't be read or written, or is malformed.
  kDevice,  ///< A missing or failing device.
  // The numbers are the C API's, where 6 is for failures that aren't Errors.
  kCancelled = 7,  ///< The run's RunControl was cancelled.
  kLoopBound,      ///< The run's loops would have passed the bound of its RunControl.
};

/// The one exception that ndops throws.
class Error : public std::exception {
 public:
  Error(ErrorCode code, std::string cause);

  ErrorCode code() const noexcept { return code_; }
  /// The op that the caller ran, or empty.
  const std::string& op() const noexcept { return op_; }
  /// The rule that was broken, and the values that broke it.
  const std::string& cause() const noexcept { return cause_; }
  /// "<op>: <cause>", followed by the inner op if a composite passed the error on.
  const char* what() const noexcept override { return message_.c_str(); }

  /// Names the op that the error is leaving.
  void leave_op(std::string_view name);
  /// Appends to the cause.
  void add_note(std::string_view note);

 private:
  ErrorCode code_;
  std::string cause_;
  std::string op_;
  std::string innermost_op_;
  std::string message_;
};

namespace detail {

std::string number_text(double value);

template <class T>
void append_text(std::string& text, const T& part) {
  if constexpr (std::is_convertible_v<const T&, std::string_view>) {
    text += std::string_view(part);
  } else if constexpr (std::is_same_v<T, char>) {
    text += part;
  } else if constexpr (std::is_floating_point_v<T>) {
    text += number_text(static_cast<double>(part));
  } else if constexpr (std::is_integral_v<T>) {
    text += std::to_string(part);
  } else {
    text += to_string(part);
  }
}

}  // namespace detail

/// Joins strings, characters, numbers, and anything that has a `to_string`.
template <class... Parts>
std::string text(const Parts&... parts) {
  std::string result;
  (detail::append_text(result, parts), ...);
  return result;
}

template <class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail_with(ErrorCode code, const Parts&... parts) {
  throw Error(code, text(parts...));
}

/// Throws an invalid-argument Error made of the parts. Inside an op, its name is put in front.
template <class... Parts>
[[noreturn]] void fail(const Parts&... parts) {
  // Decaying keeps string literals of different lengths from making an instantiation each.
  fail_with<std::decay_t<const Parts>...>(ErrorCode::kInvalidArgument, parts...);
}

template <class... Parts>
void require(bool condition, const Parts&... parts) {
  if (!condition) [[unlikely]] {
    fail(parts...);
  }
}

}  // namespace ndops
