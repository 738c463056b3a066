#pragma once

#include <array>
#include <charconv>

#include "ndops/ndops.hpp"

namespace ndops::test {

/// The stored listings are in this form for good, so it doesn't rely on how the library words anything.
class Listing {
 public:
  /// A line for each fact about the graph but its weights' elements.
  explicit Listing(const Graph& graph) {
    for (std::size_t k = 0; k < graph.inputs().size(); ++k) add("input ", k, value(graph.inputs()[k]));
    for (std::size_t k = 0; k < graph.outputs().size(); ++k) add("output ", k, value(graph.outputs()[k]));
    for (const std::string& name : graph.required_inputs()) add("required ", name);
    for (const std::string& name : graph.value_names()) add("value ", name);
    for (const std::string& name : graph.loss_names()) add("loss ", name);
    for (const auto& [key, entry] : graph.metadata()) add("metadata ", key, " ", on_one_line(entry));
    for (const auto& [op, count] : graph.op_counts()) add("calls ", op, " ", count);
    for (const WeightInfo& weight : graph.weight_infos()) {
      add("weight ", weight.name, " type ", static_cast<int>(weight.spec.dtype), " role ",
          static_cast<int>(weight.role), " shape", numbers(weight.spec.shape));
    }
    for (std::size_t k = 0; k < graph.nodes().size(); ++k) add_node(k, graph.nodes()[k]);
  }

  std::vector<std::string> lines;

 private:
  template <class... Parts>
  void add(const Parts&... parts) {
    lines.push_back(text(parts...));
  }

  template <class Numbers>
  static std::string numbers(const Numbers& all) {
    std::string shown;
    for (const auto number : all) {
      std::array<char, 32> digits{};
      shown.append(" ").append(digits.data(), std::to_chars(digits.begin(), digits.end(), number).ptr);
    }
    return shown;
  }

  static std::string on_one_line(std::string entry) {
    std::ranges::replace(entry, '\n', '|');
    return entry;
  }

  static std::string value(const ValueInfo& info) {
    std::string shown = text(" '", info.name, "' type ", static_cast<int>(info.dtype));
    if (!info.shape.has_rank()) return shown + " of any rank";
    for (const Extent& extent : info.shape.extents()) shown += text(" ", extent.least(), "..", extent.most());
    for (const std::string& axis : info.axis_names) shown += text(" '", axis, "'");
    return shown;
  }

  static std::string argument(const ArgValue& arg) {
    switch (arg.kind()) {
      case ArgKind::kBool:
        return arg.as_bool() ? " true" : " false";
      case ArgKind::kInt:
        return text(" int ", arg.as_int());
      case ArgKind::kFloat:
        return " float" + numbers(std::array{arg.as_float()});
      case ArgKind::kDataType:
        return text(" type ", static_cast<int>(arg.as_data_type()));
      case ArgKind::kString:
        return text(" text '", arg.as_string(), "'");
      case ArgKind::kInts:
        return " ints" + numbers(arg.as_ints());
      case ArgKind::kFloats:
        return " floats" + numbers(arg.as_floats());
      case ArgKind::kSubgraph:
        return " subgraph";
      default:
        return " none";
    }
  }

  void add_node(std::size_t place, const GraphNode& node) {
    add("node ", place, " '", node.name, "' ", node.op->getOpName(), " makes ", node.output_count, " from",
        numbers(node.inputs));
    for (std::size_t k = 0; k < node.args.size(); ++k)
      add("node ", place, " argument ", node.op->schema().args[k].name, argument(node.args[k]));
    for (std::size_t k = 0; k < node.traced.size(); ++k) add("node ", place, " gives ", k, value(node.traced[k]));
  }
};

}  // namespace ndops::test
