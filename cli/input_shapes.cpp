#include <algorithm>
#include <charconv>
#include <set>

#include "model.h"

namespace ndops::cli {
namespace {

std::string_view trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(' '), text.size()));
  return text.substr(0, text.find_last_not_of(' ') + 1);
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (std::size_t start = 0; start <= text.size();) {
    const std::size_t end = std::min(text.find(separator, start), text.size());
    parts.push_back(trimmed(text.substr(start, end - start)));
    start = end + 1;
  }
  return parts;
}

std::optional<int64_t> extent_in(std::string_view text) {
  int64_t extent = 0;
  const char* const end = std::to_address(text.end());
  const auto [stop, failure] = std::from_chars(std::to_address(text.begin()), end, extent);
  return failure == std::errc() && stop == end && extent >= 0 ? std::optional(extent) : std::nullopt;
}

Dims shape_in(const std::string& extents, const std::string& argument) {
  Dims shape;
  if (extents.empty()) return shape;
  for (const std::string_view part : split(extents, ',')) {
    const std::optional<int64_t> extent = extent_in(part);
    require(extent.has_value(), "--shape takes extents of 0 or more, as in NAME=2,3, not '", argument, "'");
    shape.push_back(*extent);
  }
  return shape;
}

/// The extents of the inputs' named axes, as far as the user has settled them.
class NamedAxes {
 public:
  explicit NamedAxes(const Graph& graph) {
    for (const ValueInfo& input : graph.inputs()) names_.insert(input.axis_names.begin(), input.axis_names.end());
    names_.erase("");
  }

  void set(const std::string& argument) {
    const std::size_t equals = argument.rfind('=');
    const auto extent = equals == std::string::npos ? std::nullopt : extent_in(trimmed(argument.substr(equals + 1)));
    require(extent.has_value(), "--dim takes an axis's name and extent, as in batch=8, not '", argument, "'");
    const std::string name = argument.substr(0, equals);
    if (!names_.contains(name)) {
      std::string known;
      for (const std::string& other : std::set(names_.begin(), names_.end()))
        known += text(known.empty() ? "'" : ", '", other, "'");
      fail("no input has an axis named '", name, "'; ", known.empty() ? "use --shape" : "there are " + known);
    }
    require(extents_.emplace(name, *extent).second, "the axis '", name, "' is given twice");
  }

  /// What is already settled stays.
  void learn(const ValueInfo& input, IntSpan shape) {
    if (input.axis_names.size() != shape.size()) return;
    for (std::size_t k = 0; k < shape.size(); ++k) {
      if (!input.axis_names[k].empty()) extents_.emplace(input.axis_names[k], shape[k]);
    }
  }

  Dims shape_of(const ValueInfo& input) const {
    Dims shape;
    for (const Extent& allowed : input.shape.extents()) {
      const std::string name = shape.size() < input.axis_names.size() ? input.axis_names[shape.size()] : "";
      const auto settled = extents_.find(name);
      shape.push_back(settled != extents_.end() ? settled->second
                                                : std::clamp(sum_in(name), allowed.least(), allowed.most()));
    }
    return shape;
  }

  /// Whether nothing but a guess gives that axis its extent.
  bool is_free(const ValueInfo& input, std::size_t axis) const {
    const std::string name = axis < input.axis_names.size() ? input.axis_names[axis] : "";
    return name.empty() || (!extents_.contains(name) && names_.count(name) == 1 && name.find('+') == std::string::npos);
  }

 private:
  /// Exporters name an axis "past + sequence" where it must be that long. Any other name gives 1.
  int64_t sum_in(const std::string& name) const {
    int64_t sum = 0;
    const std::vector<std::string_view> terms = split(name, '+');
    if (terms.size() == 1) return 1;
    for (const std::string_view term : terms) {
      std::optional<int64_t> extent = extent_in(term);
      if (names_.contains(term)) extent = extents_.contains(term) ? extents_.find(term)->second : 1;
      if (!extent || __builtin_add_overflow(sum, *extent, &sum)) return 1;
    }
    return sum;
  }

  std::multiset<std::string, std::less<>> names_;
  std::map<std::string, int64_t, std::less<>> extents_;
};

using NamedSpecs = std::vector<std::pair<std::string, ArraySpec>>;

/// The length of a decoder's cache and tokens together, if it has such inputs.
std::optional<int64_t> attended_length(NamedSpecs inputs, const NamedArrays& given) {
  for (const auto& [name, array] : given) inputs.emplace_back(name, array.spec());
  const auto cache = std::ranges::find_if(
      inputs, [](const auto& input) { return input.first.starts_with("past") && input.second.shape.size() >= 3; });
  const auto tokens = std::ranges::find(inputs, "input_ids", &NamedSpecs::value_type::first);
  if (cache == inputs.end() || tokens == inputs.end() || tokens->second.shape.size() != 2) return std::nullopt;
  const Dims& cached = cache->second.shape;
  int64_t sum = 0;
  return __builtin_add_overflow(cached[cached.size() - 2], tokens->second.shape[1], &sum) ? std::nullopt
                                                                                          : std::optional(sum);
}

}  // namespace

std::vector<std::pair<std::string, ArraySpec>> choose_shapes(const Graph& graph, const ModelOptions& options,
                                                             const NamedArrays& given) {
  NamedAxes axes(graph);
  for (const std::string& argument : options.dims) axes.set(argument);
  std::map<std::string, Dims> typed;
  for (const std::string& argument : options.shapes) {
    const auto [input, extents] = input_and_value(graph, options, argument, "--shape takes NAME=2,3");
    const Dims shape = shape_in(extents, argument);
    require(!given.contains(input.name), "input '", input.name, "' has both a file and a --shape");
    require(typed.emplace(input.name, shape).second, "the shape of '", input.name, "' is given twice");
    axes.learn(input, shape);
  }
  for (const ValueInfo& input : graph.inputs()) {
    if (const auto array = given.find(input.name); array != given.end()) axes.learn(input, array->second.shape());
  }

  const Graph::Names names = graph.required_inputs(options.outputs);
  const std::set<std::string_view> required(names.begin(), names.end());
  NamedSpecs specs;
  for (const ValueInfo& input : graph.inputs()) {
    if (const auto shape = typed.find(input.name); shape != typed.end()) {
      specs.emplace_back(input.name, ArraySpec{input.dtype, shape->second});
    } else if (required.contains(input.name) && !given.contains(input.name)) {
      require(input.shape.has_rank(), "the model doesn't say how many axes input '", input.name,
              "' has; give its shape, as in --shape ", input.name, "=2,3");
      specs.emplace_back(input.name, ArraySpec{input.dtype, axes.shape_of(input)});
    }
  }

  // Exporters seldom say that a mask is tied to the other inputs, and they give its axis a name such as "s53".
  const auto mask = std::ranges::find(specs, "attention_mask", &NamedSpecs::value_type::first);
  if (mask == specs.end() || typed.contains(mask->first) || mask->second.shape.size() != 2) return specs;
  const ValueInfo& input = input_named(graph, mask->first);
  if (const std::optional<int64_t> length = attended_length(specs, given); length && axes.is_free(input, 1)) {
    const Extent& allowed = input.shape.extents()[1];
    mask->second.shape[1] = std::clamp(*length, allowed.least(), allowed.most());
  }
  return specs;
}

}  // namespace ndops::cli
