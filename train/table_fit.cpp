// The numbers here were chosen on the tables of bench/python/tables.py.

#include "train/table_fit.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

#include "ndops/data/readers.h"
#include "train/table_description.h"

namespace ndops::table {
namespace {

using Settings = std::map<std::string, std::string>;

/// `l2` times the number of rows, so that more rows outweigh the penalty.
constexpr std::array kPenalties = {0.02, 0.1, 0.5, 2.5, 10.0, 30.0};
constexpr std::size_t kUsualPenalty = 2;
/// Trials go on with further folds until they have been judged on this many rows.
constexpr int64_t kEnoughJudgedRows = 500;
constexpr int64_t kFolds = 5;

TrainOptions options_for(const Reader& training, bool validates, double penalty, const Settings& settings) {
  constexpr int64_t kFewestSteps = 1000;
  constexpr int64_t kMostSteps = 50000;
  constexpr int64_t kUsualEpochs = 60;
  constexpr int64_t kFewestEpochs = 5;
  const int64_t rows = training.sample_count();
  TrainOptions options;
  options.loss = training.class_count() > 0 ? "cross_entropy" : "mse";
  options.output = kScores;
  options.learning_rate = 0.005;
  options.schedule = "cosine";
  options.batch_size = std::clamp<int64_t>(rows / 32, 32, 256);
  options.loader_threads = 0;
  options.l2 = penalty / static_cast<double>(rows);
  for (const auto& [name, value] : settings) options.set(name, value);

  const int64_t batches = ((rows - 1) / options.batch_size) + 1;
  if (!settings.contains("epochs")) {
    options.epochs = std::max(std::clamp(kUsualEpochs * batches, kFewestSteps, kMostSteps) / batches, kFewestEpochs);
  }
  // The falling rate brings its gain late, so this only goes back to the best epoch.
  if (validates && !settings.contains("patience")) options.patience = options.epochs;
  return options;
}

/// The accuracy, or R squared.
double score_of(const Graph& model, const ReaderPtr& reader, const TrainOptions& trained_with) {
  const bool has_classes = reader->class_count() > 0;
  TrainOptions options;
  options.loss = has_classes ? "cross_entropy" : "mse";
  options.output = kScores;
  options.device = trained_with.device;
  options.data_parallel = trained_with.data_parallel;
  options.batch_size = 1024;
  options.loader_threads = 0;
  const Metrics metrics = Trainer(model, options).evaluate(reader);
  if (has_classes) return metrics.accuracy.value_or(0);
  double mean = 0;
  double variance = 0;
  for (int64_t index = 0; index < reader->sample_count(); ++index) {
    double value = 0;
    reader->fetch_response(index, kFloat64, &value);
    const double step = value - mean;
    mean += step / static_cast<double>(index + 1);
    variance += step * (value - mean) / static_cast<double>(reader->sample_count());
  }
  return variance > 0 ? 1 - (metrics.loss / variance) : 0;
}

struct Trial {
  double penalty = 0;
  double loss = 0;
  double score = 0;
};

/// Cross-validation: each model is judged on a fifth of the rows, and trained on the rest.
Trial try_penalty(const Graph& model, const ReaderPtr& reader, double penalty, Settings settings) {
  for (const char* name : {"checkpoint", "metrics_file", "last_batch"}) settings.erase(name);
  std::vector<int64_t> classes(reader->sample_count());
  for (int64_t at = 0; at < std::ssize(classes) && reader->class_count() > 0; ++at)
    classes[at] = reader->fetch_label(at);
  const std::vector<int64_t> order = dealing_order(classes, options_for(*reader, false, penalty, settings).seed);

  Trial sums{penalty};
  int64_t judged = 0;
  for (int64_t fold = 0; fold < kFolds && judged < kEnoughJudgedRows; ++fold) {
    std::vector<int64_t> seen;
    std::vector<int64_t> unseen;
    for (int64_t at = 0; at < std::ssize(order); ++at) (at % kFolds == fold ? unseen : seen).push_back(order[at]);
    const ReaderPtr training = subset(reader, seen);
    const ReaderPtr held_out = subset(reader, unseen);
    training->load();
    Trainer trainer(model, options_for(*training, false, penalty, settings));
    trainer.fit({training});
    const auto weight = static_cast<double>(unseen.size());
    sums.loss += weight * trainer.evaluate(held_out).loss;
    sums.score += weight * score_of(trainer.model(), held_out, trainer.options());
    judged += std::ssize(unseen);
  }
  return {penalty, sums.loss / static_cast<double>(judged), sums.score / static_cast<double>(judged)};
}

/// Goes up from the usual penalty for as long as that helps, or else down.
Trial best_trial(const Graph& model, const ReaderPtr& reader, const Settings& settings) {
  Trial best = try_penalty(model, reader, kPenalties[kUsualPenalty], settings);
  for (const int direction : {1, -1}) {
    for (std::size_t at = kUsualPenalty + direction; at < kPenalties.size(); at += direction) {
      const Trial next = try_penalty(model, reader, kPenalties[at], settings);
      if (next.loss >= best.loss) break;
      best = next;
    }
    if (best.penalty != kPenalties[kUsualPenalty]) break;
  }
  return best;
}

/// Weights of the right shapes still mean nothing under another table's encodings.
void check_checkpoint(const Graph& model, const Settings& settings) {
  const auto path = settings.find("checkpoint");
  std::error_code ignored;
  if (path == settings.end() || !std::filesystem::exists(path->second, ignored)) return;
  const Graph stored = Graph::load(path->second);
  require(is_table_model(stored) && stored.metadata().at(kMetadataKey) == model.metadata().at(kMetadataKey),
          "can't resume from '", path->second,
          "': it was trained on other rows, columns or classes; remove it, or name another checkpoint");
}

}  // namespace

std::vector<int64_t> dealing_order(const std::vector<int64_t>& classes, std::uint64_t seed) {
  std::vector<int64_t> order(classes.size());
  std::iota(order.begin(), order.end(), 0);
  // std::shuffle differs between standard libraries.
  std::mt19937_64 random(seed);
  for (std::size_t left = order.size(); left > 1; --left) std::swap(order[left - 1], order[random() % left]);
  std::ranges::stable_sort(order, {}, [&](int64_t at) { return classes[at]; });
  return order;
}

TableResult fit_rows(const Graph& model, const Rows& rows, const Settings& settings, bool tunes,
                     const ProgressFunction& progress) {
  constexpr int64_t kFewestRowsToTune = 4 * kFolds;
  check_checkpoint(model, settings);
  std::optional<Trial> trial;
  if (tunes && !rows.validation && !settings.contains("l2") && rows.training->sample_count() >= kFewestRowsToTune) {
    trial = best_trial(model, rows.training, settings);
  }
  const TrainOptions options = options_for(*rows.training, rows.validation != nullptr,
                                           trial ? trial->penalty : kPenalties[kUsualPenalty], settings);
  Trainer trainer(model, options);
  trainer.fit({rows.training, rows.validation}, progress);
  TableResult result{trainer.model()};
  result.training_score = score_of(result.model, rows.training, options);
  if (trial) result.unseen_score = trial->score;
  if (rows.validation) result.unseen_score = score_of(result.model, rows.validation, options);
  return result;
}

}  // namespace ndops::table
