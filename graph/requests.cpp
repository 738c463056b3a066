#include "graph/requests.h"

#include "graph/interpreter.h"

namespace ndops {
namespace {

std::string names_of(std::span<const ValueInfo> ports) {
  constexpr std::size_t kMostNamed = 32;
  std::string names;
  for (const ValueInfo& port : ports.first(std::min(ports.size(), kMostNamed))) {
    names += text(names.empty() ? "'" : ", '", port.name, "'");
  }
  if (ports.size() > kMostNamed) names += text(" and ", ports.size() - kMostNamed, " more");
  return names.empty() ? "none" : names;
}

template <class Items>
std::optional<int> position_of(const Items& items, const std::string& name) {
  const auto found = std::ranges::find_if(items, [&](const auto& item) { return item.name == name; });
  return found != items.end() ? std::optional(static_cast<int>(found - items.begin())) : std::nullopt;
}

bool differs_only_in_first_extent(const NDArray& array, const ValueInfo& input) {
  if (!input.shape.has_rank() || input.shape.rank() == 0 || !input.shape.extents()[0].is_known()) return false;
  std::vector<Extent> extents = input.shape.extents();
  extents[0] = Extent();
  return fits(array, {"", input.dtype, PartialShape(std::move(extents))});
}

void check_input(const NDArray& array, const ValueInfo& input, Program::Shapes shapes) {
  if (shapes == Program::Shapes::kHints ? array.dtype() == input.dtype : fits(array, input)) return;
  const bool is_batch = shapes == Program::Shapes::kExported && differs_only_in_first_extent(array, input);
  fail("input '", input.name, "' must be ", input.dtype, input.shape, ", not ", array.dtype(), array.partial_shape(),
       is_batch ? text(": the batch size was fixed at ", input.shape.extents()[0], " when the model was exported; ",
                       "run that many at a time, or export it again with a dynamic batch axis")
                : "");
}

}  // namespace

int value_named(const Program& program, const std::string& name) {
  if (const auto found = program.named_values.find(name); found != program.named_values.end()) return found->second;
  if (const std::optional<int> input = position_of(program.inputs, name)) return *input;
  if (const std::optional<int> weight = position_of(program.weights, name))
    return static_cast<int>(program.inputs.size()) + *weight;
  fail_with(ErrorCode::kNotFound, "the graph has no output or other value '", name, "'; it gives ",
            names_of(program.outputs));
}

Arrays inputs_in_order(const Program& program, const NamedArrays& named) {
  Arrays ordered;
  std::size_t found_count = 0;
  for (const ValueInfo& input : program.inputs) {
    const auto found = named.find(input.name);
    ordered.push_back(found != named.end() ? found->second : NDArray());
    found_count += found != named.end() ? 1 : 0;
  }
  if (found_count == named.size()) return ordered;
  const auto unknown =
      std::ranges::find_if(named, [&](const auto& given) { return !position_of(program.inputs, given.first); });
  fail_with(ErrorCode::kNotFound, "the graph has no input '", unknown->first, "'; it takes ", names_of(program.inputs));
}

std::optional<Arrays> checked_inputs(const Program& program, ArraySpan inputs) {
  require(inputs.size() == program.inputs.size(), "the graph takes ", program.inputs.size(), " input(s), not ",
          inputs.size());
  std::optional<Arrays> completed;
  for (int k = 0; k < std::ssize(inputs); ++k) {
    if (inputs[k].defined()) {
      check_input(inputs[k], program.inputs[k], program.input_shapes);
    } else if (program.uses(k)) {
      const auto fallback = program.defaults.find(k);
      require(fallback != program.defaults.end(), "input '", program.inputs[k].name, "' is missing");
      if (!completed) completed.emplace(inputs);
      (*completed)[k] = program.weights[fallback->second].checked();
    }
  }
  return completed;
}

void note_unusual_shapes(const Program& program, ArraySpan inputs, Error& error) {
  if (error.code() != ErrorCode::kInvalidArgument) return;
  for (std::size_t k = 0; k < inputs.size(); ++k) {
    if (const ValueInfo& input = program.inputs[k]; inputs[k].defined() && !fits(inputs[k], input)) {
      error.add_note(text("; input '", input.name, "' has shape ", inputs[k].partial_shape(), " but was declared as ",
                          input.shape));
    }
  }
}

}  // namespace ndops
