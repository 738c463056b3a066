// What a Trainer does only with other processes.

#include <numeric>

#include "ndops/ops/elementwise.h"
#include "ndops/ops/shapes.h"
#include "train/trainer_state.h"

namespace ndops {
namespace {

/// All that would make the processes' weights drift apart, or their calls differ. The seed and the learning rate are
/// the first one's.
std::string lines_for(const TrainOptions& options) {
  std::string lines;
  const auto add = [&](std::string_view name, const auto& value) { lines += text(name, " '", value, "'\n"); };
  add("loss", options.loss);
  add("output", options.output);
  add("maximize", options.maximize);
  add("updater", options.updater);
  for (const auto& [name, value] : options.updater_numbers) add(name, value);
  add("weight_decay", options.weight_decay);
  add("l1", options.l1);
  add("l2", options.l2);
  add("clip_value", options.clip_value);
  add("clip_norm", options.clip_norm);
  add("epochs", options.epochs);
  add("batch_size", options.batch_size);
  add("shuffle", options.shuffle);
  add("last_batch", static_cast<int>(options.last_batch));
  add("patience", options.patience);
  add("min_improvement", options.min_improvement);
  add("bucket_bytes", options.bucket_bytes);
  return lines;
}

/// For each weight, the first node that uses it. Going backwards, its gradient is complete after that node.
std::vector<std::size_t> first_uses(const Program& program) {
  std::vector<std::size_t> uses(program.weights.size(), program.nodes.size());
  for (std::size_t node = program.nodes.size(); node-- > 0;) {
    for (const int value : program.nodes[node].inputs) {
      if (value >= std::ssize(program.inputs) && value < program.source_count())
        uses[value - program.inputs.size()] = node;
    }
  }
  return uses;
}

}  // namespace

void Trainer::State::join_team() {
  const std::vector<std::size_t> uses = first_uses(objective.program());
  std::string lines = lines_for(options) + text("a device like ", Device{device.kind, 0}, "\n");
  std::vector<bool> is_trained(model.weights.size());
  for (const std::size_t place : trained) is_trained[place] = true;
  for (std::size_t k = 0; k < model.weights.size(); ++k) {
    const Program::Weight& weight = model.weights[k];
    lines +=
        text(is_trained[k] ? "the trained" : "the fixed", " weight '", weight.name, "' of ", weight.array.spec(), "\n");
  }
  lines += "no further weight\n";
  for (const GraphNode& node : objective.program().nodes) {
    lines += text("a call of ", node.op->getOpName(), " on the values");
    for (const int value : node.inputs) lines += text(" ", value);
    lines += "\n";
  }
  team.require_same("makes a Trainer", lines + "no further call");

  for (std::size_t k = 0; k < model.weights.size(); ++k) {
    NDArray& array = model.weights[k].array;
    if (!is_trained[k]) array = as_constant(team.of_first(array, Device{}));
  }
  take_state_of_first();

  // A process without rows runs no backward pass, so the order can't come from one.
  std::vector<ArraySpec> specs;
  for (const NDArray& weight : now.weights) specs.push_back(weight.spec());
  specs.push_back({kFloat64, {3}});
  std::vector<std::size_t> order(specs.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.begin() + static_cast<std::ptrdiff_t>(parameter_count()),
                   [&](std::size_t a, std::size_t b) { return uses[trained[a]] > uses[trained[b]]; });
  sums_.emplace(team.job(), device, std::move(specs), order, options.bucket_bytes);
}

Trainer::State::Findings Trainer::State::summed_over_team(const Findings& own, ArraySpan weights,
                                                          const NDArray& share) const {
  Arrays terms;
  if (own.metrics.defined()) {
    terms = own.gradients;
    for (const NDArray& statistic : own.statistics) terms.push_back(statistic * share.as_type(statistic.dtype()));
    const NDArray rest = own.metrics.size() > 1 ? NDArray::vector<double>({1}) : NDArray::vector<double>({0, 0});
    terms.push_back(concat({own.metrics, rest}) * share);
  } else {
    for (const NDArray& weight : weights) terms.push_back(zeros_as(weight));
    terms.push_back(NDArray::zeros({3}, kFloat64));
  }
  const Arrays sums = sums_->of(terms);
  const ArraySpan all(sums);
  return {Arrays(all.first(parameter_count())), Arrays(all.subspan(parameter_count(), statistic_count)), sums.back()};
}

Metrics Trainer::State::mean_over_team(const Metrics& own, int64_t own_rows) const {
  const auto weight = static_cast<double>(own_rows);
  const auto [loss, accuracy, rows_with_accuracy, rows] =
      team.meet("evaluates", {own.loss * weight, own.accuracy.value_or(0) * weight, own.accuracy ? weight : 0, weight});
  require(rows > 0, "the batch has no rows");
  if (team.is_alone()) return own;
  return {loss / rows, rows_with_accuracy > 0 ? std::optional(accuracy / rows) : std::nullopt};
}

}  // namespace ndops
