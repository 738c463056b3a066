#include "data_commands.h"

#include "named_options.h"
#include "ndops/array/parallel.h"
#include "table_report.h"
#include "train_command.h"

namespace ndops::cli {
namespace {

struct TrainFlags {
  TrainArguments arguments;
  NamedOptions<CsvOptions> csv;
  NamedOptions<TrainOptions> training;
  std::vector<int64_t> hidden;
  std::string task;
  std::string validation_file;
  int threads = 0;
};

void add_table_flags(CLI::App* command, TrainFlags& flags, CLI::Option* data) {
  TableOptions& table = flags.arguments.table;
  command->add_option("--target", table.target, "The column to predict, by name or number from 1")->type_name("COL");
  command->add_option("--task", flags.task, "What the target holds; by default, what it looks like")
      ->check(CLI::IsMember({"classes", "regression"}));
  command->add_option("--hidden", flags.hidden, "The widths of the hidden layers (default: 128,64); 0 for none")
      ->type_name("64,32")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->excludes(data);
  command->add_option("--dropout", table.dropout, "The share of hidden units that each step drops")
      ->type_name("SHARE")
      ->excludes(data);
  CLI::Option* const file =
      command->add_option("--validation", flags.validation_file, "Data to validate on")->type_name("FILE");
  command->add_option("--validation-share", table.validation_share, "Validates on this share of the data")
      ->type_name("SHARE")
      ->excludes(file);
}

void add_model_flags(CLI::App* command, TrainArguments& arguments, CLI::Option* data) {
  const auto add = [&](const char* flag, auto& value, const char* form, const char* help) {
    return command->add_option(flag, value, help)->type_name(form)->needs(data)->group(data->get_group());
  };
  add("--labels", arguments.labels, "FILE", "The classes or numbers to predict, in any of those formats");
  add("--validation-labels", arguments.validation_labels, "FILE", "The same for --validation")->needs("--validation");
  add("--key", arguments.arrays.key, "NAME", "The samples' array in an .npz file");
  add("--label-key", arguments.arrays.label_key, "NAME", "The targets' array in an .npz file");
  add("--scale", arguments.arrays.scale, "X", "Multiplies samples from arrays; the model doesn't keep it");
  command->add_flag("--standardize", arguments.standardizes, "Standardises the samples, as a part of the model")
      ->needs(data)
      ->group(data->get_group());
}

void run_train(TrainFlags& flags) {
  TrainArguments& arguments = flags.arguments;
  TableOptions& table = arguments.table;
  if (arguments.data.empty() && table.target.empty()) throw CLI::RequiredError("--target, or for a model --data,");
  table.csv = flags.csv.applied_to({});
  table.training = flags.training.given();
  table.validation_file = flags.validation_file;
  if (!flags.task.empty()) table.task = flags.task == "classes" ? TableTask::kClasses : TableTask::kRegression;
  if (!flags.hidden.empty())
    table.hidden = flags.hidden == std::vector<int64_t>{0} ? Dims() : Dims(IntSpan(flags.hidden));
  set_thread_count(flags.threads);
  train(arguments);
}

}  // namespace

void define_data(CLI::App* command) {
  const auto path = std::make_shared<std::string>();
  const auto csv = std::make_shared<NamedOptions<CsvOptions>>();
  command->add_option("FILE", *path, "A CSV file")->required();
  csv->add_to(command, "Reading CSV");
  command->footer("Example: ndops data houses.csv");
  command->callback([path, csv] { show_table(*path, csv->applied_to({})); });
}

void define_train(CLI::App* command) {
  const auto flags = std::make_shared<TrainFlags>();
  TrainArguments& arguments = flags->arguments;
  command->add_option("FILE", arguments.source, "A CSV table, or with --data an .ndg, ONNX or SameDiff model")
      ->required();
  command->add_option("-o,--out", arguments.destination, "The trained model")->type_name("FILE.ndg")->required();
  CLI::Option* const data = command->add_option("--data", arguments.data, "The samples: a CSV, .npy, .npz or IDX file")
                                ->type_name("FILE")
                                ->group("For a model");
  add_table_flags(command, *flags, data);
  command->add_option("--threads", flags->threads, "The most threads to use (default: all CPUs)")->type_name("N");
  command->add_flag("-q,--quiet", arguments.is_quiet, "Print only notes and errors");
  add_model_flags(command, arguments, data);
  flags->training.add_to(command, "Training");
  flags->csv.add_to(command, "Reading CSV");
  command->footer(
      "Examples: ndops train houses.csv --target price -o houses.ndg\n"
      "          ndops train model.onnx --data x.npy --labels y.npy --loss cross_entropy --epochs 5 -o tuned.ndg");
  command->callback([flags] { run_train(*flags); });
}

void define_predict(CLI::App* command) {
  struct Flags {
    std::string model, table, destination;
    NamedOptions<CsvOptions> csv;
  };
  const auto flags = std::make_shared<Flags>();
  command->add_option("MODEL", flags->model, "A model that was trained on a table")->required();
  command->add_option("TABLE", flags->table, "A CSV file with the model's columns")->required();
  command->add_option("-o,--out", flags->destination, "Write the predictions here instead of printing them")
      ->type_name("FILE.csv");
  flags->csv.add_to(
      command, "Reading CSV",
      {"text_columns", "number_columns", "dtype", "features", "ignore", "label", "responses", "classes", "missing"});
  command->footer("Example: ndops predict houses.ndg new.csv -o prices.csv");
  command->callback([flags] { predict(flags->model, flags->table, flags->destination, flags->csv.applied_to({})); });
}

}  // namespace ndops::cli
