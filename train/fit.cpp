#include <chrono>
#include <cmath>

#include "train/progress.h"
#include "train/trainer_state.h"

namespace ndops {
namespace {

using Clock = std::chrono::steady_clock;

double seconds_since(Clock::time_point start) { return std::chrono::duration<double>(Clock::now() - start).count(); }

/// A reader's batches, in the form that a trainer's objective takes.
struct Feed {
  Feed(const Objective& for_objective, const ReaderPtr& reader, const BatchLayout& layout, const LoaderOptions& options)
      : objective(for_objective),
        completed(objective.completed(layout, loaded(reader))),
        loader(reader, completed, options) {
    require(loader.batches_per_epoch() > 0, "the reader's ", reader->sample_count(), " sample(s) make no batch of ",
            options.batch_size);
  }

  static const Reader& loaded(const ReaderPtr& reader) {
    require(reader != nullptr, "there is no reader");
    reader->load();
    return *reader;
  }
  StepBatch step_batch(const Batch& batch) const {
    return {objective.batch_from(batch.input(), batch.decoder(), batch.target()), batch.rows(),
            completed.target.source == Slot::Source::kLabel || completed.target.source == Slot::Source::kOneHotLabel};
  }

  const Objective& objective;
  BatchLayout completed;
  Loader loader;
};

template <class State>
LoaderOptions loader_options(const State& state) {
  const TrainOptions& options = state.options;
  return {.batch_size = options.batch_size,
          .threads = options.loader_threads,
          .device = state.device,
          .bfloat16_inputs = options.bfloat16_inputs,
          .rank = state.team.rank(),
          .processes = state.team.size()};
}

template <class State>
Metrics evaluate_all(State& state, Feed& feed) {
  Totals totals;
  feed.loader.start(0);
  while (const Batch* const batch = feed.loader.next()) {
    if (batch->rows() > 0) totals = totals.plus(state.measure(feed.step_batch(*batch)), batch->rows());
  }
  return state.mean_over_team(totals.means(), totals.rows());
}

/// Copying the results after each epoch too would make a fit's time grow with the square of their number.
TrainingState copy_without_epochs(TrainingState& state) {
  struct Restore {
    ~Restore() { place.swap(epochs); }
    std::vector<EpochResult>& place;
    std::vector<EpochResult>& epochs;
  };
  std::vector<EpochResult> epochs = std::exchange(state.epochs, {});
  const Restore restore{state.epochs, epochs};
  return state;
}

/// One call of `fit`. Whatever throws, the state is that after a whole step, from which another call goes on.
template <class State>
class Fit {
 public:
  Fit(const Trainer& trainer, State& state, const FitData& data, const ProgressFunction& progress)
      : trainer_(trainer),
        state_(state),
        now_(state.now),
        options_(state.options),
        progress_(progress),
        training_(state.objective, data.training, data.layout, training_options()) {
    if (data.validation && Feed::loaded(data.validation).sample_count() > 0)
      validation_.emplace(state.objective, data.validation, data.layout, loader_options(state));
    const int64_t samples = data.training->sample_count();
    state.team.require_same(
        "begins to fit",
        text(samples, " training samples\n", validation_ ? data.validation->sample_count() : 0, " validation samples"));
    require(now_.batches_done == 0 || (now_.sample_count == samples && now_.batch_size == options_.batch_size),
            "the epoch under way was begun with ", now_.sample_count, " samples in batches of ", now_.batch_size,
            ", and can't go on with ", samples, " in batches of ", options_.batch_size);
    require(now_.batches_done < batches(), "the epoch under way has done ", now_.batches_done, " batches of ",
            batches());
    require(now_.epochs.empty() || now_.sample_count == samples || has_epochs_left(),
            "the checkpoint is of a finished run on ", now_.sample_count, " samples, not on these ", samples,
            "; remove it, or load it as the model");
    now_.sample_count = samples;
    now_.batch_size = options_.batch_size;
    // A caller who relies on patience or the progress function may ask for any number of epochs.
    constexpr int64_t kNeverReached = int64_t{1} << 61U;
    const int64_t epochs_left =
        std::min(last_epoch() - std::ssize(now_.epochs), kNeverReached / std::max<int64_t>(batches(), 1));
    planned_steps_ = now_.steps - now_.first_step + (epochs_left * batches()) - now_.batches_done;
  }

  std::vector<EpochResult> run() {
    while (has_epochs_left()) {
      if (!run_epoch()) return now_.epochs;
    }
    std::vector<EpochResult> epochs = now_.epochs;  // first, because it can throw
    if (!now_.best_weights.empty()) now_.weights = std::exchange(now_.best_weights, {});
    now_.epochs_since_best = 0;
    now_.epochs_before_fit = std::ssize(now_.epochs);
    return epochs;
  }

 private:
  static constexpr double kSecondsBetweenReports = 0.1;

  LoaderOptions training_options() const {
    LoaderOptions options = loader_options(state_);
    options.shuffle = options_.shuffle;
    options.seed = now_.seed;
    options.last_batch = options_.last_batch;
    options.is_training = true;
    return options;
  }
  bool is_first() const { return state_.team.rank() == 0; }
  int64_t batches() const { return training_.loader.batches_per_epoch(); }
  int64_t last_epoch() const {
    const int64_t most = std::numeric_limits<int64_t>::max() - now_.epochs_before_fit;
    return now_.epochs_before_fit + std::min(options_.epochs, most);
  }
  bool is_out_of_patience() const { return options_.patience > 0 && now_.epochs_since_best >= options_.patience; }
  bool has_epochs_left() const { return std::ssize(now_.epochs) < last_epoch() && !is_out_of_patience(); }

