#include <CLI/CLI.hpp>
#include <csignal>
#include <cstdio>
#include <iostream>

#include "commands.h"
#include "data_commands.h"
#include "named_options.h"
#include "ndops/array/device.h"
#include "ndops/array/error.h"
#include "ndops/array/parallel.h"
#include "ndops/array/version.h"
#include "ndops/ops/registry.h"
#include "run_limits.h"
#include "wording.h"

namespace ndops::cli {
namespace {

constexpr int kFailure = 1;
constexpr int kUsageError = 2;

/// The subcommands, and the variables that their options fill in.
class CommandLine {
 public:
  CommandLine() {
    app_.set_version_flag("--version", text("ndops ", version()));
    app_.require_subcommand(0, 1);
    app_.footer("Run 'ndops SUBCOMMAND --help' for its options.");
    add_run();
    add_inspect();
    add_convert();
    add_bench();
    define_data(app_.add_subcommand("data", "Show how a CSV file is understood: its columns, types, counts and means"));
    define_train(with_limits(add_command("train", "Train a new model on a table, or any model on more data")));
    define_predict(with_limits(add_command("predict", "Predict for each row of a table")));
    add_ops();
    app_.add_subcommand("info", "Show the instruction set, BLAS, threads and devices in use")->callback(show_info);
  }

  int run(int argc, char** argv) {
    try {
      app_.parse(argc, argv);
    } catch (const CLI::ParseError& error) {
      return app_.exit(error) == 0 ? 0 : kUsageError;
    } catch (Error& error) {
      limits_.explain(error);
      throw;
    }
    if (!app_.get_subcommands().empty()) return 0;
    std::cerr << app_.help();
    return kUsageError;
  }

 private:
  static CLI::Option* add_repeated(CLI::App* command, const char* flags, Texts& values, const char* form,
                                   const std::string& help) {
    return command->add_option(flags, values, help + "; may be repeated")->type_name(form)->allow_extra_args(false);
  }

  CLI::App* add_command(const char* name, const char* help) {
    CLI::App* const command = app_.add_subcommand(name, help);
    add_repeated(command, "--ops-library", libraries_, "FILE.so", "A shared library that declares more ops");
    command->parse_complete_callback([this] {
      for (const std::string& library : libraries_) load_ops_library(library);
      limits_.apply();
    });
    return command;
  }

  CLI::App* with_limits(CLI::App* command) {
    limits_.add_to(command);
    return command;
  }

  CLI::App* add_model_command(const char* name, const char* help, const std::string& example) {
    CLI::App* const command = add_command(name, help);
    command->add_option("MODEL", model_.path, "An .ndg, ONNX or SameDiff file")->required();
    command->footer("Example: ndops " + example);
    return command;
  }

  void add_pass_option(CLI::App* command) {
    add_repeated(command, "--disable", model_.disabled_passes, "PASS", "Switch a pass of the planner off")
        ->delimiter(',')
        ->check(CLI::IsMember(pass_names()));
  }

  void add_shape_options(CLI::App* command) {
    add_repeated(command, "--shape", model_.shapes, "NAME=2,3", "An input's shape; by default unknown extents are 1");
    add_repeated(command, "--dim", model_.dims, "AXIS=8", "The extent of the axes with that name");
  }

  void add_running_options(CLI::App* command, const std::function<void()>& work) {
    add_repeated(command, "-i,--input", model_.inputs, "NAME=FILE.npy",
                 "An input, or FILE.npz for several by name; a lone input needs no name");
    add_repeated(command, "--output", model_.outputs, "NAME", "Compute only this, which may be any named value");
    command->add_option("--device", device_, "cpu (the default), cuda or cuda:N")->type_name("DEVICE");
    command->add_option("--threads", threads_, "The most threads to use (default: all CPUs)")->type_name("N");
    add_pass_option(command);
    limits_.add_to(command);
    command->callback([this, work] {
      set_thread_count(threads_);
      const DeviceScope scope(parse_device(device_));
      work();
    });
  }

  void add_run() {
    CLI::App* const command = add_model_command("run", "Run a model on arrays from .npy or .npz files",
                                                "run digits.ndg --input images=images.npy --output-dir out");
    add_running_options(command, [this] { run_model(model_, target_); });
    command->add_option("-o,--output-dir", target_, "Write each output to DIR/NAME.npy instead of printing it")
        ->type_name("DIR");
    command->add_flag("--check-nan", model_.check_nan, "Fail at the first node that gives a NaN, and name it");
  }

  void add_inspect() {
    CLI::App* const command = add_model_command("inspect", "Show a model's inputs, outputs, ops, weights and plan",
                                                "inspect model.onnx --dim batch=8");
    add_shape_options(command);
    add_pass_option(command);
    command->add_flag("--weights", inspect_.lists_weights, "List every weight");
    command->add_flag("--values", inspect_.lists_values, "List every value that --output can name");
    command->add_flag("--dot", inspect_.prints_dot, "Print only a picture, for Graphviz")
        ->excludes("--shape", "--dim", "--disable", "--weights", "--values");
    command->callback([this] { inspect_model(model_, inspect_); });
  }

  void add_convert() {
    CLI::App* const command =
        add_model_command("convert", "Save a model as an .ndg file", "convert model.onnx -o model.ndg");
    command->add_option("OUT,-o,--output", target_, "The file to write")->type_name("FILE.ndg")->required();
    command->callback([this] { convert_model(model_.path, target_); });
  }

  void add_bench() {
    CLI::App* const command = add_model_command("bench", "Time a model, on inputs that are given or made up",
                                                "bench model.onnx --dim batch=8 --profile");
    add_running_options(command, [this] { bench_model(model_, bench_); });
    add_shape_options(command);
    command->add_option("--runs", bench_.runs, "Stop after this many warm runs")->type_name("N")->check(above_zero());
    command->add_option("--seconds", bench_.seconds, "Stop after this long (default: 2, without --runs)")
        ->type_name("S")
        ->check(above_zero());
    command->add_flag("--profile", bench_.profiles, "Also show the time of each op, and write a Chrome trace");
    command->add_option("--trace", bench_.trace_file, "Profile, and write the trace here, not to ./MODEL.trace.json")
        ->type_name("FILE.json");
  }

  void add_ops() {
    CLI::App* const command = add_command("ops", "List the ops, or describe one");
    command->add_option("NAME", op_, "An op's name or alias");
    command->add_flag("--json", as_json_, "Print a JSON list with an entry for each op");
    command->callback([this] { show_ops(op_, as_json_); });
  }

  CLI::App app_{"Run, train, inspect, convert and time .ndg, ONNX and SameDiff models.", "ndops"};
  Texts libraries_;
  RunLimits limits_;
  ModelOptions model_;
  InspectOptions inspect_;
  BenchOptions bench_;
  std::string target_;
  std::string device_ = "cpu";
  int threads_ = 0;
  std::string op_;
  bool as_json_ = false;
};

}  // namespace
}  // namespace ndops::cli

int main(int argc, char** argv) {
  std::signal(SIGXFSZ, SIG_IGN);  // a file that passes `ulimit -f` is then an error like any other
  try {
    const int status = ndops::cli::CommandLine().run(argc, argv);
    ndops::require(std::fflush(stdout) == 0 && std::ferror(stdout) == 0, "can't write to standard output");
    return status;
  } catch (const std::exception& error) {
    std::fflush(stdout);
    std::cerr << "ndops: " << ndops::cli::printable_lines(error.what()) << '\n';
    return ndops::cli::kFailure;
  }
}
