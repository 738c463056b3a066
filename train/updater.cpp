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

Updater::Updater(const TrainOptions& options, const Program& model)
    : options_(options), earlier_(options.stored ? options.stored->counts : stored_counts(model)) {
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
  if (!options.stored) return;
  for (const auto& entry : options.stored->schedules) scheduled_.push_back(entry.first);
  has_stored_rate_ = std::erase(scheduled_, "learning_rate") > 0;
}

double Updater::stored_value(const std::string& name, int64_t step, int64_t epoch) const {
  const double value = options_.stored->schedules.at(name)(earlier_.steps + step, earlier_.epochs + epoch);
  require(value >= 0 && std::isfinite(value), "the model's schedule for '", name, "' gives ", value, " in step ",
          earlier_.steps + step);
  return value;
}

NDArray Updater::varying_numbers(double rate, int64_t step, int64_t epoch) const {
  if (scheduled_.empty()) return NDArray::scalar(rate);
  std::vector<double> numbers = {rate};
  for (const std::string& name : scheduled_) numbers.push_back(stored_value(name, step, epoch));
  return NDArray::vector(numbers);
}

bool Updater::is_number(std::string_view name) {
  return std::ranges::any_of(kKinds, [&](const Kind& kind) { return is_setting(op_of(kind), name); });
}

double Updater::learning_rate(int64_t step, int64_t epoch, int64_t planned_steps) const {
  if (options_.learning_rate_function) {
    const double rate = options_.learning_rate_function(step, epoch);
    require(rate >= 0 && std::isfinite(rate), "learning_rate_function gave ", rate, " for step ", step);
    return rate;
  }
  const auto warmup = static_cast<double>(options_.warmup_steps);
  const bool is_constant = options_.schedule == "constant";
  const double base =
      has_stored_rate_ ? stored_value("learning_rate", is_constant ? step : 0, is_constant ? epoch : 0) : base_rate_;
  if (step < options_.warmup_steps) return base * static_cast<double>(step + 1) / warmup;
  if (is_constant) return base;
  require(options_.schedule_steps > 0 || planned_steps > 0, "outside fit, the schedule '", options_.schedule,
          "' needs schedule_steps");
  const int64_t length = options_.schedule_steps > 0 ? options_.schedule_steps : planned_steps - options_.warmup_steps;
  const double done = (static_cast<double>(step) - warmup) / static_cast<double>(std::max<int64_t>(length, 1));
  if (options_.schedule == "step") return base * std::pow(options_.schedule_factor, std::floor(done));
  if (options_.schedule == "exponential") return base * std::pow(options_.schedule_factor, done);
  const double share = std::min(done, 1.0);
  return base * (options_.schedule == "linear" ? 1 - share : (1 + std::cos(std::numbers::pi * share)) / 2);
}

Arrays Updater::apply(ArraySpan parameters, Arrays gradients, ArraySpan states, const NDArray& varying,
                      const NDArray& step) const {
  if (options_.clip_value > 0) {
    for (NDArray& gradient : gradients) gradient = clipbyvalue(gradient, -options_.clip_value, options_.clip_value);
  }
  if (options_.clip_norm > 0) gradients = clip_by_global_norm(gradients, options_.clip_norm);

  const NDArray rate = scheduled_.empty() ? varying : varying(0);
  NamedArrays numbers = {{"learning_rate", rate}, {"iteration", step}};
  for (const auto& [name, value] : options_.updater_numbers) numbers[name] = NDArray::scalar(value);
  for (const auto& [name, value] :
       {std::pair{"l1", options_.l1}, {"l2", options_.l2}, {"weight_decay", options_.weight_decay}}) {
    if (value > 0) numbers[name] = NDArray::scalar(value);
  }
  for (int64_t k = 0; k < std::ssize(scheduled_); ++k) numbers[scheduled_[k]] = varying(k + 1);
  // Adam's ops add epsilon before the bias correction, as ND4J does. Adam's definition and PyTorch add it afterwards.
  const bool is_nd4js = options_.stored && options_.stored->updater == options_.updater;
  if (!is_nd4js && (options_.updater == "adam" || options_.updater == "ams_grad")) {
    const auto number = [&](const char* name) {
      return numbers.contains(name) ? numbers[name] : NDArray::scalar(number_of(*op_, name)->fallback.as_float());
    };
    numbers["epsilon"] = number("epsilon") * sqrt(1 - pow(number("beta2"), step.as_type(kFloat64) + 1));
  }
  const NDArray l1 = numbers["l1"];
  const NDArray l2 = numbers["l2"];
  // The share of each weight that decays.
  NDArray decay = numbers[detail::StoredOptions::kPlainDecay];
  if (const NDArray& scaled = numbers["weight_decay"]; scaled.defined())
    decay = decay.defined() ? decay + (rate * scaled) : rate * scaled;

  Arrays next;
  Arrays next_states;
  const NDArray* state = states.data();
  for (std::size_t k = 0; k < parameters.size(); ++k) {
    const NDArray& weight = parameters[k];
    Arrays inputs = {gradients[k].as_type(weight.dtype())};
    if (l2.defined()) inputs[0] = inputs[0] + (weight * l2.as_type(weight.dtype()));
    if (l1.defined()) inputs[0] = inputs[0] + (sign(weight) * l1.as_type(weight.dtype()));
    for (const InputSchema& input : std::span(op_->schema().inputs).subspan(1))
      inputs.push_back(input.as_argument ? numbers[input.name] : *state++);
    const Arrays results = op_->call(inputs);
    const NDArray change =
        number_of(*op_, "learning_rate") != nullptr ? results[0] : results[0] * rate.as_type(weight.dtype());
    next.push_back((decay.defined() ? weight * (1 - decay).as_type(weight.dtype()) : weight) - change);
    next_states.append(std::span(results).subspan(1));
  }
  next.append(next_states);
  return next;
}

}  // namespace ndops
