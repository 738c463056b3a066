#pragma once

#include "ndops/array/ndarray.h"
#include "ndops/ops/args.h"

namespace NDOPS_API ndops {

/// One call in libnd4j's form: input arrays, and a positional list for each kind of argument.
class OpArgsHolder {
 public:
  using Bools = SmallVector<bool, 8>;
  using DataTypes = SmallVector<DataType, 8>;
  using Strings = std::vector<std::string>;

  OpArgsHolder();
  OpArgsHolder(ArraySpan inputs, Floats t_args = {}, IntSpan i_args = {}, Bools b_args = {}, DataTypes d_args = {},
               Strings s_args = {});
  /// A copy shares the arrays, as copies of NDArray do.
  OpArgsHolder(const OpArgsHolder&);
  OpArgsHolder(OpArgsHolder&&) noexcept;
  OpArgsHolder& operator=(const OpArgsHolder&);
  OpArgsHolder& operator=(OpArgsHolder&&) noexcept;
  ~OpArgsHolder();

  const Arrays& getInArrs() const { return inputs_; }
  const Floats& getTArgs() const { return t_args_; }
  const Dims& getIArgs() const { return i_args_; }
  const Bools& getBArgs() const { return b_args_; }
  const DataTypes& getDArgs() const { return d_args_; }
  const Strings& getSArgs() const { return s_args_; }
  Arrays& getInArrs() { return inputs_; }
  Floats& getTArgs() { return t_args_; }
  Dims& getIArgs() { return i_args_; }
  Bools& getBArgs() { return b_args_; }
  DataTypes& getDArgs() { return d_args_; }
  Strings& getSArgs() { return s_args_; }

  int getNumInArrs() const { return static_cast<int>(inputs_.size()); }
  int getNumTArgs() const { return static_cast<int>(t_args_.size()); }
  int getNumIArgs() const { return static_cast<int>(i_args_.size()); }
  int getNumBArgs() const { return static_cast<int>(b_args_.size()); }
  int getNumDArgs() const { return static_cast<int>(d_args_.size()); }
  int getNumSArgs() const { return static_cast<int>(s_args_.size()); }

  /// For each input, whether it is a copy that this holder made rather than the caller's array.
  Bools getAllocInfo() const;

  /// The call of the op's `_bp`: these inputs, then the gradients of the outputs, and every argument list. With
  /// `isInPlace` the inputs are copied, so the forward op may go on to overwrite them.
  OpArgsHolder createArgsHolderForBP(ArraySpan gradients, bool isInPlace = false) const;
  /// Whether createArgsHolderForBP made this holder, which settles that its last arrays are the gradients.
  bool isForBP() const { return gradient_count_ > 0; }
  std::size_t getNumGradients() const { return gradient_count_; }

 private:
  Arrays inputs_;
  Floats t_args_;
  Dims i_args_;
  Bools b_args_;
  DataTypes d_args_;
  Strings s_args_;
  std::size_t copied_inputs_ = 0;
  std::size_t gradient_count_ = 0;
};

}  // namespace ndops
