#include "train/stored_training.h"

#include <nlohmann/json.hpp>

namespace ndops {
namespace {

using Json = nlohmann::json;

std::string class_of(const Json& object) {
  const auto& name = object.at("@class").get_ref<const std::string&>();
  return name.substr(name.rfind('.') + 1);
}

void read_updater(const Json& updater, TrainOptions& options) {
  static const std::map<std::string, std::string> kNames = {{"Sgd", "sgd"},
                                                            {"Nesterovs", "nesterovs"},
                                                            {"AdaGrad", "ada_grad"},
                                                            {"RmsProp", "rms_prop"},
                                                            {"AdaDelta", "ada_delta"},
                                                            {"Adam", "adam"},
                                                            {"AdaMax", "ada_max"},
                                                            {"Nadam", "nadam"},
                                                            {"AMSGrad", "ams_grad"},
                                                            {"AdaBelief", "adabelief"}};
  const auto name = kNames.find(class_of(updater));
  require(name != kNames.end(), "its updater is ", class_of(updater), ", which ndops doesn't have");
  options.updater = name->second;
  if (updater.contains("learningRate") && updater["learningRate"].is_number())
    options.learning_rate = updater["learningRate"].get<double>();
  for (const auto& [theirs, ours] : std::map<std::string, std::string>{{"beta1", "beta1"},
                                                                       {"beta2", "beta2"},
                                                                       {"epsilon", "epsilon"},
                                                                       {"momentum", "momentum"},
                                                                       {"rmsDecay", "decay"},
                                                                       {"rho", "rho"}}) {
    if (updater.contains(theirs) && updater[theirs].is_number())
      options.updater_numbers[ours] = updater[theirs].get<double>();
  }
}

}  // namespace

std::optional<StoredTraining> stored_training(const Graph& model) {
  const auto found = model.metadata().find("training_config");
  if (found == model.metadata().end()) return std::nullopt;
  try {
    const Json config = Json::parse(found->second);
    StoredTraining stored;
    read_updater(config.at("updater"), stored.options);
    stored.options.maximize = !config.value("minimize", true);
    stored.steps_done = config.value("iterationCount", int64_t{0});
    return stored;
  } catch (const Json::exception& error) {
    fail("the model's training configuration is malformed: ", error.what());
  }
}

TrainOptions TrainOptions::of(const Graph& model) {
  const std::optional<StoredTraining> stored = stored_training(model);
  return stored ? stored->options : TrainOptions();
}

}  // namespace ndops
