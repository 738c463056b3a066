#include "faults/allocation_sweep.h"

#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <iostream>
#include <map>
#include <thread>

#include "faults/failing_heap.h"
#include "faults/long_tests.h"
#include "ndops/array/allocator.h"
#include "ndops/array/parallel.h"

namespace ndops::test {
namespace {

constexpr int64_t kNever = std::numeric_limits<int64_t>::max();

/// In memory that the child shares with its parent.
struct Findings {
  void note(const std::string& what) {
    if (fault[0] == '\0') what.copy(fault.data(), fault.size() - 1);
  }

  int64_t allocations;
  bool has_failed;
  std::size_t digest;
  int64_t blocks;
  std::size_t array_bytes;
  std::array<char, 400> fault;
};

std::size_t digest_of(const Arrays& arrays) {
  std::string all;
  for (const NDArray& array : arrays) {
    std::string bytes(array.byte_size(), '\0');
    array.read(bytes.data(), bytes.size());
    all += text(array.spec(), bytes);
  }
  return std::hash<std::string>()(all);
}

void try_and_repeat(const Scenario& scenario, int64_t first, int64_t last, Findings& findings) {
  Arrays results;
  std::exception_ptr failure;
  heap::fail(first, last);
  try {
    results = scenario.call();
  } catch (...) {
    failure = std::current_exception();
  }
  findings.allocations = heap::stop_failing();
  findings.has_failed = failure != nullptr;
  if (failure) {
    try {
      std::rethrow_exception(failure);
    } catch (const Error& error) {
      if (error.code() != ErrorCode::kOutOfMemory) findings.note(text("it gave another error: ", error.what()));
    } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): as good as the Error
    }
    if (scenario.is_unharmed && !scenario.is_unharmed()) findings.note("it did harm");
    results = scenario.call();
  }
  if (scenario.effects) results.append(scenario.effects());
  findings.digest = digest_of(results);
}

[[noreturn]] void run_child(const Scenario& scenario, int64_t first, int64_t last, Findings& findings) {
  alarm(500);  // turns a hang into a failure
  set_thread_count(scenario.threads);
  if (scenario.before) std::thread(scenario.before).join();
  host_allocator().set_cache_limit(0);
  heap::watch();
  std::thread([&] {
    try {
      try_and_repeat(scenario, first, last, findings);
    } catch (const std::exception& error) {
      findings.note(text("it threw: ", error.what()));
    }
  }).join();
  // A team's threads, and their caches, outlive the call.
  findings.blocks = scenario.threads == 1 ? heap::watched_blocks() : 0;
  findings.array_bytes = host_allocator().stats().live_bytes;
  _exit(0);
}

Findings trial(const Scenario& scenario, int64_t first, int64_t last, bool shows_callers = false) {
  void* const memory = mmap(nullptr, sizeof(Findings), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  require(memory != MAP_FAILED, "mmap failed");
  Findings& shared = *::new (memory) Findings{};
  const pid_t child = _Fork();  // after `fork`, ndops would compute on one thread
  require(child >= 0, "fork failed");
  if (child == 0 && shows_callers) heap::show_callers();
  if (child == 0) run_child(scenario, first, last, shared);
  int status = 0;
  waitpid(child, &status, 0);
  Findings findings = shared;
  munmap(memory, sizeof(Findings));
  if (status != 0) findings.note(text("the process ended with the status ", status));
  return findings;
}

std::string fault_of(const Findings& found, const Findings& undisturbed) {
  if (found.fault[0] != '\0') return found.fault.data();
  if (found.digest != undisturbed.digest)
    return found.has_failed ? "a second call was wrong" : "it was wrong in silence";
  if (found.array_bytes > undisturbed.array_bytes) return "it leaked arrays";
  return found.blocks > undisturbed.blocks ? text("it leaked ", found.blocks - undisturbed.blocks, " blocks") : "";
}

}  // namespace

void expect_to_survive_allocation_failures(const Scenario& scenario) {
  const Findings undisturbed = trial(scenario, kNever, kNever);
  ASSERT_STREQ(undisturbed.fault.data(), "");
  ASSERT_FALSE(undisturbed.has_failed);
  constexpr int64_t kFew = 8;
  const int64_t stride = wants_long_tests() ? 1 : 1 + (undisturbed.allocations / kFew);
  std::map<std::string, std::vector<std::string>> faults;
  int64_t refusals = 0;
  for (int64_t n = stride / 2; n < undisturbed.allocations; n += stride) {
    for (const int64_t last : {n, kNever}) {
      Findings found = trial(scenario, n, last);
      found.blocks -= scenario.uses_libzip ? 1 : 0;
      refusals += found.has_failed ? 1 : 0;
      const std::string fault = fault_of(found, undisturbed);
      if (fault.empty()) continue;
      if (!faults.contains(fault)) {
        std::cerr << fault << ", after this allocation failed:\n";
        trial(scenario, n, last, true);
      }
      faults[fault].push_back(text(n, last == n ? "" : " on"));
    }
  }
  for (const auto& [fault, places] : faults)
    ADD_FAILURE() << fault << ", " << places.size() << " times, at " << testing::PrintToString(places);
  EXPECT_GT(refusals, 0);
  std::cout << "Failed one in " << stride << " of " << undisturbed.allocations << " allocations\n";
}

}  // namespace ndops::test
