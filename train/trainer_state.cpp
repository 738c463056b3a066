#include "train/trainer_state.h"

#include "graph/training_mode.h"
#include "ndops/ops/autodiff.h"
#include "ndops/ops/elementwise.h"
#include "ndops/ops/shapes.h"
#include "ops/own_random_stream.h"
#include "train/option_checks.h"
#include "train/stored_training.h"

namespace ndops {
namespace {

/// Each step has its own run of keys, far from those that the process's stream gives under the same seed.
int64_t first_key_of(int64_t step) { return (int64_t{1} << 62U) + (step << 20U); }

/// The processes' rows mustn't all get the same dropout masks.
int64_t seed_of(std::uint64_t seed, int rank) {
  return static_cast<int64_t>(seed + (static_cast<std::uint64_t>(rank) * 0x9e3779b97f4a7c15U));
}

Program own_copy_of(const Graph& graph) {
  Program program = detail::GraphAccess::program(graph);
  program.metadata.erase(kCheckpointKey);
  std::vector<int> sources;
  std::vector<Program::Weight> kept;
  std::vector<int> places(program.weights.size());
  for (int value = 0; value < program.source_count(); ++value) {
    const auto place = static_cast<std::size_t>(value) - program.inputs.size();
    if (value >= std::ssize(program.inputs)) {
      const Program::Weight& weight = program.weights[place];
      if (weight.role == WeightRole::kState && !program.uses(value)) continue;
      const NDArray& array = weight.checked();
      places[place] = static_cast<int>(kept.size());
      kept.push_back({weight.name, array.is_read_only() && !array.is_volatile() ? array : array.dup(), weight.role});
    }
    sources.push_back(value);
  }
  for (auto& entry : program.defaults) entry.second = places[entry.second];
  program.weights = std::move(kept);
  renumber(program, sources);
  return program;
}

Device device_for(const Program& model, const TrainOptions& options) {
  if (options.device) return *options.device;
  Device device;
  for (const Program::Weight& weight : model.weights) device = device_of({&weight.array, 1}, device);
  return where_to_run(device);
}

bool matches(std::string_view pattern, std::string_view name) {
  return pattern.ends_with('*') ? name.starts_with(pattern.substr(0, pattern.size() - 1)) : name == pattern;
}

NDArray vector_of(const Objective::Measures& measures) {
  const NDArray loss = measures.loss.as_type(kFloat64);
  return measures.accuracy.defined() ? stack({loss, measures.accuracy.as_type(kFloat64)}) : loss.reshape({1});
}

}  // namespace

Trainer::State::State(const Graph& source, TrainOptions how)
    : options(checked_options(std::move(how))),
      team(options.data_parallel),
      graph_options(source.options()),
      model(own_copy_of(source)),
      device(team.device_for(device_for(model, options))),
      objective(model, options),
      updater(options, model),
      steps_(graph_options, options.bfloat16),
      measures_(graph_options, options.bfloat16) {
  choose_trained_weights();
  for (const std::size_t place : trained) {
    const NDArray& array = model.weights[place].array;
    now.weights.push_back((is_half(array.dtype()) ? array.as_type(kFloat32) : array).contiguous().to(device));
  }
  now.seed = options.seed;
  start_updater(source);
  if (!team.is_alone()) team.together([&] { join_team(); });
}

void Trainer::State::choose_trained_weights() {
  for (const std::string& pattern : options.frozen) {
    if (std::ranges::any_of(model.weights,
                            [&](const Program::Weight& weight) { return matches(pattern, weight.name); }))
      continue;
    fail_with(ErrorCode::kNotFound, "'frozen' has '", pattern, "', which names no weight of the model");
  }
  const auto add_those_of = [&](WeightRole role) {
    for (std::size_t k = 0; k < model.weights.size(); ++k) {
      const Program::Weight& weight = model.weights[k];
      const auto freezes = [&](const std::string& pattern) { return matches(pattern, weight.name); };
      if (weight.role == role && is_floating(weight.array.dtype()) && std::ranges::none_of(options.frozen, freezes) &&
          objective.program().uses(static_cast<int>(model.inputs.size() + k))) {
        trained.push_back(k);
      }
    }
    return trained.size();
  };
  const std::size_t parameters = add_those_of(WeightRole::kParameter);
  require(parameters > 0, "the loss depends on no parameter that isn't frozen; a traced graph's parameters are the ",
          "floating weights that were given names");
  if (!options.frozen_statistics) statistic_count = add_those_of(WeightRole::kStatistic) - parameters;
}

std::string Trainer::State::state_name(std::size_t parameter, std::size_t key) const {
  return text(model.weights[trained[parameter]].name, "/updater/", updater.state_keys()[key]);
}

void Trainer::State::start_updater(const Graph& source) {
  // A checkpoint's state is for load_checkpoint, and `model` has none.
  const bool is_checkpoint = source.metadata().contains(kCheckpointKey);
  const StoredUpdaterState stored(is_checkpoint ? model : detail::GraphAccess::program(source), options);
  now.steps = now.first_step = stored.steps();
  for (std::size_t k = 0; k < parameter_count(); ++k) {
    for (std::size_t key = 0; key < updater.state_keys().size(); ++key)
      now.updater_states.push_back(stored.get(state_name(k, key), now.weights[k]).to(device));
  }
}

Arrays Trainer::State::all_weights(ArraySpan trained_weights) const {
  Arrays weights;
  for (const Program::Weight& weight : model.weights) weights.push_back(weight.array);
  for (std::size_t k = 0; k < trained.size(); ++k)
    weights[trained[k]] = trained_weights[k].as_type(weights[trained[k]].dtype());
  return weights;
}

Program Trainer::State::current_program() const {
  Program program = model;
  const Arrays weights = all_weights(now.weights);
  // The caller may write to what it gets, and a step's plan may have computed with the frozen ones.
  for (std::size_t k = 0; k < weights.size(); ++k) program.weights[k].array = as_constant(weights[k].to(Device{}));
  const StoredCounts earlier = updater.earlier();
  set_stored_counts(program, {earlier.steps + now.steps - now.first_step, earlier.epochs + std::ssize(now.epochs)});
  return program;
}

Trainer::State::Findings Trainer::State::differentiate(ArraySpan batch, bool has_classes, ArraySpan weights,
                                                       const NDArray& share) const {
  const ArraySpan parameters = weights.first(parameter_count());
  Arrays statistics(weights.last(statistic_count));
  Objective::Measures measures;
  const auto loss_of = [&](ArraySpan watched) {
    Arrays current(watched);
    current.append(statistics);
    const Arrays sources = all_weights(current);
    Arrays updated;
    for (std::size_t k = parameters.size(); k < trained.size(); ++k) updated.push_back(sources[trained[k]]);
    TrainingMode mode(std::move(updated), statistics);  // NOLINT(misc-const-correctness): the ops change it
    measures = objective.measure(batch, sources, has_classes);
    statistics = mode.values();
    const NDArray loss = options.maximize ? -measures.loss : measures.loss;
    return share.defined() ? loss.as_type(kFloat64) * share : loss;  // which saves a pass over every gradient
  };
  Arrays gradients = value_and_grad(loss_of, parameters).grads;
  return {std::move(gradients), std::move(statistics), vector_of(measures)};
}

/// Takes the batch, if it has rows, the weights, the updater's states and numbers, the step's number and the share.
Arrays Trainer::State::step_function(ArraySpan inputs, std::size_t batch_count, bool has_classes) const {
  const ArraySpan weights = inputs.subspan(batch_count, trained.size());
  const ArraySpan states = inputs.subspan(batch_count + trained.size(), now.updater_states.size());
  const ArraySpan numbers = inputs.last(3);
  const NDArray& share = numbers[2];
  Findings found;
  if (batch_count > 0) found = differentiate(inputs.first(batch_count), has_classes, weights, share);
  if (sums_) found = summed_over_team(found, weights, share);

  Arrays results =
      updater.apply(weights.first(parameter_count()), std::move(found.gradients), states, numbers[0], numbers[1]);
  results.append(found.statistics);
  results.push_back(found.metrics);
  return results;
}

Trainer::State::Outcome Trainer::State::run_step(const StepBatch& batch, double rate) {
  // A function that gives the rate may go by the clock, so the first process's counts.
  const auto rows = static_cast<double>(batch.rows);
  const Job::Numbers all_have = team.meet("takes a step", {rows, team.rank() == 0 ? rate : 0});
  require(all_have[0] > 0, "the batch has no rows");

  Arrays inputs = batch.rows > 0 ? batch.arrays : Arrays();
  const std::size_t batch_count = inputs.size();
  inputs.append(now.weights);
  inputs.append(now.updater_states);
  inputs.push_back(updater.varying_numbers(all_have[1], now.steps - now.first_step, std::ssize(now.epochs)));
  inputs.push_back(NDArray::scalar(now.steps));
  inputs.push_back(team.is_alone() ? NDArray() : NDArray::scalar(rows / all_have[0]));
  const OwnRandomStream stream(seed_of(now.seed, team.rank()), first_key_of(now.steps));
  const auto function = [&](ArraySpan arrays) { return step_function(arrays, batch_count, batch.has_classes); };
  const Arrays results = steps_.run(function, batch.rows == 0 ? 2 : batch.has_classes ? 1 : 0, inputs, device);

  const ArraySpan all(results);
  Outcome outcome{results.back(), Arrays(all.first(parameter_count())),
                  Arrays(all.subspan(parameter_count(), now.updater_states.size()))};
  outcome.weights.append(all.last(statistic_count + 1).first(statistic_count));
  return outcome;
}

void Trainer::State::commit(Outcome outcome) {
  now.weights = std::move(outcome.weights);
  now.updater_states = std::move(outcome.updater_states);
  ++now.steps;
  is_untouched = false;
}

NDArray Trainer::State::measure(const StepBatch& batch) {
  Arrays inputs = batch.arrays;
  inputs.append(now.weights);
  const OwnRandomStream stream(seed_of(now.seed, team.rank()), first_key_of(now.steps));
  const auto function = [this, &batch](ArraySpan arrays) {
    const std::size_t count = batch.arrays.size();
    const TrainingMode inference;
    return Arrays{
        vector_of(objective.measure(arrays.first(count), all_weights(arrays.subspan(count)), batch.has_classes))};
  };
  return measures_.run(function, batch.has_classes ? 1 : 0, inputs, device)[0];
}

}  // namespace ndops
