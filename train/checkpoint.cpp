// A checkpoint is the model's .ndg file, with further weights of the role kState and a JSON text in its metadata.

#include <cstring>
#include <set>

#include "array/file_error.h"
#include "graph/formats.h"
#include "graph/json.h"
#include "train/trainer_state.h"

namespace ndops {
namespace {

constexpr int kCheckpointVersion = 1;
constexpr std::string_view kMasterSuffix = "/float32";
constexpr std::string_view kBestSuffix = "/best";

/// JSON has no word for a number that isn't finite, and writes null.
double real_in(const Json& value) {
  return value.is_null() ? std::numeric_limits<double>::quiet_NaN() : value.get<double>();
}

/// JSON's own conversion takes any real number too, even one that doesn't fit.
std::uint64_t natural_in(const Json& object, const char* key) {
  require(object.at(key).is_number_unsigned(), "its '", key, "' isn't a whole number from 0 up");
  return object.at(key).get<std::uint64_t>();
}

int64_t count_in(const Json& object, const char* key, int64_t most = int64_t{1} << 40U) {
  const std::uint64_t count = natural_in(object, key);
  require(std::cmp_less_equal(count, most), "its '", key, "' is ", count, ", and can be at most ", most);
  return static_cast<int64_t>(count);
}

Json to_json(const Metrics& metrics) {
  Json object = Json::object();
  object["loss"] = metrics.loss;
  if (metrics.accuracy) object["accuracy"] = *metrics.accuracy;
  return object;
}

Metrics metrics_in(const Json& object) {
  return {real_in(object.at("loss")),
          object.contains("accuracy") ? std::optional(real_in(object.at("accuracy"))) : std::nullopt};
}

Json to_json(const TrainingState& state, const std::string& updater) {
  Json epochs = Json::array();
  for (const EpochResult& epoch : state.epochs) {
    Json& entry = epochs.emplace_back(Json::object());
    entry["training"] = to_json(epoch.training);
    entry["learning_rate"] = epoch.learning_rate;
    entry["seconds"] = epoch.seconds;
    entry["seconds_waiting_for_data"] = epoch.seconds_waiting_for_data;
    if (epoch.validation) entry["validation"] = to_json(*epoch.validation);
  }
  Json object = Json::object();
  object["version"] = kCheckpointVersion;
  object["updater"] = updater;
  object["seed"] = state.seed;
  object["steps"] = state.steps;
  object["first_step"] = state.first_step;
  object["epochs"] = std::move(epochs);
  object["epochs_before_fit"] = state.epochs_before_fit;
  object["batches_done"] = state.batches_done;
  object["sums"] = state.totals.sums();
  object["sample_count"] = state.sample_count;
  object["batch_size"] = state.batch_size;
  object["has_best"] = !state.best_weights.empty();
  object["best_loss"] = state.best_loss;
  object["epochs_since_best"] = state.epochs_since_best;
  return object;
}

/// All but the arrays.
TrainingState state_in(const Json& object) {
  TrainingState state;
  state.seed = natural_in(object, "seed");
  state.steps = count_in(object, "steps");
  state.first_step = count_in(object, "first_step", state.steps);
  for (const Json& entry : object.at("epochs")) {
    state.epochs.push_back(
        {std::ssize(state.epochs) + 1, metrics_in(entry.at("training")),
         entry.contains("validation") ? std::optional(metrics_in(entry.at("validation"))) : std::nullopt,
         real_in(entry.at("learning_rate")), real_in(entry.at("seconds")),
         real_in(entry.at("seconds_waiting_for_data"))});
  }
  state.epochs_before_fit = count_in(object, "epochs_before_fit", std::ssize(state.epochs));
  state.batches_done = count_in(object, "batches_done");
  const Json& sums = object.at("sums");
  state.totals = Totals({real_in(sums.at(0)), real_in(sums.at(1)), real_in(sums.at(2))});
  state.sample_count = count_in(object, "sample_count");
  state.batch_size = count_in(object, "batch_size");
  state.best_loss = real_in(object.at("best_loss"));
  state.epochs_since_best = count_in(object, "epochs_since_best");
  return state;
}

void add_weights(Program& program, const std::vector<Program::Weight>& more) {
  std::vector<int> sources;
  sources.reserve(program.source_count() + more.size());
  for (int value = 0; value < program.source_count(); ++value) sources.push_back(value);
  for (std::size_t k = 0; k < more.size(); ++k) sources.push_back(static_cast<int>(program.last_use.size() + k));
  program.weights.insert(program.weights.end(), more.begin(), more.end());
  renumber(program, sources);
  program.check_names();
}

bool have_same_bytes(const NDArray& a, const NDArray& b) {
  const NDArray first = a.contiguous();
  const NDArray second = b.contiguous();
  return a.size() == 0 || std::memcmp(first.strided_data(), second.strided_data(), a.byte_size()) == 0;
}

class StoredArrays {
 public:
  explicit StoredArrays(const Program& program) {
    for (const Program::Weight& weight : program.weights) arrays_.emplace(weight.name, weight.checked());
  }

