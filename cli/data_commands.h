#pragma once

#include <CLI/CLI.hpp>

// The subcommands that take data. Each function fills in one that has been made, and sets what it does.

namespace ndops::cli {

void define_data(CLI::App* command);
void define_train(CLI::App* command);
void define_predict(CLI::App* command);

}  // namespace ndops::cli
