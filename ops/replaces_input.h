#pragma once

#include "ndops/ops/kernel.h"

namespace ndops {

/// A `Kernel::prepare` whose result holds all that the kernel needs of that input's elements. A call that has the
/// result may then get the input's layout with null data, and a graph needn't keep a weight beside its prepared form.
struct ReplacesInput {
  std::shared_ptr<const void> (*prepare)(const ArrayView& input, const Args& args);

  std::shared_ptr<const void> operator()(const ArrayView& input, const Args& args) const {
    return prepare(input, args);
  }
};

inline bool replaces_input(const Kernel& kernel) { return kernel.prepare.target<ReplacesInput>() != nullptr; }

}  // namespace ndops
