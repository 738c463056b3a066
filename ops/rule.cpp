// How rules and kernels read their call.

#include "ndops/ops/rule.h"

#include "ndops/ops/kernel.h"
#include "ops/binding.h"

namespace ndops {

const NDArray& Call::input(std::size_t position) const {
  require(position < inputs.size(), "a rule takes more inputs than the ", inputs.size(), " declared");
  return inputs[position];
}

const ArgValue& Call::arg(std::size_t position) const {
  require(position < args.size(), "a rule takes more arguments than the ", args.size(), " declared");
  return args[position];
}

const ArgValue& Call::arg(std::string_view name) const { return named_arg(op.schema(), args, name); }
const ArgValue& KernelCall::arg(std::string_view name) const { return named_arg(op.schema(), args, name); }

const Backward& detail::backward_of(const Call& call) {
  if (call.backward == nullptr) fail("only a derivative can take a Backward");
  return *call.backward;
}

}  // namespace ndops
