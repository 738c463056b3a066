#pragma once

#include "ndops/ops/rule.h"

namespace ndops {

/// Declares any number of inputs, some of which may be undefined, and any number of results under that name.
void take_any_arrays(OpSchema& schema, const char* results = "results");

struct InnerOp {
  std::string name;
  std::vector<ArgSchema> args;
  Rule<Arrays> body;
  Rule<Arrays> derivative = {};
  /// With this, the body doesn't run where a fused kernel takes the call. Only composites' bodies may call such an op.
  Rule<ArraySpecs> shapes = {};
};

/// Makes a composite that is a part of other ops, so that the part can have a derivative or a fused kernel of its own.
/// It isn't listed, so no caller or file can name it, and it may trust its arrays, some of which may be undefined.
const DeclarableOp& make_inner_op(InnerOp op);

}  // namespace ndops
