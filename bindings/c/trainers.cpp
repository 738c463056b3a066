#include <cmath>
#include <limits>
#include <optional>

#include "array/per_thread.h"
#include "bindings/c/options.h"
#include "bindings/c/training.h"
#include "ndops/train/processes.h"
#include "ndops/train/trainer.h"

using namespace ndops;
using namespace ndops::c;

struct ndops_trainer : Handle<Tag::kTrainer> {  // NOLINT(readability-identifier-naming)
  ndops_trainer(const Graph& model, TrainOptions options) : trainer(model, std::move(options)) {}

  Trainer trainer;
  Turn::Flag is_in_use;
  /// The thread that is in the progress function, and the flag for the calls that it makes from there.
  std::atomic<std::thread::id> reporter;
  Turn::Flag is_in_use_by_reporter;
  /// The results of a `fit` that then lacked the memory to hand them out. The next gives these, and doesn't train.
  std::optional<std::vector<EpochResult>> undelivered;
};

namespace {

/// The whole of a function that changes the trainer.
template <class Body>
ndops_status changing(ndops_trainer* handle, const Body& body) {
  return guarded([&] {
    const Turn turn(checked(handle, "trainer").is_in_use, "trainer");
    body(handle->trainer);
  });
}

/// The same for one that leaves its state alone, and so may run between two steps of `fit`.
template <class Body>
ndops_status reading(ndops_trainer* handle, const Body& body) {
  return guarded([&] {
    const bool is_reporter = checked(handle, "trainer").reporter == std::this_thread::get_id();
    const Turn turn(is_reporter ? handle->is_in_use_by_reporter : handle->is_in_use, "trainer");
    body(handle->trainer);
  });
}

ndops_metrics metrics_in_c(const Metrics& metrics) {
  return {metrics.loss, metrics.accuracy.value_or(std::numeric_limits<double>::quiet_NaN())};
}

ndops_epoch_result result_in_c(const EpochResult& result) {
  return {.epoch = result.epoch,
          .training = metrics_in_c(result.training),
          .has_validation = result.validation ? 1 : 0,
          .validation = metrics_in_c(result.validation.value_or(Metrics())),
          .learning_rate = result.learning_rate,
          .seconds = result.seconds,
          .seconds_waiting_for_data = result.seconds_waiting_for_data};
}

bool report(ndops_trainer& trainer, ndops_progress_function function, void* context, const Progress& now) {
  const ndops_epoch_result result = result_in_c(now.result);
  const std::string line = to_string(now);
  const ndops_progress progress{&result,     now.epochs, now.batches_done, now.batches, now.ends_epoch ? 1 : 0,
                                line.c_str()};
  int32_t stop = 0;
  call_back([&] {
    trainer.reporter = std::this_thread::get_id();
    const ndops_status status = function(context, &progress, &stop);
    trainer.reporter = std::thread::id();
    return status;
  });
  return stop == 0;
}

double rate_from(ndops_rate_function function, void* context, int64_t step, int64_t epoch) {
  double rate = std::numeric_limits<double>::quiet_NaN();
  call_back([&] { return function(context, step, epoch, &rate); });
  require(std::isfinite(rate) && rate >= 0, "the learning rate of step ", step, " must be at least 0 and finite, not ",
          rate);
  return rate;
}

NDArray loss_from(ndops_function function, void* context, const NDArray& output, const NDArray& target) {
  const ndops_list inputs(NamedArrays{{"output", output}, {"target", target}});
  ndops_list results;
  call_back([&] { return function(context, &inputs, &results); });
  require(results.arrays.size() == 1, "the loss function must give one array, not ", results.arrays.size());
  return results.arrays[0];
}

}  // namespace

ndops_status ndops_trainer_options(const ndops_option** options, size_t* count) {
  return show_options<TrainOptions>(options, count);
}

