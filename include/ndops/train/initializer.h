#pragma once

#include <string_view>

#include "ndops/array/ndarray.h"

namespace NDOPS_API ndops {

/// How a weight starts out. Glorot's and He's rules take its shape as [window..., inputs, outputs].
class Initializer {
 public:
  static Initializer constant(double value);
  static Initializer uniform(double least, double limit);
  static Initializer normal(double mean = 0, double stdev = 1);
  /// A variance of gain^2 * 2 / (fan in + fan out).
  static Initializer glorot_uniform(double gain = 1);
  static Initializer glorot_normal(double gain = 1);
  /// A variance of gain^2 * 2 / fan in.
  static Initializer he_uniform(double gain = 1);
  static Initializer he_normal(double gain = 1);
  /// As a matrix of the last axis by the others, it has orthonormal rows or columns, times the gain.
  static Initializer orthogonal(double gain = 1);
  /// One of the calls above, such as "he_normal" or "normal(0, 0.02)"; or "zeros" or "ones".
  static Initializer parse(std::string_view call);

  /// A new array on the host, which depends only on the arguments. The process's random stream is left alone.
  NDArray make(IntSpan shape, DataType dtype = kFloat32, std::uint64_t seed = 0, std::string_view name = "") const;

 private:
  enum class Kind : std::uint8_t {
    kConstant,
    kUniform,
    kNormal,
    kGlorotUniform,
    kGlorotNormal,
    kHeUniform,
    kHeNormal,
    kOrthogonal,
  };

  Initializer(Kind kind, double first, double second = 0);
  NDArray draw(IntSpan shape) const;

  Kind kind_;
  double first_;
  double second_;
};

}  // namespace ndops