  const NDArray& get(const std::string& name, const NDArray& like) const {
    const auto found = arrays_.find(name);
    require(found != arrays_.end(), "it is of another model or other frozen weights: it has no '", name, "'");
    require(found->second.spec() == like.spec(), "it is of another model: its '", name, "' is ", found->second.spec(),
            ", not ", like.spec());
    return found->second;
  }
  /// The file will be replaced, so nothing may go on pointing into it.
  NDArray copy(const std::string& name, const NDArray& like) const { return get(name, like).dup().to(like.device()); }

 private:
  NamedArrays arrays_;
};

}  // namespace

void Trainer::save_checkpoint(const std::filesystem::path& path) const {
  const State& state = *state_;
  if (state.team.rank() != 0) return;
  const TrainingState& now = state.now;
  std::vector<Program::Weight> more;
  more.reserve(now.updater_states.size() + (2 * state.trained.size()));
  const std::size_t keys = state.updater.state_keys().size();
  for (std::size_t k = 0; k < now.updater_states.size(); ++k) {
    more.push_back({state.state_name(k / keys, k % keys), now.updater_states[k], WeightRole::kState});
  }
  for (std::size_t k = 0; k < state.trained.size(); ++k) {
    const Program::Weight& weight = state.model.weights[state.trained[k]];
    if (is_half(weight.array.dtype()))
      more.push_back({text(weight.name, kMasterSuffix), now.weights[k], WeightRole::kState});
    if (!now.best_weights.empty())
      more.push_back({text(weight.name, kBestSuffix), now.best_weights[k], WeightRole::kState});
  }
  Program program = state.current_program();
  add_weights(program, more);
  program.metadata[kCheckpointKey] = to_json(now, state.options.updater).dump();
  write_ndg(program, path);
}

void Trainer::load_checkpoint(const std::filesystem::path& path) {
  const Team& team = state_->team;
  team.together([&] {
    if (team.rank() == 0) state_->read_checkpoint(path);
    team.meet("loads a checkpoint");
    if (!team.is_alone()) state_->take_state_of_first();
    state_->is_untouched = false;
  });
}

void Trainer::State::take_state_of_first() {
  Json own = to_json(now, options.updater);
  own["earlier"] = std::array{updater.earlier().steps, updater.earlier().epochs};
  const Json object = parse_json(team.of_first(own.dump()));
  TrainingState next = state_in(object);
  const auto take = [&](Arrays& to, const Arrays& from) {
    for (const NDArray& array : from) to.push_back(team.of_first(array, device));
  };
  take(next.weights, now.weights);
  take(next.updater_states, now.updater_states);
  if (object.at("has_best").get<bool>()) take(next.best_weights, team.rank() == 0 ? now.best_weights : now.weights);
  updater.set_earlier({object.at("earlier").at(0).get<int64_t>(), object.at("earlier").at(1).get<int64_t>()});
  now = std::move(next);
}

void Trainer::State::read_checkpoint(const std::filesystem::path& path) {
  const Program program = load_model(path);
  try {
    const auto stored = program.metadata.find(kCheckpointKey);
    require(stored != program.metadata.end(), "it is a model, not a checkpoint");
    const Json object = parse_json(stored->second);
    const int64_t version = count_in(object, "version");
    require(version == kCheckpointVersion, "it has checkpoint version ", version,
            ", and this ndops reads up to version ", kCheckpointVersion);
    const auto& its_updater = object.at("updater").get_ref<const std::string&>();
    require(its_updater == options.updater, "it is of the updater ", its_updater, ", not ", options.updater);

    TrainingState next = state_in(object);
    const StoredArrays arrays(program);
    const std::set<std::size_t> changing(trained.begin(), trained.end());
    for (std::size_t k = 0; k < model.weights.size(); ++k) {
      const Program::Weight& weight = model.weights[k];
      const NDArray& stored_weight = arrays.get(weight.name, weight.array);
      require(changing.contains(k) || have_same_bytes(stored_weight, weight.array), "its '", weight.name,
              "', which this training leaves alone, differs from the model's; load the checkpoint as the model");
    }
    for (std::size_t k = 0; k < trained.size(); ++k) {
      const Program::Weight& weight = model.weights[trained[k]];
      const NDArray& like = now.weights[k];
      next.weights.push_back(arrays.copy(text(weight.name, is_half(weight.array.dtype()) ? kMasterSuffix : ""), like));
      if (object.at("has_best").get<bool>())
        next.best_weights.push_back(arrays.copy(text(weight.name, kBestSuffix), like));
    }
    const std::size_t keys = updater.state_keys().size();
    for (std::size_t k = 0; k < now.updater_states.size(); ++k) {
      next.updater_states.push_back(arrays.copy(state_name(k / keys, k % keys), now.updater_states[k]));
    }
    // The trainer's own model may be this very checkpoint, whose counts include the training that goes on now.
    const StoredCounts total = stored_counts(program);
    const StoredCounts earlier{total.steps - (next.steps - next.first_step), total.epochs - std::ssize(next.epochs)};
    if (total.steps > 0 && earlier.steps >= 0 && earlier.epochs >= 0) updater.set_earlier(earlier);
    now = std::move(next);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::kInvalidArgument) throw;
    fail_on_file("resume from", path, error.cause());
  } catch (const Json::exception& error) {
    fail_on_file("resume from", path, "its record of the training is malformed: ", error.what());
  }
}

}  // namespace ndops
