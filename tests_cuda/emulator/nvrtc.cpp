// NVRTC, and the runtime's libraries. A program's "code" is a number that stands for its sources, which the host's
// compiler turns into a shared library when the kernel is asked for.

#include <dlfcn.h>
#include <nvrtc.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>

#include "cuda/kernels/queue.h"
#include "tests_cuda/emulator/fibers.h"
#include "tests_cuda/emulator/runtime.h"

extern "C" void* __real_dlsym(void* library, const char* name);  // NOLINT(readability-identifier-naming)

namespace ndops::emulator {
namespace {

/// Texts by the names that they are included by.
using Sources = std::map<std::string, std::string>;

struct Library {
  Sources sources;
  bool is_destroyed = false;
  unsigned parameter_bytes = 0;
  void (*run_thread)(const void* parameter, unsigned block, unsigned thread, void (*barrier)(unsigned)) = nullptr;
};

/// Under the machine's lock.
struct Compiled {
  void* nvrtc = nullptr;
  std::map<nvrtcProgram, std::size_t> numbers;
  std::vector<Sources> sources;
  std::deque<Library> libraries;
};

Compiled& compiled() {
  static auto* const instance = new Compiled;
  return *instance;
}

#define NDOPS_REAL(function) reinterpret_cast<decltype(&function)>(__real_dlsym(compiled().nvrtc, #function))

nvrtcResult create_program(nvrtcProgram* program, const char* source, const char* name, int count,
                           const char* const* texts, const char* const* names) {
  const Locked machine;
  const nvrtcResult status = NDOPS_REAL(nvrtcCreateProgram)(program, source, name, count, texts, names);
  compiled().numbers[*program] = compiled().sources.size();
  Sources& sources = compiled().sources.emplace_back(Sources{{"generated.cu", source}});
  for (int k = 0; k < count; ++k) sources[names[k]] = texts[k];
  return status;
}

nvrtcResult compile_program(nvrtcProgram program, int count, const char* const* options) {
  if (is_told_to_fail("nvrtcCompileProgram")) return NVRTC_ERROR_COMPILATION;
  if (std::getenv("NDOPS_EMULATOR_NVRTC") == nullptr) return NVRTC_SUCCESS;
  const Locked machine;
  return NDOPS_REAL(nvrtcCompileProgram)(program, count, options);
}

/// The emulated card is of the second.
constexpr std::array kArchitectures = {75, 80, 90};

nvrtcResult count_architectures(int* count) {
  *count = has_quirk("old_nvrtc") ? 1 : kArchitectures.size();
  return NVRTC_SUCCESS;
}

nvrtcResult get_architectures(int* known) {
  int count = 0;
  count_architectures(&count);
  std::copy_n(kArchitectures.begin(), count, known);
  return NVRTC_SUCCESS;
}

/// There is no machine code for a card that NVRTC doesn't know.
template <bool kIsMachineCode>
nvrtcResult get_code_size(nvrtcProgram /*program*/, std::size_t* size) {
  *size = sizeof(std::size_t);
  return kIsMachineCode && has_quirk("old_nvrtc") ? NVRTC_ERROR_INVALID_PROGRAM : NVRTC_SUCCESS;
}

nvrtcResult get_code(nvrtcProgram program, char* code) {
  const Locked machine;
  std::memcpy(code, &compiled().numbers.at(program), sizeof(std::size_t));
  return NVRTC_SUCCESS;
}

bool succeeds(std::vector<std::string> command) {
  std::vector<char*> words;
  words.reserve(command.size() + 1);
  for (std::string& word : command) words.push_back(word.data());
  words.push_back(nullptr);
  pid_t child = 0;
  int status = 1;
  if (posix_spawn(&child, words[0], nullptr, nullptr, words.data(), environ) != 0) return false;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  return status == 0;
}

/// Null if the sources don't compile. A misaligned vector, which the host would forgive, traps.
void* compile_for_host(const Sources& sources, const char* kernel) {
  std::string folder = std::filesystem::temp_directory_path() / "ndops-kernel-XXXXXX";
  if (mkdtemp(folder.data()) == nullptr) return nullptr;
  for (const auto& [name, content] : sources) {
    const std::filesystem::path path = std::filesystem::path(folder) / name;
    std::filesystem::create_directories(path.parent_path());
    std::ofstream(path) << content;
  }
  const std::string result = folder + "/kernel.so";
  const bool is_built = succeeds({NDOPS_HOST_COMPILER,
                                  "-std=c++20",
                                  "-O0",
                                  "-w",
                                  "-pipe",
                                  "-nostdinc",
                                  "-I" + folder,
                                  text("-DNDOPS_KERNEL=", kernel),
                                  "-ffp-contract=off",
                                  "-fno-exceptions",
                                  "-fcf-protection=none",
                                  "-fsanitize=alignment",
                                  "-fsanitize-undefined-trap-on-error",
                                  "-fPIC",
                                  "-shared",
                                  "-nostdlib",
                                  "-fvisibility=hidden",
                                  "-xc++",
                                  NDOPS_HOST_KERNEL,
                                  "-lm",
                                  "-o",
                                  result});
  void* const loaded = is_built ? dlopen(result.c_str(), RTLD_NOW) : nullptr;
  std::filesystem::remove_all(folder);
  return loaded;
}

}  // namespace
}  // namespace ndops::emulator

