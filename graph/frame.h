#pragma once

#include "graph/program.h"
#include "ndops/ops/kernel.h"
#include "ops/expansion.h"

namespace ndops {

/// What a plan may assume about a value in its later runs.
enum class Stability : std::uint8_t {
  kLayout,    ///< Only its layout is the same.
  kBuffer,    ///< It is the same array, and its version tells whether it has changed.
  kElements,  ///< Its elements are the same, so the plan may compute with them.
};

inline Stability stability_of_weight(const NDArray& weight, const GraphOptions& options) {
  if (weight.is_volatile()) return Stability::kLayout;
  const bool is_constant = weight.is_read_only() && weight.size() <= kLargestFolded && weight.device().is_cpu();
  return is_constant && options.fold_constants ? Stability::kElements : Stability::kBuffer;
}

/// The values that are alive between the stretches of one run of a program.
class Frame {
 public:
  /// `stabilities` are those of a subgraph's inputs. The outermost program's inputs have only their layouts.
  Frame(const Program& program, ArraySpan inputs, std::span<const Stability> stabilities, const GraphOptions& options)
      : program_(program),
        inputs_(inputs),
        stabilities_(stabilities),
        options_(options),
        places_(program.last_use.size() * sizeof(int)) {}

  bool is_of_subgraph() const { return !stabilities_.empty(); }

  /// Valid until the next `set`.
  const NDArray& array(int value) const {
    if (value < std::ssize(inputs_)) return inputs_[value];
    return value < program_.source_count() ? program_.weights[value - inputs_.size()].array
                                           : made_[place_of(value)].first;
  }
  Stability stability(int value) const {
    if (value < std::ssize(inputs_)) return value < std::ssize(stabilities_) ? stabilities_[value] : Stability::kLayout;
    return value < program_.source_count() ? stability_of_weight(array(value), options_)
                                           : made_[place_of(value)].second;
  }

  void set(int value, NDArray array, Stability stability) {
    place_of(value) = static_cast<int>(made_.size());
    made_.emplace_back(std::move(array), stability);
  }
  void release(int value) {
    if (value >= program_.source_count()) made_[place_of(value)].first = NDArray();
  }

 private:
  int& place_of(int value) const { return places_.as<int>()[value]; }

  const Program& program_;
  ArraySpan inputs_;
  std::span<const Stability> stabilities_;
  const GraphOptions& options_;
  Scratch places_;  // in made_, for the values that have been set
  SmallVector<std::pair<NDArray, Stability>, 2> made_;
};

}  // namespace ndops
