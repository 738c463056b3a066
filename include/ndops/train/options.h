#pragma once

#include "ndops/data/loader.h"
#include "ndops/graph/graph.h"

namespace NDOPS_API ndops {

namespace detail {
struct StoredOptions;
}

/// How a Trainer trains. Every field but the two functions and `stored` can also be `set` from text, under its own
/// name.
struct TrainOptions {
  /// The defaults, changed by the training configuration of a SameDiff model. What ndops can't follow in
  /// that makes a Trainer throw, unless the option concerned has been `set`.
  static TrainOptions of(const Graph& model);

  /// Lists are apart by commas, and flags are "true" or "false". An updater's number, such as "beta1", goes into
  /// `updater_numbers`. Throws for an unknown name or an unusable value. Another "updater" drops the rate and the
  /// numbers that came from the model, and any option drops the model's schedule for it.
  void set(std::string_view name, std::string_view value);
  /// Every name that `set` takes, with a line on what it means.
  static std::vector<std::pair<std::string, std::string>> describe();

  // ---- What is minimised: a mean over the rows of a batch

  /// A value of the model; or "cross_entropy", "binary_cross_entropy" (both of logits), "log_loss" (of probabilities),
  /// "mse", "mae" or "huber", between `output` and the target. By default, the sum of the model's own losses.
  std::string loss = {};
  /// Takes the place of `loss`. It runs once for each shape of batch, on arrays without elements.
  std::function<NDArray(const NDArray& output, const NDArray& target)> loss_function = {};
  /// The model's prediction. By default its first output.
  std::string output = {};
  bool maximize = false;
  /// The model's inputs that a batch's three slots go to. By default they go to the inputs that the loss needs, in
  /// order. The target of an attached loss is no input of the model, and is called "target".
  std::string input = {};
  std::string decoder_input = {};
  std::string target_input = {};

  // ---- The update

  /// sgd, nesterovs, ada_grad, rms_prop, ada_delta, adam, ada_max, nadam, ams_grad or adabelief.
  std::string updater = "adam";
  /// By default the updater op's, and 0.01 for sgd.
  std::optional<double> learning_rate = std::nullopt;
  /// The op's other numbers by name.
  std::map<std::string, double> updater_numbers = {};
  /// Each step also takes learning rate * weight_decay * weight off a weight.
  double weight_decay = 0;
  /// These add l1 * sign(weight) and l2 * weight to its gradient.
  double l1 = 0;
  double l2 = 0;
  /// Bounds on each element of the gradients, and on their joint norm. 0 is none.
  double clip_value = 0;
  double clip_norm = 0;

  /// constant; step or exponential, which multiply the rate by `schedule_factor` every `schedule_steps`, at once or
  /// gradually; linear or cosine, which take it to 0 in `schedule_steps`, and by default in the whole of `fit`.
  std::string schedule = "constant";
  int64_t schedule_steps = 0;
  double schedule_factor = 0.1;
  /// The rate rises from 0 in this many steps first.
  int64_t warmup_steps = 0;
  /// Takes the place of the rate and its schedule. Both are counted from 0.
  std::function<double(int64_t step, int64_t epoch)> learning_rate_function = {};

  /// Parameters that are left alone. A name may end in "*", which stands for any ending.
  std::vector<std::string> frozen = {};
  /// Makes batch normalisation use its running statistics, and leave them alone.
  bool frozen_statistics = false;
  /// Computes matrix products and convolutions in bfloat16. The weights stay float32.
  bool bfloat16 = false;
  /// Also has `fit` send float32 inputs to the device as bfloat16.
  bool bfloat16_inputs = false;
  /// For dropout, shuffling and transforms. Training neither uses nor advances the process's own random stream.
  std::uint64_t seed = 0;
  /// By default where the weights are, or the thread's device.
  std::optional<Device> device = std::nullopt;

  // ---- Under mpirun

  /// Trains one model with the launcher's other processes. Otherwise each trains, and writes its files, alone.
  bool data_parallel = true;
  /// Gradients are summed over the processes as soon as this many bytes of them are ready.
  int64_t bucket_bytes = int64_t{4} << 20U;

  // ---- Trainer::fit

  /// Of one call. A call that is resumed does those that remain.
  int64_t epochs = 1;
  /// Over all processes.
  int64_t batch_size = 32;
  bool shuffle = true;
  LastBatch last_batch = LastBatch::kKeep;
  int loader_threads = 1;
  /// Stops after this many epochs in which the validation loss, or else the training loss, hasn't fallen by more than
  /// `min_improvement`, and ends with the weights of the best epoch. 0 never stops.
  int64_t patience = 0;
  double min_improvement = 0;
  /// A CSV file with a row for each epoch.
  std::filesystem::path metrics_file = {};
  /// Written after each epoch and every `checkpoint_steps`, unless that is 0. If it exists, `fit` resumes from it.
  std::filesystem::path checkpoint = {};
  int64_t checkpoint_steps = 0;

  /// What `of` has read that no other field can hold, such as ND4J's schedules.
  std::shared_ptr<const detail::StoredOptions> stored = nullptr;
};

}  // namespace ndops