  /// Returns false if the caller has asked to stop.
  bool run_epoch() {
    const int64_t epoch = std::ssize(now_.epochs);
    const Clock::time_point start = Clock::now();
    Clock::time_point last_report = start;
    const double waited_before = training_.loader.seconds_waited();
    Progress progress{epoch + 1, last_epoch(), 0, batches(), {.epoch = epoch + 1, .training = {}}};
    EpochResult& result = progress.result;
    const auto take_stock = [&](const Totals& totals) {
      result.training = totals.means();
      result.seconds = seconds_since(start);
      result.seconds_waiting_for_data = training_.loader.seconds_waited() - waited_before;
      progress.batches_done = now_.batches_done;
      require(std::isfinite(result.training.loss), "the loss became ", result.training.loss, " in epoch ", epoch + 1,
              "; look for NaN in the data, scale the inputs, or lower the learning rate");
    };

    training_.loader.start(epoch, now_.batches_done);
    while (const Batch* const batch = training_.loader.next()) {
      result.learning_rate = state_.updater.learning_rate(now_.steps - now_.first_step, epoch, planned_steps_);
      auto outcome = state_.run_step(training_.step_batch(*batch), result.learning_rate);
      Totals totals = now_.totals.plus(outcome.metrics, batch->global_rows());
      if (now_.batches_done + 1 == batches()) {
        take_stock(totals);
        end_epoch(std::move(outcome), result, start);
        break;
      }
      state_.commit(std::move(outcome));
      now_.totals = std::move(totals);
      ++now_.batches_done;
      if (options_.checkpoint_steps > 0 && now_.steps % options_.checkpoint_steps == 0) {
        take_stock(now_.totals);
        save_checkpoint();
      }
      const bool is_due = is_first() && seconds_since(last_report) >= kSecondsBetweenReports;
      if (is_due) {
        take_stock(now_.totals);
        last_report = Clock::now();
      }
      if (!goes_on(is_due, progress)) {
        take_stock(now_.totals);
        return false;
      }
    }
    progress.batches_done = batches();
    progress.ends_epoch = true;
    return goes_on(is_first(), progress);
  }

  /// The other processes can't tell when the first one reports, so they ask it after every step.
  bool goes_on(bool reports, const Progress& progress) const {
    return !state_.team.any("reports progress", reports && progress_ && !progress_(progress));
  }

  /// Takes the epoch's last step. If validation or a file fails, that step is taken back, or they would never be made
  /// up.
  void end_epoch(typename State::Outcome outcome, EpochResult& result, Clock::time_point start) {
    const std::size_t epochs_before = now_.epochs.size();
    TrainingState before = copy_without_epochs(now_);
    try {
      state_.commit(std::move(outcome));
      record_epoch(result, start);
    } catch (...) {
      before.epochs = std::move(now_.epochs);
      before.epochs.resize(epochs_before);
      now_ = std::move(before);
      throw;
    }
  }

  void record_epoch(EpochResult& result, Clock::time_point start) {
    now_.batches_done = 0;
    now_.totals = {};
    now_.epochs.push_back(result);
    if (validation_) result.validation = evaluate_all(state_, *validation_);
    result.seconds = seconds_since(start);
    now_.epochs.back() = result;
    if (options_.patience > 0)
      note_if_best(result.validation.value_or(result.training).loss * (options_.maximize ? -1 : 1));
    if (is_first() && !options_.metrics_file.empty()) write_metrics(options_.metrics_file, now_.epochs);
    save_checkpoint();
  }

  void note_if_best(double loss) {
    if (std::isfinite(loss) && (now_.best_weights.empty() || loss < now_.best_loss - options_.min_improvement)) {
      now_.best_weights = now_.weights;
      now_.best_loss = loss;
      now_.epochs_since_best = 0;
    } else {
      ++now_.epochs_since_best;
    }
  }

  void save_checkpoint() const {
    if (!options_.checkpoint.empty()) trainer_.save_checkpoint(options_.checkpoint);
  }

  const Trainer& trainer_;
  State& state_;
  TrainingState& now_;
  const TrainOptions& options_;
  const ProgressFunction& progress_;
  Feed training_;
  std::optional<Feed> validation_;
  int64_t planned_steps_ = 0;
};

}  // namespace

std::vector<EpochResult> Trainer::fit(const FitData& data, const ProgressFunction& progress) {
  const Team& team = state_->team;
  return team.together([&] {
    const std::filesystem::path& checkpoint = state_->options.checkpoint;
    std::error_code ignored;
    const bool resumes =
        team.rank() == 0 && state_->is_untouched && !checkpoint.empty() && std::filesystem::exists(checkpoint, ignored);
    if (team.any("begins to fit", resumes)) load_checkpoint(checkpoint);
    return Fit(*this, *state_, data, progress).run();
  });
}

Metrics Trainer::evaluate(const ReaderPtr& reader, const BatchLayout& layout) {
  return state_->team.together([&] {
    Feed feed(state_->objective, reader, layout, loader_options(*state_));
    state_->team.require_same("evaluates a reader", text(reader->sample_count(), " samples"));
    return evaluate_all(*state_, feed);
  });
}

}  // namespace ndops
