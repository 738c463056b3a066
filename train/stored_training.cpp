#include "train/stored_training.h"

#include "ndops/ops/elementwise.h"
#include "train/stored_schedule.h"

namespace ndops {
namespace {

using detail::StoredOptions;

constexpr const char* kConfigKey = "training_config";

/// Null unless the model has a configuration that can be read.
Json config_of(const Program& model) {
  const auto found = model.metadata.find(kConfigKey);
  if (found == model.metadata.end()) return {};
  Json config = parse_json_or_null(found->second);
  if (!config.is_object()) return {};
  return config;
}

int64_t count_in(const Json& config, const std::string& key) {
  constexpr double kMost = 1e12;
  const double count = field_of(config, key).is_null() ? 0 : number_in(config, key);
  require(count >= 0 && count <= kMost, "'", key, "' is ", count);
  return static_cast<int64_t>(count);
}

/// A field that a later ND4J has added may change the numbers.
void check_fields(const Json& object, const std::set<std::string>& known) {
  for (const auto& field : object.items())
    require(known.contains(field.key()) || field.value().empty(), "ndops doesn't know the field '", field.key(), "'");
}

struct StoredNumber {
  std::string field;
  std::string option;
  double fallback;  ///< ND4J's, which isn't always the op's.
};

struct StoredUpdater {
  std::string name;
  std::vector<StoredNumber> numbers;
};

StoredUpdater updater_of_class(const std::string& java_class) {
  const auto rate = [](double fallback) { return StoredNumber{"learningRate", "learning_rate", fallback}; };
  const auto epsilon = [](double fallback) { return StoredNumber{"epsilon", "epsilon", fallback}; };
  const auto like_adam = [&](const char* name, double least = 1e-8) {
    return StoredUpdater{name, {rate(1e-3), {"beta1", "beta1", 0.9}, {"beta2", "beta2", 0.999}, epsilon(least)}};
  };
  const std::map<std::string, StoredUpdater> updaters = {
      {"NoOp", {"sgd", {rate(1)}}},  // it passes the gradient on as the step
      {"Sgd", {"sgd", {rate(1e-3)}}},
      {"Nesterovs", {"nesterovs", {rate(0.1), {"momentum", "momentum", 0.9}}}},
      {"AdaGrad", {"ada_grad", {rate(0.1), epsilon(1e-6)}}},
      {"RmsProp", {"rms_prop", {rate(0.1), {"rmsDecay", "decay", 0.95}, epsilon(1e-8)}}},
      {"AdaDelta", {"ada_delta", {{"rho", "rho", 0.95}, epsilon(1e-6)}}},
      {"Adam", like_adam("adam")},
      {"AdaMax", like_adam("ada_max")},
      {"Nadam", like_adam("nadam")},
      {"AMSGrad", like_adam("ams_grad")},
      {"AdaBelief", like_adam("adabelief", 1e-14)}};
  const auto found = updaters.find(java_class);
  require(found != updaters.end(), "ndops doesn't have the updater ", java_class);
  return found->second;
}

/// Never throws for what the configuration holds: what it can't follow becomes a refusal of the option concerned.
class ConfigReader {
 public:
  explicit ConfigReader(const Program& model) : model_(model), config_(config_of(model)) {
    options_.updater.clear();
    concerning("updater", [&] {
      require(config_.is_object(), "it isn't a JSON object, or is nested too deeply");
      read_updater(field_of(config_, "updater"));
      check_fields(config_, {"updater", "regularization", "minimize", "dataSetFeatureMapping", "dataSetLabelMapping",
                             "dataSetFeatureMaskMapping", "dataSetLabelMaskMapping", "lossVariables", "iterationCount",
                             "epochCount", "initialLossDataType", "trainEvaluations", "trainEvaluationLabels",
                             "validationEvaluations", "validationEvaluationLabels"});
    });
    concerning("updater",
               [&] { stored_.counts = {count_in(config_, "iterationCount"), count_in(config_, "epochCount")}; });
    concerning("weight_decay", [&] { read_regularization(); });
    concerning("maximize", [&] {
      const Json& minimize = field_of(config_, "minimize");
      require(minimize.is_null() || minimize.is_boolean(), "'minimize' is ", minimize.dump());
      options_.maximize = minimize == false;
    });
    concerning("input", [&] { read_mapping("dataSetFeatureMapping", {&options_.input, &options_.decoder_input}); });
    concerning("target_input", [&] { read_mapping("dataSetLabelMapping", {&options_.target_input}); });
    // The importer has made them the model's losses, unless the graph names its own.
    concerning("loss", [&] {
      for (const std::string& name : names_in("lossVariables"))
        require(model_.named_values.contains(name), "the loss variable '", name, "' is no value of the model");
    });
    options_.stored = std::make_shared<const StoredOptions>(std::move(stored_));
  }

  const TrainOptions& options() const { return options_; }

 private:
  void concerning(const std::string& option, const std::function<void()>& read) {
    try {
      read();
    } catch (const Error& error) {
      if (error.code() == ErrorCode::kOutOfMemory) throw;
      stored_.refusals.emplace(option, error.cause());
    }
  }

  const Json& list_in(const std::string& key) const {
    const Json& list = field_of(config_, key);
    require(list.is_null() || list.is_array(), "'", key, "' isn't a list");
    return list;
  }

  std::vector<std::string> names_in(const std::string& key) const {
    std::vector<std::string> names;
    for (const Json& name : list_in(key)) {
      require(name.is_string(), "'", key, "' holds ", name.dump());
      names.push_back(name.get<std::string>());
    }
    return names;
  }

