#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <set>

#include "model.h"
#include "wording.h"

namespace ndops::cli {
namespace {

void print_row(std::string_view name, std::string_view rest) { fmt::print("  {:<24} {}\n", printable(name), rest); }

/// "float32[batch,?,3]".
std::string type_text(const ValueInfo& value) {
  if (!value.shape.has_rank() || std::ssize(value.axis_names) != value.shape.rank()) {
    return text(value.dtype, value.shape);
  }
  std::string axes;
  for (std::size_t k = 0; k < value.axis_names.size(); ++k) {
    const std::string& name = value.axis_names[k];
    const Extent& extent = value.shape.extents()[k];
    axes += k == 0 ? "" : ",";
    axes += name.empty() ? to_string(extent) : extent == Extent() ? name : text(name, "=", extent);
  }
  return printable(text(value.dtype, "[", axes, "]"));
}

void print_inputs(const Graph& graph) {
  const Graph::Names names = graph.required_inputs();
  const std::set<std::string_view> required(names.begin(), names.end());
  fmt::print("Inputs:\n");
  for (const ValueInfo& input : graph.inputs()) {
    const char* const need = required.contains(input.name) ? "required" : "optional";
    print_row(input.name, fmt::format("{:<24} {}", type_text(input), need));
  }
}

void print_names(std::string_view title, const Graph::Names& names) {
  if (names.empty()) return;
  fmt::print("{}:\n", title);
  for (const std::string& name : names) fmt::print("  {}\n", printable(name));
}

/// The start of a text, on one line.
std::string excerpt_of(const std::string& value) {
  constexpr std::size_t kLongest = 200;
  std::string line;
  for (const char letter : value) {
    const bool continues_a_character = (letter & 0xC0) == 0x80;
    if (line.size() >= kLongest && !continues_a_character) return text(line, "... (", value.size(), " bytes)");
    const bool is_space = letter == ' ' || letter == '\n' || letter == '\r' || letter == '\t';
    if (!is_space || !line.ends_with(' ')) line += is_space ? ' ' : letter;
  }
  return line;
}

void print_metadata(const Graph& graph) {
  if (graph.metadata().empty()) return;
  fmt::print("Metadata:\n");
  for (const auto& [key, value] : graph.metadata()) print_row(key, printable(excerpt_of(value)));
}

void print_ops(const Graph& graph) {
  const std::map<std::string, int> by_name = graph.op_counts();
  std::vector<std::pair<std::string, int>> counts(by_name.begin(), by_name.end());
  std::ranges::stable_sort(counts, std::greater(), &std::pair<std::string, int>::second);
  int64_t calls = 0;
  for (const auto& entry : counts) calls += entry.second;
  fmt::print("Ops ({}):\n", counted(calls, "call"));
  for (const auto& [op, count] : counts) print_row(op, text(count));
}

void print_weights(const Graph& graph, bool lists_each) {
  constexpr std::array kRoles = {
      std::pair(WeightRole::kParameter, "Parameters"), std::pair(WeightRole::kConstant, "Constants"),
      std::pair(WeightRole::kStatistic, "Running statistics"), std::pair(WeightRole::kState, "Updater state")};
  const std::vector<WeightInfo> weights = graph.weight_infos();
  for (const auto& [role, title] : kRoles) {
    int64_t arrays = 0;
    int64_t elements = 0;
    int64_t bytes = 0;
    for (const WeightInfo& weight : weights) {
      if (weight.role != role) continue;
      const NDArray empty = placeholder(weight.spec.dtype, weight.spec.shape);
      ++arrays;
      elements += empty.size();
      bytes += empty.byte_size();
    }
    if (arrays == 0 && (role == WeightRole::kState || role == WeightRole::kStatistic)) continue;
    fmt::print("{}: {}, {}, {}\n", title, counted(arrays, "array"), counted(elements, "value"), bytes_text(bytes));
    for (const WeightInfo& weight : weights) {
      if (lists_each && weight.role == role) print_row(weight.name, to_string(weight.spec));
    }
  }
}

void print_plan(const Graph& graph, const ModelOptions& model) {
  fmt::print("Plan:\n");
  NamedArrays inputs;
  for (const auto& [name, spec] : choose_shapes(graph, model)) {
    fmt::print("  for {:<20} {}\n", printable(name), to_string(spec));
    inputs.emplace(name, placeholder(spec.dtype, spec.shape));
  }
  const PlanSummary plan = graph.plan(in_order(graph, inputs));
  print_row("memory", bytes_text(plan.arena_bytes) + " for intermediate results");
  print_row("kernel calls", text(plan.kernel_calls, " in each run, and ", plan.weight_calls, " on weights alone"));
  print_row("complete", plan.is_complete ? "yes" : "no: it ends where shapes or branches depend on the data");
}

}  // namespace

void inspect_model(const ModelOptions& model, const InspectOptions& options) {
  const Graph graph = open_model(model);
  if (options.prints_dot) {
    fmt::print("{}", graph.to_dot());
    return;
  }
  print_inputs(graph);
  fmt::print("Outputs:\n");
  for (const ValueInfo& output : graph.outputs()) print_row(output.name, type_text(output));
  print_names("Losses", graph.loss_names());
  print_metadata(graph);
  print_ops(graph);
  print_weights(graph, options.lists_weights);
  if (options.lists_values) print_names("Values", graph.value_names());
  try {
    print_plan(graph, model);
  } catch (const Error& error) {
    // Shapes that the user chose are to blame, but extents of 1 were only a guess.
    if (!model.shapes.empty() || !model.dims.empty()) throw;
    fmt::print("  none: {}\n  Other shapes can be given with --shape and --dim.\n", printable(error.what()));
  }
}

}  // namespace ndops::cli
