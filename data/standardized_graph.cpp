#include <cmath>

#include "data/checked_standardization.h"
#include "data/convert.h"
#include "graph/program.h"
#include "ndops/ops/registry.h"
#include "ops/binding.h"
#include "ops/extents.h"

namespace ndops {
namespace {

/// The numbers' shape as the input needs it. A model may take samples flattened, or with more axes of one element.
Dims shape_for(const ValueInfo& input, const Dims& own) {
  if (without_unit_axes(own).empty()) return {};
  if (!input.shape.has_rank()) return own;
  Dims row;
  for (int axis = 1; axis < input.shape.rank(); ++axis) {
    const Extent& extent = input.shape.extents()[axis];
    row.push_back(extent.is_known() ? extent.least() : -1);
  }
  const bool is_as_long = std::ranges::count(row, -1) == 0 && element_count(row) == element_count(own);
  if (is_as_long &&
      (own.size() == 1 || without_unit_axes(row).size() == 1 || without_unit_axes(row) == without_unit_axes(own)))
    return row;
  require(broadcasts_to(own, row), "a standardisation of shape ", IntSpan(own), " doesn't fit the rows of input '",
          input.name, "', whose shape is ", input.shape);
  return own;
}

/// Puts calls between an input and all that uses it. Its values have numbers after the program's own until `finish`.
class Preface {
 public:
  Preface(Program program, int input)
      : program_(std::move(program)),
        input_(input),
        value_(input),
        next_value_(static_cast<int>(program_.last_use.size())) {
    for (int source = 0; source < program_.source_count(); ++source) sources_.push_back(source);
  }

  void cast(DataType dtype) { call("cast", {value_}, {dtype}); }

  void combine(std::string_view op, std::string_view suffix, const NDArray& constant) {
    std::string name = text(program_.inputs[input_].name, ".", suffix);
    while (is_taken(name)) name += '_';
    program_.weights.push_back({name, as_constant(constant), WeightRole::kConstant});
    sources_.push_back(next_value_++);
    call(op, {value_, sources_.back()}, {});
  }

  Program finish() {
    for (GraphNode& node : program_.nodes) std::ranges::replace(node.inputs, input_, value_);
    std::ranges::replace(program_.output_values, input_, value_);
    for (auto& [name, value] : program_.named_values) {
      if (value == input_ && name != program_.inputs[input_].name) value = value_;
    }
    program_.nodes.insert(program_.nodes.begin(), nodes_.begin(), nodes_.end());
    program_.defaults.erase(input_);  // it isn't in the units of raw data
    renumber(program_, sources_);
    return std::move(program_);
  }

 private:
  bool is_taken(const std::string& name) const {
    return program_.named_values.contains(name) || std::ranges::count(program_.inputs, name, &ValueInfo::name) > 0 ||
           std::ranges::count(program_.weights, name, &Program::Weight::name) > 0;
  }

  void call(std::string_view op, std::vector<int> inputs, Args args) {
    complete_args(find_op(op).schema(), args);
    value_ = next_value_++;
    nodes_.push_back({&find_op(op), std::move(inputs), std::move(args), value_});
  }

  Program program_;
  int input_;
  int value_;
  int next_value_;
  std::vector<int> sources_;
  std::vector<GraphNode> nodes_;
};

}  // namespace

Graph with_standardization(const Graph& model, const Standardization& standardization, const std::string& input) {
  const CheckedStandardization numbers(standardization);
  const std::span<const ValueInfo> inputs = model.inputs();
  const auto found = input.empty() ? inputs.begin() : std::ranges::find(inputs, input, &ValueInfo::name);
  if (found == inputs.end()) fail_with(ErrorCode::kNotFound, "the model has no input '", input, "' to standardise");
  require(is_floating(found->dtype), "input '", found->name, "' is of type ", found->dtype,
          ", which can't hold standardised data");
  const Dims shape = shape_for(*found, numbers.shape);
  const DataType dtype = computed_type(found->dtype);
  const auto constant = [&](const std::vector<double>& values) {
    return dtype == kFloat64 ? NDArray::of<double>(shape, values)
                             : NDArray::of<float>(shape, NDArray::vector(values).to_vector<float>());
  };

  // Where the mean dwarfs the deviation, what rounding it loses is taken off in a second step.
  constexpr double kNegligible = 1e-6;
  const NDArray mean = constant(numbers.mean);
  const NDArray deviation = constant(numbers.deviation);
  const std::vector<double> rounded_deviation = deviation.to_vector<double>();
  std::vector<double> rest = mean.to_vector<double>();
  bool rest_matters = false;
  for (std::size_t k = 0; k < rest.size(); ++k) {
    require(std::isfinite(rest[k]) && std::isfinite(rounded_deviation[k]) && rounded_deviation[k] > 0, "column ", k,
            " has the mean ", numbers.mean[k], " and the deviation ", numbers.deviation[k], ", which ", dtype,
            " can't hold");
    rest[k] = numbers.mean[k] - rest[k];
    rest_matters = rest_matters || std::abs(rest[k]) > kNegligible * numbers.deviation[k];
  }

  Preface preface(detail::GraphAccess::program(model), static_cast<int>(found - inputs.begin()));
  if (dtype != found->dtype) preface.cast(dtype);
  preface.combine("subtract", "mean", mean);
  if (rest_matters) preface.combine("subtract", "mean_rest", constant(rest));
  preface.combine("divide", "deviation", deviation);
  if (dtype != found->dtype) preface.cast(found->dtype);
  return detail::GraphAccess::graph(preface.finish(), model.options());
}

}  // namespace ndops