  /// A batch has no slots for further inputs or for masks. Trainer::step takes those by name.
  void read_mapping(const std::string& key, const std::vector<std::string*>& slots) const {
    const std::vector<std::string> names = names_in(key);
    for (std::size_t k = 0; k < std::min(names.size(), slots.size()); ++k) *slots[k] = names[k];
  }

  void read_updater(const Json& object) {
    require(!object.is_null(), "it has no updater");
    const StoredUpdater updater = updater_of_class(class_of(object));
    options_.updater = stored_.updater = updater.name;
    std::set<std::string> known = {"@class"};
    for (const StoredNumber& number : updater.numbers) {
      const Json* schedule = nullptr;
      // Nesterovs has its momentum's schedule under either name.
      for (const std::string& key : {number.field + "Schedule", number.field + "ISchedule"}) {
        known.insert(key);
        if (!field_of(object, key).empty()) schedule = &field_of(object, key);
      }
      known.insert(number.field);
      stored_.updater_settings.insert(number.option);
      concerning(number.option, [&] {
        if (schedule != nullptr) {
          stored_.schedules[number.option] = read_schedule(*schedule);
          return;
        }
        const double value =
            field_of(object, number.field).is_null() ? number.fallback : number_in(object, number.field);
        if (number.option == "learning_rate") {
          options_.learning_rate = value;
        } else {
          options_.updater_numbers[number.option] = value;
        }
      });
    }
    check_fields(object, known);
  }

  void read_regularization() {
    std::map<std::string, std::vector<const Json*>> terms;
    std::string unknown;
    for (const Json& entry : list_in("regularization")) {
      const std::string kind = class_of(entry);
      if (kind == "L1Regularization" || kind == "L2Regularization") {
        const std::string name = kind == "L1Regularization" ? "l1" : "l2";
        terms[name].push_back(&field_of(entry, name));
      } else if (kind == "WeightDecay") {
        terms[field_of(entry, "applyLR") == true ? "weight_decay" : StoredOptions::kPlainDecay].push_back(
            &field_of(entry, "coeff"));
      } else {
        unknown = kind;
      }
    }
    concerning("l1", [&] { read_sum("l1", terms["l1"], &options_.l1); });
    concerning("l2", [&] { read_sum("l2", terms["l2"], &options_.l2); });
    require(unknown.empty(), "ndops doesn't have the regularization ", unknown);
    const std::vector<const Json*>& plain = terms[StoredOptions::kPlainDecay];
    read_sum(StoredOptions::kPlainDecay, plain, nullptr);
    read_sum("weight_decay", terms["weight_decay"], plain.empty() ? &options_.weight_decay : nullptr);
  }

  /// A sum that never changes goes into `field`, if there is one.
  void read_sum(const std::string& name, const std::vector<const Json*>& terms, double* field) {
    if (terms.empty()) return;
    std::vector<StoredSchedule> schedules;
    for (const Json* term : terms) {
      schedules.push_back(read_schedule(*term));
      if (class_of(*term) != "FixedSchedule") field = nullptr;
    }
    const auto sum = [schedules](int64_t step, int64_t epoch) {
      double total = 0;
      for (const StoredSchedule& schedule : schedules) total += schedule(step, epoch);
      return total;
    };
    if (field != nullptr) {
      *field = sum(0, 0);
    } else {
      stored_.schedules[name] = sum;
    }
  }

  const Program& model_;
  Json config_;
  TrainOptions options_;
  StoredOptions stored_;
};

}  // namespace

TrainOptions TrainOptions::of(const Graph& model) {
  const Program& program = detail::GraphAccess::program(model);
  return program.metadata.contains(kConfigKey) ? ConfigReader(program).options() : TrainOptions();
}

StoredCounts stored_counts(const Program& model) { return ConfigReader(model).options().stored->counts; }

void set_stored_counts(Program& model, StoredCounts counts) {
  Json config = config_of(model);
  if (config.is_null()) return;
  config["iterationCount"] = counts.steps;
  config["epochCount"] = counts.epochs;
  model.metadata[kConfigKey] = config.dump();
}

StoredUpdaterState::StoredUpdaterState(const Program& model, const TrainOptions& options) {
  const TrainOptions earlier = ConfigReader(model).options();
  if (earlier.updater != options.updater) return;
  for (const Program::Weight& weight : model.weights) {
    if (weight.role == WeightRole::kState) arrays_.emplace(weight.name, weight.checked());
  }
  if (!arrays_.empty()) steps_ = earlier.stored->counts.steps;
  // ND4J starts these two from epsilon.
  const auto epsilon = earlier.updater_numbers.find("epsilon");
  if (epsilon != earlier.updater_numbers.end() && (earlier.updater == "ada_grad" || earlier.updater == "rms_prop"))
    start_ = epsilon->second;
  // To maximise, ND4J adds the step of the gradient, and ndops subtracts that of the negated gradient.
  if (options.maximize) negated_ending_ = earlier.updater == "nesterovs" ? "/V" : "/M";
}

NDArray StoredUpdaterState::get(const std::string& name, const NDArray& parameter) const {
  const auto found = arrays_.find(name);
  if (found == arrays_.end()) return NDArray::full(parameter.shape(), start_, parameter.dtype());
  require(found->second.size() == parameter.size(), "the stored '", name, "' has shape ", found->second.shape(),
          ", but its parameter has ", parameter.shape());
  // A copy, because the model's file may be replaced.
  const NDArray state = found->second.reshape(parameter.shape()).as_type(parameter.dtype()).dup().contiguous();
  return !negated_ending_.empty() && name.ends_with(negated_ending_) ? -state : state;
}

}  // namespace ndops