ndops_status ndops_trainer_create(const ndops_graph* model, const ndops_option* options, size_t count,
                                  ndops_rate_function rate, ndops_function loss, void* context, ndops_deleter deleter,
                                  ndops_trainer** result) {
  return guarded([&] {
    ndops_trainer*& out = given(result, "result");
    const Graph& graph = checked(model, "model").graph;
    TrainOptions chosen = with_options(TrainOptions::of(graph), options, count);
    const auto kept = std::make_shared<Context>(context);
    if (rate != nullptr) {
      chosen.learning_rate_function = [rate, kept](int64_t step, int64_t epoch) {
        return rate_from(rate, kept->get(), step, epoch);
      };
    }
    if (loss != nullptr) {
      chosen.loss_function = [loss, kept](const NDArray& output, const NDArray& target) {
        return loss_from(loss, kept->get(), output, target);
      };
    }
    out = new ndops_trainer(graph, std::move(chosen));
    kept->take_over(deleter);
  });
}

void ndops_trainer_release(ndops_trainer* trainer) { release(trainer); }

ndops_status ndops_trainer_step(ndops_trainer* trainer, const ndops_list* batch, ndops_metrics* metrics) {
  return changing(trainer, [&](Trainer& self) {
    ndops_metrics& out = given(metrics, "metrics");
    out = metrics_in_c(self.step(checked(batch, "batch").by_name()));
    trainer->undelivered.reset();
  });
}

ndops_status ndops_trainer_evaluate_batch(ndops_trainer* trainer, const ndops_list* batch, ndops_metrics* metrics) {
  return reading(trainer, [&](Trainer& self) {
    ndops_metrics& out = given(metrics, "metrics");
    out = metrics_in_c(self.evaluate(checked(batch, "batch").by_name()));
  });
}

ndops_status ndops_trainer_evaluate(ndops_trainer* trainer, const ndops_reader* reader, const ndops_layout* layout,
                                    ndops_metrics* metrics) {
  return reading(trainer, [&](Trainer& self) {
    ndops_metrics& out = given(metrics, "metrics");
    out = metrics_in_c(self.evaluate(reader_of(reader), layout_of(layout)));
  });
}

ndops_status ndops_trainer_fit(ndops_trainer* trainer, const ndops_reader* training, const ndops_reader* validation,
                               const ndops_layout* layout, ndops_progress_function progress, void* context,
                               const ndops_epoch_result* const** results, size_t* count) {
  return changing(trainer, [&](Trainer& self) {
    given(results, "results");
    given(count, "count");
    const FitData data{reader_of(training, "training"),
                       validation != nullptr ? reader_of(validation, "validation") : nullptr, layout_of(layout)};
    ProgressFunction function;
    if (progress != nullptr) function = [&](const Progress& now) { return report(*trainer, progress, context, now); };
    std::optional<std::vector<EpochResult>>& epochs = trainer->undelivered;
    if (!epochs) epochs = self.fit(data, function);

    auto& last_results = per_thread<std::vector<ndops_epoch_result>>();
    auto& addresses = per_thread<std::vector<const ndops_epoch_result*>>();
    last_results.resize(epochs->size());
    std::ranges::transform(*epochs, last_results.begin(), result_in_c);
    addresses = addresses_of(last_results);
    show(addresses, results, count, "results");
    epochs.reset();
  });
}

ndops_status ndops_trainer_model(ndops_trainer* trainer, ndops_graph** result) {
  return reading(trainer, [&](const Trainer& self) {
    ndops_graph*& out = given(result, "result");
    out = new ndops_graph(self.model());
  });
}

ndops_status ndops_trainer_steps_done(ndops_trainer* trainer, int64_t* steps) {
  return reading(trainer, [&](const Trainer& self) { given(steps, "steps") = self.steps_done(); });
}

ndops_status ndops_trainer_save_checkpoint(ndops_trainer* trainer, const char* path) {
  return reading(trainer, [&](const Trainer& self) { self.save_checkpoint(given_text(path, "path")); });
}

ndops_status ndops_trainer_load_checkpoint(ndops_trainer* trainer, const char* path) {
  return changing(trainer, [&](Trainer& self) {
    self.load_checkpoint(given_text(path, "path"));
    trainer->undelivered.reset();
  });
}

ndops_status ndops_process_count(int32_t* count) {
  return guarded([&] { given(count, "count") = process_count(); });
}

ndops_status ndops_process_rank(int32_t* rank) {
  return guarded([&] { given(rank, "rank") = process_rank(); });
}
