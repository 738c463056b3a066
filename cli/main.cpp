#include <CLI/CLI.hpp>
#include <cstdio>
#include <iostream>

#include "commands.h"
#include "ndops/array/device.h"
#include "ndops/array/error.h"
#include "ndops/array/parallel.h"
#include "ndops/array/version.h"
#include "ndops/ops/registry.h"

namespace {

constexpr int kFailure = 1;
constexpr int kUsageError = 2;

int run_command(int argc, char** argv) {
  CLI::App app("Inspect and run ndops graphs, and look up ops.", "ndops");
  app.set_version_flag("--version", ndops::text("ndops ", ndops::version()));
  app.require_subcommand(0, 1);
  app.footer("Run 'ndops SUBCOMMAND --help' for its options.");

  std::vector<std::string> libraries;
  const auto takes_op_libraries = [&](CLI::App* command) {
    command->add_option("--ops-library", libraries, "A shared library that declares more ops; may be repeated")
        ->type_name("FILE.so")
        ->allow_extra_args(false);
    command->parse_complete_callback([&] {
      for (const std::string& library : libraries) ndops::load_ops_library(library);
    });
    return command;
  };

  std::string name;
  bool as_json = false;
  CLI::App* const ops = takes_op_libraries(app.add_subcommand("ops", "List the ops, or describe one"));
  ops->add_option("NAME", name, "An op's name or alias");
  ops->add_flag("--json", as_json, "Print a JSON list with an entry for each op");
  ops->callback([&] { ndops::cli::show_ops(name, as_json); });

  std::string model;
  CLI::App* const inspect =
      takes_op_libraries(app.add_subcommand("inspect", "Show a model's inputs, outputs, weights and ops"));
  inspect->add_option("MODEL", model, "An .ndg file")->required();
  inspect->callback([&] { ndops::cli::inspect_model(model); });

  std::vector<std::string> inputs;
  std::string output_dir;
  std::string device = "cpu";
  int threads = 0;
  CLI::App* const run = takes_op_libraries(app.add_subcommand("run", "Run a model on arrays from .npy files"));
  run->add_option("MODEL", model, "An .ndg file")->required();
  run->add_option("-i,--input", inputs, "One for each input of the model; a lone input needs no name")
      ->type_name("NAME=FILE.npy")
      ->allow_extra_args(false);
  run->add_option("-o,--output-dir", output_dir, "Write each output to DIR/NAME.npy instead of printing it")
      ->type_name("DIR");
  run->add_option("--device", device, "cpu (the default), cuda or cuda:N")->type_name("DEVICE");
  run->add_option("--threads", threads, "The most threads to use (default: all CPUs)")->type_name("N");
  run->footer("Example: ndops run digits.ndg --input images=images.npy --output-dir out");
  run->callback([&] {
    ndops::set_thread_count(threads);
    const ndops::DeviceScope scope(ndops::parse_device(device));
    ndops::cli::run_model(model, inputs, output_dir);
  });

  app.add_subcommand("info", "Show the instruction set, BLAS, threads and devices in use")
      ->callback(ndops::cli::show_info);

  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kUsageError;
  }
  if (!app.get_subcommands().empty()) return 0;
  std::cerr << app.help();
  return kUsageError;
}

}  // namespace

int main(int argc, char** argv) {
  try {
    const int status = run_command(argc, argv);
    ndops::require(std::fflush(stdout) == 0, "can't write to standard output");
    return status;
  } catch (const std::exception& error) {
    std::cerr << "ndops: " << error.what() << '\n';
    return kFailure;
  }
}
