#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "ndops/array/small_vector.h"

namespace NDOPS_API ndops {

using std::int64_t;

inline constexpr int kMaxRank = 32;

/// An owned list of extents, strides or axes.
using Dims = SmallVector<int64_t, 6>;

/// A borrowed list of extents, strides or axes: the parameter type that takes `{2, 3}`, `Dims` and vectors alike.
class IntSpan : public std::span<const int64_t> {
 public:
  using span::span;
  IntSpan() = default;
  IntSpan(std::span<const int64_t> items) : span(items) {}
  IntSpan(std::initializer_list<int64_t> items) : span(items.begin(), items.size()) {}
  operator Dims() const {
    Dims copy;
    copy.append(*this);
    return copy;
  }
  friend bool operator==(IntSpan a, IntSpan b) { return std::equal(a.begin(), a.end(), b.begin(), b.end()); }
  // Each converts to the other, which would make a mixed comparison ambiguous.
  friend bool operator==(IntSpan a, const Dims& b) { return a == IntSpan(b); }
};

/// "[2,3]".
std::string to_string(IntSpan dims);
// An exact match, since Dims converts to other types that have a `to_string` too.
template <std::size_t N>
std::string to_string(const SmallVector<int64_t, N>& dims) {
  return to_string(IntSpan(dims));
}

/// Arithmetic on sizes that throws instead of overflowing.
int64_t checked_add(int64_t a, int64_t b);
int64_t checked_multiply(int64_t a, int64_t b);

/// The product of the extents. Throws on a negative extent, a rank above kMaxRank, or overflow.
int64_t element_count(IntSpan shape);

/// The axis counted from the front. Throws unless -rank <= axis < rank.
int normalize_axis(int64_t axis, int rank);

/// The axes counted from the front and sorted. Throws if one is out of range or given twice.
Dims normalize_axes(IntSpan axes, int rank);

/// The shape that NumPy's rule broadcasts both to. Throws if there is none.
Dims broadcast_shapes(IntSpan a, IntSpan b);

/// The lists end to end.
Dims join(std::initializer_list<IntSpan> parts);

/// first, first + 1, ..., last - 1.
Dims axis_range(int64_t first, int64_t last);

}  // namespace ndops
