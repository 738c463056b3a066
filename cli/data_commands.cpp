#include "data_commands.h"

#include "data_command.h"
#include "named_options.h"

namespace ndops::cli {

void define_data(CLI::App* command) {
  const auto path = std::make_shared<std::string>();
  const auto csv = std::make_shared<NamedOptions<CsvOptions>>();
  command->add_option("FILE", *path, "A CSV file")->required();
  csv->add_to(command, "Reading CSV");
  command->footer("Example: ndops data houses.csv");
  command->callback([path, csv] { show_table(*path, csv->applied_to({})); });
}

}  // namespace ndops::cli
