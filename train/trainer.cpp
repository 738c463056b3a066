#include "ndops/train/trainer.h"

#include "train/trainer_state.h"

namespace ndops {
namespace {

StepBatch step_batch(const Objective& objective, const NamedArrays& named) {
  StepBatch batch{objective.batch_from(named)};
  batch.rows = objective.rows_in(batch.arrays);
  return batch;
}

}  // namespace

Trainer::Trainer(const Graph& model) : Trainer(model, TrainOptions::of(model)) {}
Trainer::Trainer(const Graph& model, TrainOptions options)
    : state_(std::make_unique<State>(model, std::move(options))) {}
Trainer::Trainer(Trainer&&) noexcept = default;
Trainer& Trainer::operator=(Trainer&&) noexcept = default;
Trainer::~Trainer() = default;

Metrics Trainer::step(const NamedArrays& batch) {
  return state_->team.together([&] {
    const TrainingState& now = state_->now;
    const double rate = state_->updater.learning_rate(now.steps - now.first_step, std::ssize(now.epochs), 0);
    State::Outcome outcome = state_->run_step(step_batch(state_->objective, batch), rate);
    const Metrics metrics = metrics_of(outcome.metrics);  // a device reports its errors here
    state_->commit(std::move(outcome));
    return metrics;
  });
}

Metrics Trainer::evaluate(const NamedArrays& batch) {
  return state_->team.together([&] {
    const StepBatch own = step_batch(state_->objective, batch);
    return state_->mean_over_team(own.rows > 0 ? metrics_of(state_->measure(own)) : Metrics(), own.rows);
  });
}

Graph Trainer::model() const { return detail::GraphAccess::graph(state_->current_program(), state_->graph_options); }
const TrainOptions& Trainer::options() const { return state_->options; }
int64_t Trainer::steps_done() const { return state_->now.steps; }

}  // namespace ndops
