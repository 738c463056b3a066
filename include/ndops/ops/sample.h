#pragma once

#include "ndops/ops/op_args_holder.h"

namespace NDOPS_API ndops {

/// Builds the call that a declaration's sample describes. Words are separated by spaces:
///
/// | Word | Meaning |
/// |---|---|
/// | `[2,3]` | An array of type `real`, with values in (-2, 2) that are well apart from each other and from 0 |
/// | `[2,3]:0.5..3` | The same in another interval |
/// | `int32[4]:0..3` | Another type; integers include the lower end only, and are -3..4 by default |
/// | `int64[2]=1,0` | Given values; `[2]=1,0.5` is of type `real` |
/// | `{[2];[3]}` | A list of such arrays |
/// | `_` | An optional input that is left out |
/// | `t=0.5,1` `i=1,2` `b=1,0` `d=int32` `s=name` | The argument lists; `d=real` is allowed |
///
/// The same seed gives the same values.
OpArgsHolder parse_sample(std::string_view sample, DataType real = kFloat32, std::uint64_t seed = 1);

}  // namespace ndops
