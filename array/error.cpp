#include "ndops/array/error.h"

#include <array>
#include <charconv>

namespace ndops {

Error::Error(ErrorCode code, std::string cause) : code_(code), cause_(std::move(cause)), message_(cause_) {}

void Error::leave_op(std::string_view name) {
  if (op_.empty()) innermost_op_ = name;
  op_ = name;
  message_ = text(op_, ": ", cause_);
  if (innermost_op_ != op_) message_ += text(" (in ", innermost_op_, ")");
}

void Error::add_note(std::string_view note) {
  cause_ += note;
  message_ = cause_;
  if (!op_.empty()) leave_op(std::string(op_));
}

std::string detail::number_text(double value) {
  std::array<char, 32> digits{};
  return {digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), value).ptr};
}

}  // namespace ndops
