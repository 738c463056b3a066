#include "ndops/train/options.h"

#include <cmath>
#include <variant>

#include "data/option_text.h"
#include "train/option_checks.h"
#include "train/stored_training.h"
#include "train/updater.h"

namespace ndops {
namespace {

template <class... T>
using MemberOf = std::variant<T TrainOptions::*...>;
using Member = MemberOf<std::string, std::vector<std::string>, std::filesystem::path, bool, int, int64_t, std::uint64_t,
                        double, std::optional<double>, std::optional<Device>, LastBatch>;

struct Option {
  const char* name;
  Member member;
  const char* meaning;
  int least = 0;  ///< Of a number.
};

using O = TrainOptions;
constexpr std::array<Option, 35> kOptions = {{
    {"loss", &O::loss, "A value of the model, or cross_entropy, binary_cross_entropy, log_loss, mse, mae or huber"},
    {"output", &O::output, "The model's prediction; by default its first output"},
    {"maximize", &O::maximize, "Makes the loss greater, not smaller"},
    {"input", &O::input, "The model's input for the samples"},
    {"decoder_input", &O::decoder_input, "The model's input for the decoder slot"},
    {"target_input", &O::target_input, "The model's input for the labels or responses"},
    {"updater", &O::updater,
     "sgd, nesterovs, ada_grad, rms_prop, ada_delta, adam, ada_max, nadam, ams_grad or adabelief"},
    {"learning_rate", &O::learning_rate, "By default the updater's own, which is 0.001 for adam"},
    {"weight_decay", &O::weight_decay, "Each step takes learning rate * this * weight off a weight"},
    {"l1", &O::l1, "Adds this * sign(weight) to a gradient"},
    {"l2", &O::l2, "Adds this * weight to a gradient"},
    {"clip_value", &O::clip_value, "A bound on each element of the gradients"},
    {"clip_norm", &O::clip_norm, "A bound on the gradients' joint norm"},
    {"schedule", &O::schedule, "constant, step, exponential, linear or cosine"},
    {"schedule_steps", &O::schedule_steps, "The schedule's period or length"},
    {"schedule_factor", &O::schedule_factor, "What a period of step or exponential multiplies the rate by"},
    {"warmup_steps", &O::warmup_steps, "The steps in which the rate rises from 0"},
    {"frozen", &O::frozen, "Parameters that are left alone; a name may end in *"},
    {"frozen_statistics", &O::frozen_statistics, "Makes batch normalisation keep to its running statistics"},
    {"bfloat16", &O::bfloat16, "Computes matrix products and convolutions in bfloat16"},
    {"bfloat16_inputs", &O::bfloat16_inputs, "Sends float32 inputs to the device as bfloat16"},
    {"seed", &O::seed, "For dropout, shuffling and transforms"},
    {"device", &O::device, "cpu, cuda or cuda:N"},
    {"data_parallel", &O::data_parallel, "Under mpirun, trains one model with the other processes"},
    {"bucket_bytes", &O::bucket_bytes, "Under mpirun, how many bytes of gradients are summed at a time", 1},
    {"epochs", &O::epochs, "How often to go through the data"},
    {"batch_size", &O::batch_size, "The samples in one step, over all processes", 1},
    {"shuffle", &O::shuffle, "Takes the samples in a new order in each epoch"},
    {"last_batch", &O::last_batch, "keep, drop or refuse a short last batch"},
    {"loader_threads", &O::loader_threads, "The threads that fill batches ahead"},
    {"patience", &O::patience, "Stops after this many epochs without improvement, and keeps the best weights"},
    {"min_improvement", &O::min_improvement, "How far the loss must fall to count as improved"},
    {"metrics_file", &O::metrics_file, "A CSV file with a row for each epoch"},
    {"checkpoint", &O::checkpoint, "A file that is written after each epoch, and resumed from if it exists"},
    {"checkpoint_steps", &O::checkpoint_steps, "Also writes the checkpoint after every so many steps"},
}};

template <class T>
void check_range(const Option& option, const T& value) {
  if constexpr (std::is_same_v<T, std::optional<double>>) {
    if (value) check_range(option, *value);
  } else if constexpr (std::is_signed_v<T>) {
    require(value >= option.least && std::isfinite(value), "'", option.name, "' must be at least ", option.least,
            " and finite, not ", value);
  }
}

/// Lets the option that has just been set win over the model's training configuration, in whatever order they are set.
void override_stored(TrainOptions& options, const std::string& name) {
  detail::StoredOptions stored = *options.stored;
  const auto forget = [&](const std::string& option) {
    stored.schedules.erase(option);
    stored.refusals.erase(option);
  };
  forget(name);
  stored.updater_settings.erase(name);
  if (name == "weight_decay") forget(detail::StoredOptions::kPlainDecay);
  if (const auto rate = stored.schedules.find("learning_rate"); name == "schedule" && rate != stored.schedules.end()) {
    if (!options.learning_rate) options.learning_rate = rate->second(stored.counts.steps, stored.counts.epochs);
    stored.schedules.erase(rate);
  }
  if (name == "updater" && options.updater != stored.updater) {
    for (const std::string& setting : std::exchange(stored.updater_settings, {})) {
      forget(setting);
      options.updater_numbers.erase(setting);
      if (setting == "learning_rate") options.learning_rate.reset();
    }
  }
  options.stored = std::make_shared<const detail::StoredOptions>(std::move(stored));
}

/// Whether an option's field has been assigned to, where the model's configuration has left it alone.
bool is_assigned(const TrainOptions& options, std::string_view name) {
  if (name == "updater") return options.updater != options.stored->updater;
  if (name == "learning_rate" && options.learning_rate_function) return true;
  if (name == "loss" && options.loss_function) return true;
  if (name == detail::StoredOptions::kPlainDecay) name = "weight_decay";
  const auto* const option = std::ranges::find(kOptions, name, &Option::name);
  if (option == kOptions.end())
    return options.updater_numbers.contains(std::string(name)) || is_assigned(options, "updater");
  const TrainOptions defaults;
  return std::visit([&](auto member) { return options.*member != defaults.*member; }, option->member);
}

}  // namespace

void TrainOptions::set(std::string_view name, std::string_view value) {
  const auto* const option = std::ranges::find(kOptions, name, &Option::name);
  if (option != kOptions.end()) {
    const auto assign = [&]<class T>(T TrainOptions::* member) {
      T next = parse_option<T>(name, value);
      check_range(*option, next);
      this->*member = std::move(next);
    };
    std::visit(assign, option->member);
    if (name == "learning_rate" || name == "schedule") learning_rate_function = nullptr;
  } else if (Updater::is_number(name)) {
    updater_numbers.insert_or_assign(std::string(name), parse_option<double>(name, value));
  } else {
    fail_with(ErrorCode::kNotFound, "there is no training option '", name, "'");
  }
  if (stored) override_stored(*this, std::string(name));
}

std::vector<std::pair<std::string, std::string>> TrainOptions::describe() {
  std::vector<std::pair<std::string, std::string>> lines = {};
  lines.reserve(kOptions.size());
  for (const Option& option : kOptions) lines.emplace_back(option.name, option.meaning);
  lines.insert(lines.end(), {{"beta1", "The decay of the gradient's running mean, for adam and its kin"},
                             {"beta2", "The decay of the squared gradient's running mean, for adam and its kin"},
                             {"epsilon", "What keeps an updater from dividing by 0"},
                             {"momentum", "For nesterovs"},
                             {"decay", "For rms_prop"},
                             {"rho", "For ada_delta"}});
  return lines;
}

TrainOptions checked_options(TrainOptions options) {
  for (const Option& option : kOptions)
    std::visit([&](auto member) { check_range(option, options.*member); }, option.member);
  if (!options.stored) return options;
  detail::StoredOptions stored = *options.stored;
  for (const auto& [name, reason] : stored.refusals) {
    require(is_assigned(options, name), "the model's training configuration can't be followed: ", reason, "; set '",
            name, "' to train without that");
  }
  std::erase_if(stored.schedules, [&](const auto& entry) { return is_assigned(options, entry.first); });
  options.stored = std::make_shared<const detail::StoredOptions>(std::move(stored));
  return options;
}

}  // namespace ndops
