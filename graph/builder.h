#pragma once

#include <set>

#include "graph/program.h"

namespace ndops {

/// Makes a Program, call by call, without knowing types or shapes. Values must be made before they are used. A branch
/// or a loop may use any value around it, but what is made inside one can't be used after it.
class ProgramBuilder {
 public:
  enum class Value : int { kAbsent = -1 };
  using Values = std::vector<Value>;

  struct Loop {
    Values initial;
    /// Each is called once, with values that stand for the state.
    std::function<Value(const Values&)> condition;
    /// Gives the next state, and then a value for each of `stacked`.
    std::function<Values(const Values&)> body;
    /// Values that are collected along a new first axis. Their types and shapes matter only if the body never runs.
    /// The body may fill this in.
    std::vector<ValueInfo> stacked = {};
  };

  /// These three may be called inside a branch or a loop too. The arrays become read-only. A weight whose name is
  /// empty or taken gets another.
  Value input(ValueInfo info, const NDArray& fallback = {});
  Value weight(std::string name, const NDArray& array, WeightRole role);
  Value constant(const NDArray& array) { return weight("", array, WeightRole::kConstant); }
  /// Changes the role of a weight. Does nothing for another value.
  void set_role(Value value, WeightRole role);
  /// A weight's array, or an undefined one for another value.
  NDArray array_of(Value value) const;
  /// Whether calls now go into a branch or a loop.
  bool is_nested() const { return depth_ > 0; }

  /// Arguments that are left out take their defaults. The op may give more than `output_count` results.
  Values call(const DeclarableOp& op, const Values& inputs, Args args = {}, int output_count = 1,
              std::string name = {});
  Value call(std::string_view op, const Values& inputs, Args args = {});
  /// Only the branch that is taken runs, and of that only what the results that are used need.
  Values cond(Value predicate, const std::function<Values()>& if_true, const std::function<Values()>& if_false,
              std::string name = {});
  /// The last state, then the stacked values.
  Values while_loop(const Loop& loop, std::string name = {});

  /// Lets callers request the value. It may have many names. Ignored for a value made inside a branch or a loop.
  void name(Value value, std::string name);
  void output(Value value, ValueInfo info);

  /// The caller may go on to fill in `input_shapes`, `loss_names` and `metadata`.
  Program finish();

 private:
  Values new_values(std::size_t count);
  std::optional<std::size_t> weight_index(Value value) const;
  Program block(const std::function<Values()>& body);
  /// Makes subgraphs of blocks whose own inputs are `arguments`, and appends what they capture to `operands`.
  static Args subgraphs(std::array<Program, 2> blocks, const Values& arguments, Values& operands);

  Program program_;
  std::vector<GraphNode>* nodes_ = &program_.nodes;
  int depth_ = 0;
  int value_count_ = 0;
  std::vector<int> input_values_;
  std::vector<int> weight_values_;  // ascending
  std::set<std::string, std::less<>> weight_names_;
};

}  // namespace ndops
