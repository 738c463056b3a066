#include "support/seeded_trials.h"

#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <cstring>
#include <iostream>

#include "support/support.h"

namespace ndops::test {
namespace {

std::uint64_t setting(const char* name, std::uint64_t fallback) {
  const char* const value = std::getenv(name);
  return value != nullptr && *value != '\0' ? std::stoull(value) : fallback;
}

void store(std::string_view words, std::array<char, 2000>& place) {
  place[words.copy(place.data(), place.size() - 1)] = 0;
}

/// SIGPROF ends the process after that much CPU time, and SIGALRM if it waits for far longer.
void set_deadline(std::uint64_t seconds) {
  const itimerval timer{{}, {static_cast<time_t>(seconds), 0}};
  setitimer(ITIMER_PROF, &timer, nullptr);
  alarm(30 * seconds);
}

[[noreturn]] void run_in_child(std::uint64_t end, const SeededTrial& trial, TrialLog& log) {
  const std::uint64_t seconds = setting("NDOPS_TRIAL_SECONDS", 30);
  for (; log.seed < end; ++log.seed) {
    set_deadline(seconds);
    log.announce("before any call");
    std::string problem;
    try {
      problem = trial(log.seed, log);
    } catch (const std::exception& error) {
      problem = text("the trial threw: ", error.what());
    }
    store(problem, log.problem);
    if (!problem.empty()) _exit(1);
  }
  set_deadline(0);
  std::exit(0);  // lets LeakSanitizer look
}

std::string why_it_ended(int status, const TrialLog& log) {
  if (log.problem[0] != 0) return log.problem.data();
  if (!WIFSIGNALED(status)) return text("the process exited with ", WEXITSTATUS(status));
  const int signal = WTERMSIG(status);
  return signal == SIGPROF || signal == SIGALRM ? "it hangs" : text("the process got the signal ", strsignal(signal));
}

}  // namespace

void TrialLog::announce(std::string_view what) { store(what, announced); }

TrialLog run_seeded_trials(std::uint64_t count, const SeededTrial& trial) {
  const std::uint64_t first = setting("NDOPS_FIRST_SEED", 1);
  const std::uint64_t end = first + setting("NDOPS_SEEDS", count);
  void* const shared = mmap(nullptr, sizeof(TrialLog), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  require(shared != MAP_FAILED, "can't map memory to share with the trials");
  TrialLog& log = *new (shared) TrialLog{.seed = first};
  const TempDir folder;
  int failures = 0;
  while (log.seed < end) {
    log.problem[0] = 0;
    std::fflush(nullptr);
    const pid_t child = fork();
    require(child >= 0, "can't start a process for the trials");
    if (child == 0) {
      if (chdir(folder.path().c_str()) != 0) _exit(2);
      run_in_child(end, trial, log);
    }
    int status = -1;
    while (waitpid(child, &status, 0) < 0 && errno == EINTR) continue;
    if (status == 0) break;
    ++failures;
    if (log.seed == end) {
      ADD_FAILURE() << "after the last trial, " << why_it_ended(status, log);
      break;
    }
    ADD_FAILURE() << "NDOPS_FIRST_SEED=" << log.seed++ << " NDOPS_SEEDS=1: " << log.announced.data() << ": "
                  << why_it_ended(status, log);
  }
  std::cout << "seeds " << first << " to " << end - 1 << ": " << log.calls << " calls, " << log.refusals << " refused, "
            << failures << " failure(s)\n";
  const TrialLog result = log;
  munmap(shared, sizeof(TrialLog));
  return result;
}

}  // namespace ndops::test