using namespace ndops::emulator;

extern "C" void* __wrap_dlsym(void* library, const char* name) {  // NOLINT(readability-identifier-naming)
  const auto mock = [](auto* function) { return reinterpret_cast<void*>(function); };
  const std::map<std::string_view, void*> mocks = {{"nvrtcCreateProgram", mock(create_program)},
                                                   {"nvrtcCompileProgram", mock(compile_program)},
                                                   {"nvrtcGetNumSupportedArchs", mock(count_architectures)},
                                                   {"nvrtcGetSupportedArchs", mock(get_architectures)},
                                                   {"nvrtcGetCUBINSize", mock(get_code_size<true>)},
                                                   {"nvrtcGetPTXSize", mock(get_code_size<false>)},
                                                   {"nvrtcGetCUBIN", mock(get_code)},
                                                   {"nvrtcGetPTX", mock(get_code)}};
  void* const real = __real_dlsym(library, name);
  if (real == nullptr || !mocks.contains(name)) return real;
  const Locked machine;
  compiled().nvrtc = library;
  return mocks.at(name);
}

#if CUDART_VERSION >= 12080

cudaError_t cudaLibraryLoadData(cudaLibrary_t* library, const void* code, cudaJitOption* /*options*/, void** /*values*/,
                                unsigned count, cudaLibraryOption* /*library_options*/, void** /*library_values*/,
                                unsigned library_count) {
  NDOPS_MAY_FAIL(unknown());
  const Locked machine;
  std::size_t number = 0;
  std::memcpy(&number, code, sizeof(number));
  NDOPS_DEMAND(invalid(), count == 0 && library_count == 0 && number < compiled().sources.size());
  *library = reinterpret_cast<cudaLibrary_t>(&compiled().libraries.emplace_back(std::move(compiled().sources[number])));
  return cudaSuccess;
}

cudaError_t cudaLibraryGetKernel(cudaKernel_t* kernel, cudaLibrary_t library, const char* name) {
  NDOPS_MAY_FAIL(unknown());
  const Locked machine;
  Library* const found = find(compiled().libraries, library);
  NDOPS_DEMAND(bad_handle(), found != nullptr);
  void* const loaded = compile_for_host(found->sources, name);
  NDOPS_DEMAND(unknown(), loaded != nullptr);
  found->parameter_bytes = *static_cast<const unsigned*>(__real_dlsym(loaded, "parameter_bytes"));
  found->run_thread = reinterpret_cast<decltype(found->run_thread)>(__real_dlsym(loaded, "run_thread"));
  *kernel = reinterpret_cast<cudaKernel_t>(found);
  return cudaSuccess;
}

cudaError_t cudaLibraryUnload(cudaLibrary_t library) {
  NDOPS_MAY_FAIL(unknown());
  NDOPS_UNSAFE_IN_CAPTURE();
  const Locked machine;
  Library* const found = find(compiled().libraries, library);
  NDOPS_DEMAND(bad_handle(), found != nullptr);
  found->is_destroyed = true;
  return cudaSuccess;
}

cudaError_t cudaLaunchKernel(const void* kernel, dim3 grid, dim3 block, void** parameters, size_t shared_bytes,
                             cudaStream_t stream) {
  NDOPS_MAY_FAIL(unknown());
  const Locked machine;
  const Library* const found = find(compiled().libraries, kernel);
  NDOPS_DEMAND(bad_handle(), found != nullptr && found->run_thread != nullptr);
  NDOPS_DEMAND(invalid(), grid.x > 0 && grid.y * grid.z * block.y * block.z == 1 && shared_bytes == 0);
  NDOPS_DEMAND(invalid(), block.x == ndops::cuda::kBlockSize && found->parameter_bytes <= 4096);
  const auto* const first = static_cast<const std::byte*>(parameters[0]);
  return enqueue(stream, [found, grid, parameter = std::vector(first, first + found->parameter_bytes)] {
    if (found->is_destroyed) crash("a kernel was unloaded before it ran");
    unsigned index = grid.x;
    const std::function<void(int)> thread = [&](int rank) {
      found->run_thread(parameter.data(), index, rank, wait_at_barrier);
    };
    while (index-- > 0) run_group(ndops::cuda::kBlockSize, index, thread);
  });
}

#endif
