// ONNX doesn't say which initializers are trained, so their roles follow from how the nodes use them.

#include <numeric>
#include <set>

#include "graph/onnx/importer.h"

namespace ndops::onnx {
namespace {

/// The inputs that hold statistics, scales, bounds or tables, and that training therefore leaves alone.
std::span<const int> fixed_inputs(std::string_view type) {
  static const auto& table = *new std::map<std::string_view, std::vector<int>>{{"Attention", {3}},
                                                                               {"BatchNormalization", {3, 4}},
                                                                               {"Clip", {1, 2}},
                                                                               {"DequantizeLinear", {1, 2}},
                                                                               {"Dropout", {1}},
                                                                               {"MaxRoiPool", {1}},
                                                                               {"MelWeightMatrix", {3, 4}},
                                                                               {"NegativeLogLikelihoodLoss", {2}},
                                                                               {"NonMaxSuppression", {3, 4}},
                                                                               {"OneHot", {0, 1, 2}},
                                                                               {"Pad", {2}},
                                                                               {"Pow", {1}},
                                                                               {"QLinearConv", {1, 4, 6}},
                                                                               {"QLinearMatMul", {1, 4, 6}},
                                                                               {"QuantizeLinear", {1, 2}},
                                                                               {"Range", {0, 1, 2}},
                                                                               {"Resize", {1, 2}},
                                                                               {"RoiAlign", {1}},
                                                                               {"RotaryEmbedding", {1, 2}},
                                                                               {"STFT", {2}},
                                                                               {"SoftmaxCrossEntropyLoss", {2}},
                                                                               {"Upsample", {1}}};
  const auto found = table.find(type);
  return found != table.end() ? std::span(found->second) : std::span<const int>();
}

bool keeps_elements(std::string_view type) {
  return type == "Cast" || type == "CastLike" || type == "Expand" || type == "Reshape" || type == "Squeeze" ||
         type == "Unsqueeze";
}

}  // namespace

void Importer::assign_roles(const Site& site, const Values& results) {
  const auto origin_of = [&](Value value) {
    const auto found = origins_.find(value);
    return found != origins_.end() ? found->second : value;
  };
  if (keeps_elements(site.node.op_type()) && !site.inputs.empty())
    origins_.emplace(results[0], origin_of(site.inputs[0]));
  for (const int position : fixed_inputs(site.node.op_type())) {
    if (position >= std::ssize(site.inputs)) continue;
    const Value input = site.inputs[position];
    const bool is_running = site.node.op_type() == "BatchNormalization" && !builder_.is_nested();
    // Those that are given as they are wait for assign_statistics.
    if (!is_running || origin_of(input) != input) builder_.set_role(origin_of(input), WeightRole::kConstant);
  }
}

/// Exporters store equal initializers once, so a new model's variances may all be one array, which is a scale too. Each
/// node needs statistics of its own to update, and the first one keeps the name.
void Importer::assign_statistics(Program& program) {
  const DeclarableOp* const batch_norm = operators().at("BatchNormalization").op;
  std::vector<int> sources(program.source_count());
  std::iota(sources.begin(), sources.end(), 0);
  std::vector<int> uses(sources.size());
  for (const GraphNode& node : program.nodes) {
    for (const int input : node.inputs) {
      if (input != Program::kAbsent && input < std::ssize(uses)) ++uses[input];
    }
  }
  std::set<std::string> names;
  for (const Program::Weight& weight : program.weights) names.insert(weight.name);

  for (auto node = program.nodes.rbegin(); node != program.nodes.rend(); ++node) {
    if (node->op != batch_norm) continue;
    for (std::size_t position = 3; position < std::min<std::size_t>(node->inputs.size(), 5); ++position) {
      int& input = node->inputs[position];
      if (input < std::ssize(program.inputs) || input >= std::ssize(uses)) continue;
      Program::Weight& weight = program.weights[input - program.inputs.size()];
      if (weight.role != WeightRole::kParameter) continue;
      if (--uses[input] == 0) {
        weight.role = WeightRole::kStatistic;
        continue;
      }
      spend(weight.array.byte_size());
      Program::Weight own = {node->name + (position == 3 ? ".running_mean" : ".running_var"), weight.array,
                             WeightRole::kStatistic};
      while (!names.insert(own.name).second) own.name += text("_", sources.size());
      program.weights.push_back(std::move(own));
      input = sources.emplace_back(program.last_use.size() + sources.size());
    }
  }
  if (sources.size() > uses.size()) renumber(program, sources);
}

}  // namespace ndops::onnx
