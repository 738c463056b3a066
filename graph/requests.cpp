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

std::vector<int> values_named(const Program& program, std::span<const std::string> names) {
  std::map<std::string_view, int> sources;
  for (const std::string& name : names) {
    if (!program.named_values.contains(name)) sources.emplace(name, Program::kAbsent);
  }
  // Backwards, since an input hides a weight of its name.
  for (int value = sources.empty() ? 0 : program.source_count(); value-- > 0;) {
    const Program::Weight* const weight = program.weight_at(value);
    const auto wanted = sources.find(weight != nullptr ? weight->name : program.inputs[value].name);
    if (wanted != sources.end()) wanted->second = value;
  }
  std::vector<int> values;
  values.reserve(names.size());
  for (const std::string& name : names) {
    const auto source = sources.find(name);
    if (values.emplace_back(source != sources.end() ? source->second : program.named_values.at(name)) ==
        Program::kAbsent) {
      fail_with(ErrorCode::kNotFound, "the graph has no output or other value '", name, "'; it gives ",
                names_of(program.outputs));
    }
  }
  return values;
}

int value_named(const Program& program, const std::string& name) { return values_named(program, {&name, 1})[0]; }

Arrays inputs_in_order(const Program& program, const NamedArrays& named) {
  Arrays ordered;
  std::size_t found_count = 0;
  for (const ValueInfo& input : program.inputs) {
    const auto found = named.find(input.name);
    ordered.push_back(found != named.end() ? found->second : NDArray());
    found_count += found != named.end() ? 1 : 0;
  }
  if (found_count == named.size()) return ordered;
  NamedArrays unknown = named;
  for (const ValueInfo& input : program.inputs) unknown.erase(input.name);
  fail_with(ErrorCode::kNotFound, "the graph has no input '", unknown.begin()->first, "'; it takes ",
            names_of(program.inputs));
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
