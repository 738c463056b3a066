// Prints the CPU time and the memory that each job takes at its usual size and at ten times that, on one thread.
// Arguments are parts of the names of the jobs to run.

#include <fmt/format.h>
#include <malloc.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <ctime>
#include <fstream>
#include <ndops/ndops.hpp>

#include "jobs.h"

namespace ndops::bench {
namespace {

constexpr int kTries = 3;

struct Cost {
  double milliseconds;
  double mebibytes;
};

double status_in_mebibytes(std::string_view key) {
  std::ifstream status("/proc/self/status");
  double kibibytes = 0;
  for (std::string word; status >> word && word != key;) {
  }
  status >> kibibytes;
  return kibibytes / 1024;
}

Cost cost_here(const Job& job, int size, const std::filesystem::path& file) {
  set_thread_count(1);
  job.prepare(2, file)();  // what a process does only once
  const std::function<void()> work = job.prepare(size, file);
  host_allocator().release_cached();
  malloc_trim(0);
  std::ofstream("/proc/self/clear_refs") << 5;  // lowers the peak to what is resident
  const double resident = status_in_mebibytes("VmRSS:");
  const std::clock_t start = std::clock();
  work();
  const double seconds = static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
  return {1000 * seconds, status_in_mebibytes("VmHWM:") - resident};
}

/// The best of a few new processes, so that neither size finds plans or memory that the other left.
Cost cost_of(const Job& job, int size) {
  static auto* const shared =
      static_cast<Cost*>(mmap(nullptr, sizeof(Cost), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
  const std::filesystem::path file = std::filesystem::temp_directory_path() / text("ndops_scaling_", getpid());
  Cost best{};
  for (int attempt = 0; attempt < kTries; ++attempt) {
    std::fflush(stdout);
    if (fork() == 0) {
      *shared = cost_here(job, size, file);
      std::_Exit(0);
    }
    int status = -1;
    wait(&status);
    std::filesystem::remove(file);
    require(status == 0, "'", job.name, "' failed at size ", size);
    if (attempt == 0 || shared->milliseconds < best.milliseconds) best = *shared;
  }
  return best;
}

void report(const Job& job) {
  const Cost usual = cost_of(job, job.usual_size);
  const Cost large = cost_of(job, 10 * job.usual_size);
  // Below this, whole pages decide the figure.
  const bool has_memory = usual.mebibytes >= 0.5;
  fmt::print("| {} | {} | {:.1f} | {:.1f} | {:.1f} | {} |\n", job.name, 10 * job.usual_size, large.milliseconds,
             large.milliseconds / usual.milliseconds, large.mebibytes,
             has_memory ? fmt::format("{:.1f}", large.mebibytes / usual.mebibytes) : "");
}

}  // namespace
}  // namespace ndops::bench

int main(int argc, char** argv) try {
  using namespace ndops::bench;
  const std::vector<std::string_view> wanted(argv + 1, argv + argc);
  fmt::print("| Work | Size | CPU, ms | Over a tenth's | Memory, MiB | Over a tenth's |\n|---|--:|--:|--:|--:|--:|\n");
  for (const std::vector<Job>& jobs : {graph_jobs(), op_jobs(), file_jobs()}) {
    for (const Job& job : jobs) {
      const auto names_it = [&](std::string_view part) {
        return std::string_view(job.name).find(part) != std::string_view::npos;
      };
      if (wanted.empty() || std::ranges::any_of(wanted, names_it)) report(job);
    }
  }
  return 0;
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return 1;
}
