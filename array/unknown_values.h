#pragma once

#include "ndops/array/error.h"

namespace ndops {

/// Thrown when code asks for the elements of a traced array. A graph's planner ends a stretch there, and makes the
/// call when the elements are at hand.
class UnknownValues final : public Error {
 public:
  explicit UnknownValues(std::string cause) : Error(ErrorCode::kInvalidArgument, std::move(cause)) {}
};

}  // namespace ndops
