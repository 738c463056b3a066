// libFuzzer's entry points. NDOPS_FUZZ_TARGET names the target.

#include <sys/time.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <cstring>
#include <fstream>

#include "fuzz/mutators.h"
#include "fuzz/targets.h"
#include "ndops/array/allocator.h"
#include "ndops/array/parallel.h"
#include "ndops/graph/run_control.h"
#include "ndops/ops/random.h"

namespace ndops::fuzz {
namespace {

namespace fs = std::filesystem;

/// Small, because it also bounds the work that a well-formed model can ask for.
constexpr std::size_t kMemoryLimit = std::size_t{16} << 20U;
constexpr int64_t kMostRounds = 50;
/// For one input. Unlike libFuzzer's own time-out, it doesn't depend on what else the machine is doing.
constexpr int kProcessorSeconds = 20;

struct Target {
  std::string_view name;
  void (*use)(std::string_view bytes);
  Mutator mutate;
};

constexpr Target kTargets[] = {{"checkpoint", use_checkpoint, mutate_checkpoint},
                               {"csv", use_csv, mutate_bytes},
                               {"idx", use_sample_file, mutate_idx},
                               {"ndg", use_model, mutate_ndg},
                               {"npy", use_numpy_file, mutate_numpy},
                               {"onnx", use_model, mutate_protobuf},
                               {"samediff", use_model, mutate_samediff}};

const Target& chosen_target() {
  static const Target& chosen = []() -> const Target& {
    const char* const name = std::getenv("NDOPS_FUZZ_TARGET");
    std::string names;
    for (const Target& target : kTargets) {
      if (name != nullptr && target.name == name) return target;
      names += text(" ", target.name);
    }
    std::fprintf(stderr, "Set NDOPS_FUZZ_TARGET to one of:%s\n", names.c_str());
    std::exit(2);
  }();
  return chosen;
}

struct ScratchFolder {
  ScratchFolder() { fs::create_directories(path); }
  ~ScratchFolder() {
    std::error_code ignored;
    fs::remove_all(path, ignored);
  }

  const fs::path path = fs::temp_directory_path() / text("ndops-fuzz-", getpid());
};

void allow_processor_seconds(int seconds) {
  const itimerval timer{.it_interval = {}, .it_value = {.tv_sec = seconds, .tv_usec = 0}};
  setitimer(ITIMER_PROF, &timer, nullptr);
}

}  // namespace

fs::path scratch_path(std::string_view name) {
  static const ScratchFolder folder;
  return folder.path / name;
}

fs::path scratch_file(std::string_view name, std::string_view bytes) {
  fs::path path = scratch_path(name);
  if (!(std::ofstream(path, std::ios::binary) << bytes << std::flush)) report_finding("can't write a scratch file");
  return path;
}

bool succeeds(const std::function<void()>& step) {
  try {
    step();
    return true;
  } catch (const Error&) {
    return false;
  }
}

void report_finding(std::string_view what) {
  for (const std::string_view part : {std::string_view("FINDING: "), what, std::string_view("\n")}) {
    if (write(STDERR_FILENO, part.data(), part.size()) < 0) break;
  }
  std::abort();
}

}  // namespace ndops::fuzz

// NOLINTBEGIN(readability-identifier-naming): libFuzzer's names
extern "C" {

int LLVMFuzzerInitialize(int* /*argc*/, char*** /*argv*/) {
  using namespace ndops;
  fuzz::chosen_target();
  set_thread_count(1);
  host_allocator().set_limit(fuzz::kMemoryLimit);
  std::signal(SIGPROF, [](int /*signal*/) { fuzz::report_finding("the input takes too long"); });
  return 0;
}

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace ndops;
  set_seed(1);
  const RunControl::Scope bounded{RunControl(fuzz::kMostRounds)};
  fuzz::allow_processor_seconds(fuzz::kProcessorSeconds);
  fuzz::succeeds([&] { fuzz::chosen_target().use({reinterpret_cast<const char*>(data), size}); });
  fuzz::allow_processor_seconds(0);
  return 0;
}

std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size, std::size_t room, unsigned seed) {
  using namespace ndops;
  std::string bytes(reinterpret_cast<const char*>(data), size);
  fuzz::Random random(seed);
  fuzz::chosen_target().mutate(bytes, random);
  size = std::min(bytes.size(), room);
  std::memcpy(data, bytes.data(), size);
  return size;
}

}  // extern "C"
// NOLINTEND(readability-identifier-naming)
