#include "array/launcher.h"

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <string_view>

namespace ndops {
namespace {

std::string_view setting(const char* variable) {
  const char* const value = std::getenv(variable);
  return value != nullptr ? value : "";
}

int leading_number(std::string_view text, int fallback) {
  std::from_chars(text.data(), text.data() + text.size(), fallback);
  return fallback;
}

/// Slurm writes "4(x2),3" for two machines with 4 tasks and one with 3.
int slurm_tasks_here() {
  std::string_view list = setting("SLURM_STEP_TASKS_PER_NODE");
  for (int machine = std::max(leading_number(setting("SLURM_NODEID"), 0), 0); !list.empty();) {
    const std::string_view entry = list.substr(0, list.find(','));
    const std::size_t times = entry.find('x');
    machine -= times == std::string_view::npos ? 1 : std::max(leading_number(entry.substr(times + 1), 1), 1);
    if (machine < 0) return leading_number(entry, 1);
    list.remove_prefix(std::min(entry.size() + 1, list.size()));
  }
  return 1;
}

Launched read_variables() {
  const auto number = [](const char* variable) { return leading_number(setting(variable), -1); };
  // Slurm comes last, since mpirun may run inside its step. SLURM_NTASKS is also set in a batch script's lone process.
  for (Launched job :
       {Launched{number("OMPI_COMM_WORLD_RANK"), number("OMPI_COMM_WORLD_SIZE"), number("OMPI_COMM_WORLD_LOCAL_SIZE")},
        Launched{number("PMI_RANK"), number("PMI_SIZE"), number("MPI_LOCALNRANKS")},
        Launched{number("SLURM_PROCID"), number("SLURM_STEP_NUM_TASKS"), -1}}) {
    if (job.rank < 0 || job.rank >= job.count) continue;
    if (job.on_this_machine < 1) job.on_this_machine = std::clamp(slurm_tasks_here(), 1, job.count);
    return job;
  }
  return {};
}

}  // namespace

const Launched& launched() {
  static const Launched job = read_variables();
  return job;
}

bool is_switched_off(const char* variable) {
  const std::string_view value = setting(variable);
  return value == "0" || value == "false" || value == "off" || value == "no";
}

}  // namespace ndops
