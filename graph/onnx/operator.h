#pragma once

#include <map>

#include "ndops/ops/rule.h"

// The table of ONNX's operators. Each row becomes an op, `onnx.<Name>`, whose arguments are the node's attributes and
// the model's opset. Its lowering runs when a plan is made, so it sees every input's type and shape. It may read an
// input's elements too: that is free for constants and shape arithmetic, and otherwise ends a planned stretch.

namespace ndops::onnx {

/// The newest version of the default operator set that the table knows.
inline constexpr int kNewestOpset = 26;

/// One node, as its lowering sees it.
class Node {
 public:
  explicit Node(const Call& call) : call_(call) {}

  /// The version of the operator set that the model imports.
  int64_t opset() const;
  /// How many outputs the node lists. A lowering may give more, and must give all those.
  int64_t output_count() const;

  /// Without the optional ones that are left out at the end.
  ArraySpan inputs() const;
  bool has_input(std::size_t position) const;
  /// Throws if the input is left out.
  const NDArray& operator[](std::size_t position) const;
  /// An undefined array if it is left out.
  NDArray optional(std::size_t position) const;
  /// An input's elements.
  Dims ints_in(std::size_t position) const;
  Floats floats_in(std::size_t position) const;

  /// Attributes. Without a fallback, a missing one is an error; a missing list is empty.
  bool has(std::string_view name) const;
  int64_t integer(std::string_view name, std::optional<int64_t> fallback = {}) const;
  bool flag(std::string_view name, bool fallback = false) const;
  double real(std::string_view name, std::optional<double> fallback = {}) const;
  std::string string(std::string_view name, const char* fallback = nullptr) const;
  DataType type(std::string_view name, std::optional<DataType> fallback = {}) const;
  Dims integers(std::string_view name) const;
  Floats reals(std::string_view name) const;
  std::vector<std::string> strings(std::string_view name) const;
  /// An undefined array if it is missing.
  NDArray tensor(std::string_view name) const;

 private:
  const ArgValue& attribute(std::string_view name, bool is_required) const;

  const Call& call_;
};

/// A function from a Node to an array or to Arrays.
struct Lowering {
  template <std::invocable<const Node&> Function>
  Lowering(Function function) : run([function](const Node& node) { return Arrays{function(node)}; }) {}

  std::function<Arrays(const Node&)> run;
};

struct Row {
  const char* name;
  /// The oldest version of the operator that the lowering follows. It follows all later ones.
  int since;
  /// Every attribute of those versions, as "name:kind" apart by spaces. The kinds are i, f and s for an integer, a
  /// float and a string, I, F and S for lists of them, d for an element type, t for a tensor, and y for one that is
  /// accepted and not passed on. "mode:s=edge|wrap" gives the strings that are supported. A node with any other
  /// attribute or string is refused when the model is opened.
  const char* attributes;
  Lowering lowering;
  /// Whether it takes or gives a sequence, which is a list of arrays.
  bool uses_lists = false;
};

/// Adds rows to the table. Returns true, so that it can initialise a static.
bool declare(std::initializer_list<Row> rows);

// ---- For the importer

struct Attribute {
  std::string name;
  char kind = 'i';
  std::vector<std::string> choices;
};

/// The op's arguments are the opset, the number of outputs, and a value or nothing for each attribute. A list of
/// strings is one string, with a comma after each. A tensor is an input after the node's own, and the argument is its
/// position.
struct Operator {
  const DeclarableOp* op = nullptr;
  int since = 1;
  std::vector<Attribute> attributes;
};

/// By ONNX's name.
const std::map<std::string, Operator, std::less<>>& operators();

}  // namespace ndops::onnx
