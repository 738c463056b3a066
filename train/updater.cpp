#include "train/updater.h"

#include <cmath>
#include <numbers>

#include "ndops/ops/elementwise.h"
#include "ndops/ops/math.h"
#include "ndops/ops/norms.h"
#include "ndops/ops/registry.h"

namespace ndops {
namespace {

struct Kind {
  std::string_view name;
  /// In the order of the op's inputs.
  std::array<std::string_view, 3> state_keys;
};

constexpr std::array<Kind, 10> kKinds = {{{"sgd", {}},
                                          {"nesterovs", {"V"}},
                                          {"ada_grad", {"grad"}},
                                          {"rms_prop", {"G"}},
                                          {"ada_delta", {"msg", "msdx"}},
                                          {"adam", {"V", "M"}},
                                          {"ada_max", {"V", "M"}},
                                          {"nadam", {"V", "M"}},
                                          {"ams_grad", {"V", "M", "V_HAT"}},
                                          {"adabelief", {"S", "M"}}}};
constexpr std::array<std::string_view, 5> kSchedules = {"constant", "step", "exponential", "linear", "cosine"};

const DeclarableOp& op_of(const Kind& kind) { return find_op(text(kind.name, "_updater")); }

const ArgSchema* number_of(const DeclarableOp& op, std::string_view name) {
  const auto found = std::ranges::find(op.schema().inputs, name, &InputSchema::name);
  return found != op.schema().inputs.end() && found->as_argument ? &*found->as_argument : nullptr;
}

bool is_setting(const DeclarableOp& op, std::string_view name) {
  return name != "learning_rate" && name != "iteration" && number_of(op, name) != nullptr;
}

}  // namespace

Updater::Updater(const TrainOptions& options) : options_(options) {
  const auto* const kind = std::ranges::find(kKinds, options.updater, &Kind::name);
  if (kind == kKinds.end()) {
    std::string names;
    for (const Kind& known : kKinds) names += text(names.empty() ? "" : ", ", known.name);
    fail("there is no updater '", options.updater, "'; there are ", names);
  }
  op_ = &op_of(*kind);
  std::ranges::copy_if(kind->state_keys, std::back_inserter(state_keys_),
                       [](std::string_view key) { return !key.empty(); });
  for (const auto& [name, value] : options.updater_numbers) {
    require(is_setting(*op_, name), "the updater ", kind->name, " has no number '", name, "'");
    const bool is_decay = name != "epsilon";
    require(value >= 0 && (!is_decay || value < 1), "'", name, "' must be ",
            is_decay ? "from 0 to below 1" : "at least 0", ", not ", value);
  }
  // An op without a rate gives the whole step, which the rate then scales.
  const ArgSchema* const rate = number_of(*op_, "learning_rate");
  base_rate_ = options.learning_rate.value_or(rate == nullptr              ? 1
                                              : rate->fallback.has_value() ? rate->fallback.as_float()
                                                                           : 0.01);
  require(std::ranges::count(kSchedules, options.schedule) > 0, "there is no schedule '", options.schedule,
          "'; there are constant, step, exponential, linear and cosine");
  require(options.schedule_steps > 0 || (options.schedule != "step" && options.schedule != "exponential"),
          "the schedule '", options.schedule, "' needs schedule_steps");
}

bool Updater::is_number(std::string_view name) {
  return std::ranges::any_of(kKinds, [&](const Kind& kind) { return is_setting(op_of(kind), name); });
}

double Updater::learning_rate(int64_t step, int64_t epoch, int64_t planned_steps) const {
  if (options_.learning_rate_function) return options_.learning_rate_function(step, epoch);
  const auto warmup = static_cast<double>(options_.warmup_steps);
  if (step < options_.warmup_steps) return base_rate_ * static_cast<double>(step + 1) / warmup;
  if (options_.schedule == "constant") return base_rate_;
  require(options_.schedule_steps > 0 || planned_steps > 0, "outside fit, the schedule '", options_.schedule,
          "' needs schedule_steps");
  const int64_t length = options_.schedule_steps > 0 ? options_.schedule_steps : planned_steps - options_.warmup_steps;
  const double done = (static_cast<double>(step) - warmup) / static_cast<double>(std::max<int64_t>(length, 1));
  if (options_.schedule == "step") return base_rate_ * std::pow(options_.schedule_factor, std::floor(done));
  if (options_.schedule == "exponential") return base_rate_ * std::pow(options_.schedule_factor, done);
  const double share = std::min(done, 1.0);
  return base_rate_ * (options_.schedule == "linear" ? 1 - share : (1 + std::cos(std::numbers::pi * share)) / 2);
}

Arrays Updater::apply(ArraySpan parameters, Arrays gradients, ArraySpan states, const NDArray& rate,
                      const NDArray& step) const {
  if (options_.clip_value > 0) {
    for (NDArray& gradient : gradients) gradient = clipbyvalue(gradient, -options_.clip_value, options_.clip_value);
  }
  if (options_.clip_norm > 0) gradients = clip_by_global_norm(gradients, options_.clip_norm);

  Arrays next;
  Arrays next_states;
  const NDArray* state = states.data();
  for (std::size_t k = 0; k < parameters.size(); ++k) {
    const NDArray& weight = parameters[k];
    Arrays inputs = {gradients[k].as_type(weight.dtype())};
    if (options_.l2 > 0) inputs[0] = inputs[0] + (weight * options_.l2);
    if (options_.l1 > 0) inputs[0] = inputs[0] + (sign(weight) * options_.l1);
    for (const InputSchema& input : std::span(op_->schema().inputs).subspan(1)) {
      const auto number = options_.updater_numbers.find(input.name);
      if (!input.as_argument) {
        inputs.push_back(*state++);
      } else if (number != options_.updater_numbers.end()) {
        inputs.push_back(NDArray::scalar(number->second));
      } else {
        inputs.push_back(input.name == "learning_rate" ? rate : input.name == "iteration" ? step : NDArray());
      }
    }
    const Arrays results = op_->call(inputs);
    const NDArray own_rate = rate.as_type(weight.dtype());
    const NDArray change = number_of(*op_, "learning_rate") != nullptr ? results[0] : results[0] * own_rate;
    next.push_back((options_.weight_decay > 0 ? weight * (1 - (own_rate * options_.weight_decay)) : weight) - change);
    next_states.append(std::span(results).subspan(1));
  }
  next.append(next_states);
  return next;
}

}  // namespace ndops
