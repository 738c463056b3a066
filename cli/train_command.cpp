#include "train_command.h"

#include <fmt/format.h>
#include <unistd.h>

#include <iostream>

#include "ndops/data/standardization.h"
#include "ndops/train/processes.h"
#include "wording.h"

namespace ndops::cli {
namespace {

/// Says before the work, not after it, that its result couldn't be kept.
void check_destination(const std::filesystem::path& path, std::initializer_list<std::filesystem::path> inputs) {
  const std::filesystem::path folder = path.has_parent_path() ? path.parent_path() : ".";
  require(is_directory(folder), "can't write '", path.string(), "': there is no folder '", folder.string(), "'");
  require(!is_directory(path), "can't write '", path.string(), "': it is a directory");
  for (const std::filesystem::path& input : inputs) {
    std::error_code absent;
    require(!equivalent(path, input, absent), "writing '", path.string(), "' would replace an input");
  }
}

/// What the first process tells the user.
class Report {
 public:
  explicit Report(const TrainArguments& arguments) : is_shown_(process_rank() == 0), is_quiet_(arguments.is_quiet) {
    const auto checkpoint = arguments.table.training.find("checkpoint");
    if (checkpoint != arguments.table.training.end() && std::filesystem::exists(checkpoint->second)) {
      notes({text("resuming from '", checkpoint->second, "'")});
    }
  }

  void notes(const std::vector<std::string>& lines) const {
    if (!is_shown_) return;
    for (const std::string& text : lines) note(text);
  }

  void line(const std::string& text) const {
    if (is_shown_ && !is_quiet_) std::cout << printable(text) << '\n' << std::flush;
  }

  /// Of hundreds of short epochs, only about ten keep their line.
  ProgressFunction progress() const {
    if (!is_shown_ || is_quiet_) return {};
    const bool is_terminal = isatty(STDOUT_FILENO) != 0;
    return [bar = progress_bar(std::cout, is_terminal), unshown_seconds = 0.0](Progress progress) mutable {
      constexpr double kLongestSilence = 2;
      if (progress.ends_epoch) {
        unshown_seconds += progress.result.seconds;
        progress.ends_epoch = progress.epochs <= 20 || progress.epoch % (progress.epochs / 10) == 0 ||
                              progress.epoch == progress.epochs || unshown_seconds > kLongestSilence;
        if (progress.ends_epoch) unshown_seconds = 0;
      }
      return bar(progress);
    };
  }

  void save(const Graph& model, const std::string& path, const std::string& result) const {
    if (!is_shown_) return;
    if (!is_quiet_ && isatty(STDOUT_FILENO) != 0) std::cout << "\r\033[K";
    model.save(path);
    line(result);
    line("wrote " + path);
  }

 private:
  bool is_shown_;
  bool is_quiet_;
};

void fit_table(const TableTrainer& trainer, const TrainArguments& arguments) {
  const Report report(arguments);
  report.notes(trainer.notes());
  report.line(trainer.summary());
  const TableResult result = trainer.fit(report.progress());
  const bool has_classes = trainer.task() == TableTask::kClasses;
  const auto shown = [&](double score) {
    return has_classes ? fmt::format("{:.2f}%", 100 * score) : fmt::format("{:.4f}", score);
  };
  report.save(result.model, arguments.destination,
              text(has_classes ? "accuracy " : "R squared ", shown(result.training_score), " on the training rows",
                   result.unseen_score ? text(", ", shown(*result.unseen_score), " on held-out rows") : ""));
}

void fit_model(Graph model, const TrainArguments& arguments) {
  const Report report(arguments);
  const TableOptions& flags = arguments.table;
  TrainOptions options = TrainOptions::of(model);
  for (const auto& [name, value] : flags.training) options.set(name, value);

  std::vector<std::string> notes;
  FitData data{open_samples(arguments, arguments.data, arguments.labels, {}, notes)};
  data.training->load();
  const std::vector<std::string> classes = data.training->class_names();
  bool are_numbers = true;
  for (std::size_t at = 0; at < classes.size(); ++at) are_numbers = are_numbers && classes[at] == text(at);
  if (!are_numbers) notes.push_back(fmt::format("the classes, from 0, are {}", fmt::join(classes, ", ")));
  if (!flags.validation_file.empty()) {
    require(arguments.labels.empty() || !arguments.validation_labels.empty(), "--validation needs --validation-labels");
    data.validation = open_samples(arguments, flags.validation_file, arguments.validation_labels,
                                   are_numbers ? std::vector<std::string>() : classes, notes);
  } else if (flags.validation_share.value_or(0) != 0) {
    const DataSplit split = split_samples(data.training, *flags.validation_share, options.seed);
    data = {split.training, split.validation};
  }
  report.notes(notes);
  if (arguments.standardizes) model = with_standardization(model, fit_standardization(data.training), options.input);

  Trainer trainer(model, options);
  const std::vector<EpochResult> epochs = trainer.fit(data, report.progress());
  // After early stopping, the last epoch's figures aren't those of the weights that are kept.
  const std::string validation = data.validation ? "; validation " + to_string(trainer.evaluate(data.validation)) : "";
  report.save(trainer.model(), arguments.destination,
              text("trained for ", counted(std::ssize(epochs), "epoch"), " on ",
                   counted(data.training->sample_count(), "sample"), validation));
}

}  // namespace

void train(const TrainArguments& arguments) {
  const bool is_table = arguments.data.empty();
  if (process_rank() == 0) {
    check_destination(arguments.destination, {is_table ? arguments.source : arguments.data, arguments.labels,
                                              arguments.table.validation_file, arguments.validation_labels});
    const auto metrics = arguments.table.training.find("metrics_file");
    if (metrics != arguments.table.training.end() && !metrics->second.empty()) {
      check_destination(metrics->second, {arguments.source, arguments.data, arguments.labels,
                                          arguments.table.validation_file, arguments.validation_labels});
    }
  }
  if (is_table) return fit_table(TableTrainer(arguments.source, arguments.table), arguments);
  const Graph model = Graph::load(arguments.source);
  if (!is_table_model(model)) return fit_model(model, arguments);
  require(arguments.labels.empty() && !arguments.standardizes && arguments.arrays.scale == 1, "'", arguments.source,
          "' was trained on a table, and has its own target and scaling; give only --data");
  fit_table(TableTrainer(model, arguments.data, arguments.table), arguments);
}

void predict(const std::string& model, const std::string& table, const std::string& destination,
             const CsvOptions& options) {
  if (process_rank() != 0) return;
  if (!destination.empty()) check_destination(destination, {model, table});
  const TablePredictions predictions = predict_table(Graph::load(model), table, options);
  for (const std::string& line : predictions.notes) note(line);
  if (!destination.empty()) return predictions.save(destination);
  const std::string csv = predictions.to_csv();
  fmt::print("{}", isatty(STDOUT_FILENO) != 0 ? printable_lines(csv) : csv);
}

}  // namespace ndops::cli
