#include <array>
#include <bit>
#include <charconv>

#include "graph/control.h"
#include "graph/graph_state.h"

namespace ndops {
namespace {

/// The bytes of the character that the text starts with, or 0 for a control character or what isn't UTF-8.
std::size_t printable_length(std::string_view text) {
  const auto byte = [&](std::size_t k) { return k < text.size() ? static_cast<unsigned char>(text[k]) : 0U; };
  if (byte(0) < 0x80) return byte(0) >= ' ' && byte(0) != 0x7f ? 1 : 0;
  const std::size_t length = std::countl_one(static_cast<unsigned char>(byte(0)));
  if (length < 2 || length > 4) return 0;
  std::uint32_t point = byte(0) & (0x7fU >> length);
  for (std::size_t k = 1; k < length; ++k) {
    if ((byte(k) & 0xc0U) != 0x80) return 0;
    point = point << 6U | (byte(k) & 0x3fU);
  }
  constexpr std::array<std::uint32_t, 3> kLeast = {0xa0, 0x800, 0x10000};
  const bool is_surrogate = point >= 0xd800 && point <= 0xdfff;
  return point >= kLeast[length - 2] && point <= 0x10ffff && !is_surrogate ? length : 0;
}

/// A line of a quoted label. Graphviz reads backslashes and HTML's entities even there. A long name loses its middle.
std::string escaped(std::string_view name) {
  constexpr std::size_t kLongest = 100;
  if (name.size() > kLongest) {
    const auto start_of_character = [&](std::size_t at) {
      for (int left = 3; left > 0 && (name[at] & 0xc0) == 0x80; --left) --at;
      return at;
    };
    return text(escaped(name.substr(0, start_of_character(kLongest / 2))), "...",
                escaped(name.substr(start_of_character(name.size() - kLongest / 2))));
  }
  constexpr std::string_view kDigits = "0123456789ABCDEF";
  std::string result;
  while (!name.empty()) {
    const std::size_t length = printable_length(name);
    const auto code = static_cast<unsigned char>(name[0]);
    if (length == 0) {
      result += {'%', kDigits[code >> 4U], kDigits[code & 0xfU]};
    } else if (code == '&') {
      result += "&amp;";
    } else {
      if (code == '"' || code == '\\') result += '\\';
      result += name.substr(0, length);
    }
    name.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return result;
}

std::string two_lines(std::string_view first, std::string_view second) {
  return second.empty() ? escaped(first) : text(escaped(first), "\\n", escaped(second));
}

/// A lone number is shown, since tracing makes a weight of each that the code holds.
std::string description_of(const Program::Weight& weight) {
  const ArraySpec spec = weight.array.spec();
  if (!spec.shape.empty() || weight.array.is_traced()) return to_string(spec);
  const NDArray& number = weight.checked();
  if (is_floating(spec.dtype)) {
    std::array<char, 16> digits{};
    char* const end =
        std::to_chars(digits.begin(), digits.end(), number.item<double>(), std::chars_format::general, 6).ptr;
    return text(spec.dtype, " ", std::string_view(digits.data(), end));
  }
  return text(spec.dtype, " ", is_unsigned(spec.dtype) ? text(number.item<uint64_t>()) : text(number.item<int64_t>()));
}

/// Shapes are numbered, so a name from a file is never more than a label.
class Picture {
 public:
  explicit Picture(const Program& program) {
    std::vector<Origin> values;
    values.reserve(program.last_use.size());
    for (const ValueInfo& input : program.inputs) values.push_back({add_port(input, "palegreen")});
    for (const Program::Weight& weight : program.weights) {
      const bool is_drawn = program.uses(static_cast<int>(values.size()));
      values.push_back({is_drawn ? add_shape(two_lines(weight.name, description_of(weight)), "shape=note") : kNone});
    }
    add_nodes(program, values);
    for (std::size_t k = 0; k < program.outputs.size(); ++k) {
      add_edge(origin_of(values, program.output_values[k]), add_port(program.outputs[k], "lightblue"));
    }
  }

  // The edges come last, since one inside a cluster would draw both its ends into it.
  std::string source() const { return text("digraph ndops {\n  node [shape=box];\n", shapes_, edges_, "}\n"); }

 private:
  static constexpr int64_t kNone = -1;

  struct Origin {
    int64_t shape = kNone;
    int64_t output = kNone;  ///< Set if the node has several.
  };

  static Origin origin_of(const std::vector<Origin>& values, int value) {
    return value == Program::kAbsent ? Origin() : values[value];
  }

  int64_t add_shape(const std::string& label, std::string_view style = {}) {
    shapes_ += text("  n", count_, " [label=\"", label, "\"", style.empty() ? "" : ", ", style, "];\n");
    return count_++;
  }

  int64_t add_port(const ValueInfo& port, std::string_view colour) {
    return add_shape(two_lines(port.name, text(port.dtype, port.shape)),
                     text("shape=ellipse, style=filled, fillcolor=", colour));
  }

  void add_edge(Origin from, int64_t to, std::string_view style = {}) {
    if (from.shape == kNone || to == kNone) return;
    std::string attributes(style);
    if (from.output != kNone) attributes += text(style.empty() ? "" : ", ", "label=", from.output);
    edges_ += text("  n", from.shape, " -> n", to, attributes.empty() ? "" : text(" [", attributes, "]"), ";\n");
  }

  void add_nodes(const Program& program, std::vector<Origin>& values) {
    for (const GraphNode& node : program.nodes) {
      const bool has_one_shape = node.traced.size() == 1 && node.name.empty();
      const std::string detail = has_one_shape ? text(node.traced[0].dtype, node.traced[0].shape) : node.name;
      const int64_t shape = add_shape(two_lines(node.op->getOpName(), detail));
      // An operand of a subgraph leads to where it is used in there.
      std::size_t direct = node.inputs.size();
      for (std::size_t k = 0; k < node.args.size(); ++k) {
        if (node.args[k].kind() != ArgKind::kSubgraph) continue;
        direct = node.inputs.size() - node.args[k].as_subgraph()->inputs.size();
        add_cluster(node, k, shape, values);
      }
      for (std::size_t k = 0; k < direct; ++k) add_edge(origin_of(values, node.inputs[k]), shape);
      for (int k = 0; k < node.output_count; ++k) values.push_back({shape, node.output_count > 1 ? k : kNone});
    }
  }

  void add_cluster(const GraphNode& node, std::size_t argument, int64_t owner, const std::vector<Origin>& outer) {
    const Program& inner = *node.args[argument].as_subgraph();
    const std::string& role = node.op->schema().args[argument].name;
    const std::size_t state_count = node.op == &while_op() ? node.args.back().as_int() : 0;
    shapes_ += text("  subgraph cluster_", count_++, " {\n  label=\"", escaped(role), "\";\n");
    std::vector<Origin> values;
    for (const int operand : std::span(node.inputs).last(inner.inputs.size())) {
      const std::size_t place = values.size();
      values.push_back(origin_of(outer, operand));
      if (place >= state_count) continue;
      const bool is_drawn = role == "body" || inner.uses(static_cast<int>(place));
      const int64_t state = is_drawn ? add_shape(text("state ", place), "shape=ellipse") : kNone;
      add_edge(std::exchange(values.back(), {state}), state);
    }
    add_nodes(inner, values);
    shapes_ += "  }\n";
    for (std::size_t k = 0; k < inner.output_values.size(); ++k) {
      const Origin result = origin_of(values, inner.output_values[k]);
      add_edge(result, owner, "style=dashed");
      if (role == "body" && k < state_count) add_edge(result, values[k].shape, "style=dotted, constraint=false");
    }
  }

  std::string shapes_;
  std::string edges_;
  int64_t count_ = 0;
};

}  // namespace

std::string Graph::to_dot() const { return Picture(state_->program).source(); }

}  // namespace ndops
