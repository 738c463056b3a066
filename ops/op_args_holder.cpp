#include "ndops/ops/op_args_holder.h"

namespace ndops {

OpArgsHolder::OpArgsHolder() = default;
OpArgsHolder::OpArgsHolder(const OpArgsHolder&) = default;
OpArgsHolder::OpArgsHolder(OpArgsHolder&&) noexcept = default;
OpArgsHolder& OpArgsHolder::operator=(const OpArgsHolder&) = default;
OpArgsHolder& OpArgsHolder::operator=(OpArgsHolder&&) noexcept = default;
OpArgsHolder::~OpArgsHolder() = default;

OpArgsHolder::OpArgsHolder(ArraySpan inputs, Floats t_args, IntSpan i_args, Bools b_args, DataTypes d_args,
                           Strings s_args)
    : inputs_(inputs),
      t_args_(std::move(t_args)),
      b_args_(std::move(b_args)),
      d_args_(std::move(d_args)),
      s_args_(std::move(s_args)) {
  i_args_.append(i_args);
}

OpArgsHolder::Bools OpArgsHolder::getAllocInfo() const {
  Bools owned;
  for (std::size_t k = 0; k < inputs_.size(); ++k) owned.push_back(k < copied_inputs_ && inputs_[k].defined());
  return owned;
}

OpArgsHolder OpArgsHolder::createArgsHolderForBP(ArraySpan gradients, bool isInPlace) const {
  OpArgsHolder result = *this;
  if (isInPlace) {
    for (NDArray& input : result.inputs_) {
      if (input.defined()) input = input.dup();
    }
  }
  result.copied_inputs_ = isInPlace ? inputs_.size() : 0;
  result.inputs_.append(gradients);
  result.gradient_count_ = gradients.size();
  return result;
}

}  // namespace ndops
