#include "cuda/generated/compiler.h"

#include <dlfcn.h>
#include <nvrtc.h>

#include <algorithm>
#include <cstdlib>
#include <limits>
#include <optional>
#include <unordered_map>

#include "cuda/backend.h"
#include "cuda/capture.h"
#include "cuda/status.h"

namespace ndops::cuda::generated {

#if CUDART_VERSION >= 12080

namespace {

// ---- NVRTC

struct Header {
  const char* name;
  const char* text;
};

constexpr const char* kStandIn = "#include \"cuda/generated/stand_ins.cuh\"\n";
constexpr Header kHeaders[] = {
#include "ndops_embedded_headers.inc"
    {"array", kStandIn},
    {"cmath", kStandIn},
    {"cstdint", kStandIn},
    {"cstring", kStandIn},
    {"string_view", kStandIn},
    {"type_traits", kStandIn},
    {"ndops/array/error.h", kStandIn}};

#define NDOPS_NVRTC(function) reinterpret_cast<decltype(&function)>(find(#function))

/// The library stays loaded for good.
class Nvrtc {
 public:
  /// Throws if the library is missing or can't compile.
  Nvrtc() {
    int major = 0;
    int minor = 0;
    check(NDOPS_NVRTC(nvrtcVersion)(&major, &minor));
    // NVRTC opens this by its bare name, so by itself wouldn't find the one that lies beside it.
    if (Dl_info library{}; dladdr(find("nvrtcVersion"), &library) != 0) {
      const std::string_view path = library.dli_fname;
      dlopen(text(path.substr(0, path.rfind('/') + 1), "libnvrtc-builtins.so.", major, ".", minor).c_str(), RTLD_NOW);
    }
    compile("extern \"C\" __global__ void nothing() {}", architectures().back());
  }

  /// Machine code for a compute capability such as 90, or if that is unknown here, PTX for the driver to compile.
  std::string compile(const std::string& source, int capability) const {
    int target = 0;
    for (const int known : architectures()) target = known <= capability ? known : target;
    const bool is_native = target == capability;
    const std::string architecture = text("--gpu-architecture=", is_native ? "sm_" : "compute_", target);
    // A multiplication that is fused with the next instruction would round differently from the unfused steps.
    const std::array options = {architecture.c_str(), "--std=c++20", "--device-as-default-execution-space",
                                "--fmad=false", "--disable-warnings"};
    std::array<const char*, std::size(kHeaders)> names{};
    std::array<const char*, std::size(kHeaders)> texts{};
    std::ranges::transform(kHeaders, names.begin(), &Header::name);
    std::ranges::transform(kHeaders, texts.begin(), &Header::text);

    nvrtcProgram program = nullptr;
    check(NDOPS_NVRTC(nvrtcCreateProgram)(&program, source.c_str(), "generated.cu", static_cast<int>(names.size()),
                                          texts.data(), names.data()));
    const std::unique_ptr<nvrtcProgram, decltype(&nvrtcDestroyProgram)> owner(&program,
                                                                              NDOPS_NVRTC(nvrtcDestroyProgram));
    const auto fetch = [&](auto get_size, auto get) {
      std::size_t size = 0;
      check(get_size(program, &size));
      std::string bytes(size, '\0');
      check(get(program, bytes.data()));
      return bytes;
    };
    const nvrtcResult status =
        NDOPS_NVRTC(nvrtcCompileProgram)(program, static_cast<int>(options.size()), options.data());
    if (status != NVRTC_SUCCESS) {
      check(status, fetch(NDOPS_NVRTC(nvrtcGetProgramLogSize), NDOPS_NVRTC(nvrtcGetProgramLog)).c_str());
    }
    return is_native ? fetch(NDOPS_NVRTC(nvrtcGetCUBINSize), NDOPS_NVRTC(nvrtcGetCUBIN))
                     : fetch(NDOPS_NVRTC(nvrtcGetPTXSize), NDOPS_NVRTC(nvrtcGetPTX));
  }

 private:
  static void* open() {
    const char* const chosen = std::getenv("NDOPS_NVRTC");
    const std::string path = chosen != nullptr ? chosen : text("libnvrtc.so.", CUDART_VERSION / 1000);
    void* const library = dlopen(path.c_str(), RTLD_NOW);
    if (library == nullptr) fail_with(ErrorCode::kDevice, path, " can't be loaded");
    return library;
  }

  void* find(const char* name) const {
    void* const function = dlsym(library_, name);
    if (function == nullptr) fail_with(ErrorCode::kDevice, "NVRTC lacks ", name);
    return function;
  }

  void check(nvrtcResult status, const char* log = "",
             const std::source_location& where = std::source_location::current()) const {
    if (status == NVRTC_SUCCESS) return;
    fail_in("NVRTC", text(NDOPS_NVRTC(nvrtcGetErrorString)(status), *log != 0 ? "\n" : "", log),
            status == NVRTC_ERROR_OUT_OF_MEMORY, where);
  }

  /// In rising order.
  std::vector<int> architectures() const {
    int count = 0;
    check(NDOPS_NVRTC(nvrtcGetNumSupportedArchs)(&count));
    std::vector<int> known(count);
    check(NDOPS_NVRTC(nvrtcGetSupportedArchs)(known.data()));
    return known;
  }

  void* library_ = open();
};

#undef NDOPS_NVRTC

/// Null if it can't be used.
const Nvrtc* nvrtc() {
  static const std::optional<Nvrtc> instance = []() -> std::optional<Nvrtc> {
    try {
      return Nvrtc();
    } catch (const Error&) {
      return std::nullopt;
    }
  }();
  return instance ? &*instance : nullptr;
}

// ---- Kernels

/// A launch holds it until it is queued, and a recording for as long as it lives.
class LoadedKernel {
 public:
  /// The first thread that asks compiles it, and holds up only those that want the same kernel.
  cudaKernel_t get(const KernelSource& source, Device device) {
    const std::lock_guard lock(mutex_);
    if (library_ == nullptr) {
      if (nvrtc() == nullptr) fail_with(ErrorCode::kDevice, "NVRTC is not available");
      cudaDeviceProp card{};
      check(cudaGetDeviceProperties(&card, device.index));
      code_ = nvrtc()->compile(source.text(), (10 * card.major) + card.minor);
      cudaLibrary_t library = nullptr;
      check(cudaLibraryLoadData(&library, code_.data(), nullptr, nullptr, 0, nullptr, nullptr, 0));
      library_ = library;
    }
    if (kernel_ == nullptr) check(cudaLibraryGetKernel(&kernel_, library_, source.name));
    return kernel_;
  }

  void unload() const {
    if (library_ != nullptr) check_later(cudaLibraryUnload(library_));
  }

  std::uint64_t last_use = 0;  ///< Under the cache's lock.

 private:
  std::mutex mutex_;
  std::string code_;  // the driver may load it lazily
  cudaLibrary_t library_ = nullptr;
  cudaKernel_t kernel_ = nullptr;
};

std::size_t most_kept_kernels() {
  constexpr std::size_t kByDefault = 1024;
  const char* const chosen = std::getenv("NDOPS_CUDA_KERNELS_KEPT");
  const std::size_t count = chosen != nullptr ? std::strtoull(chosen, nullptr, 10) : 0;
  return count > 0 ? count : kByDefault;
}

class KernelCache {
 public:
  std::shared_ptr<LoadedKernel> find(const std::string& key, Device device) {
    Kernels dropped;
    std::shared_ptr<LoadedKernel> kernel;
    {
      const std::lock_guard lock(mutex_);
      Table& table = tables_[device.index];
      auto found = table.find(key);
      if (found == table.end()) {
        // Unloading has to wait for the stream, which a capture can't.
        if (table.size() >= most_kept_kernels() && Capture::on(device.index) == nullptr) dropped = drop_some(table);
        found = table.emplace(key, std::make_shared<LoadedKernel>()).first;
      }
      kernel = found->second;
      kernel->last_use = ++uses_;
    }
    if (!dropped.empty()) check(cudaStreamSynchronize(static_cast<cudaStream_t>(queue_of(device).stream)));
    for (const auto& each : dropped) each->unload();
    return kernel;
  }

 private:
  using Table = std::unordered_map<std::string, std::shared_ptr<LoadedKernel>>;
  using Kernels = std::vector<std::shared_ptr<LoadedKernel>>;

  /// Takes out the older half of those that nothing holds, so that one wait serves many.
  static Kernels drop_some(Table& table) {
    std::vector<Table::iterator> idle;
    for (auto entry = table.begin(); entry != table.end(); ++entry) {
      if (entry->second.use_count() == 1) idle.push_back(entry);
    }
    std::ranges::sort(idle, {}, [](const Table::iterator& entry) { return entry->second->last_use; });
    idle.resize((idle.size() + 1) / 2);
    Kernels dropped;
    for (const Table::iterator& entry : idle) dropped.push_back(std::move(table.extract(entry).mapped()));
    return dropped;
  }

  std::mutex mutex_;
  std::unordered_map<int, Table> tables_;
  std::uint64_t uses_ = 0;
};

}  // namespace

bool can_compile() { return nvrtc() != nullptr; }

void launch(const KernelSource& source, Device device, int64_t blocks, void* parameter) {
  static auto* const cache = new KernelCache;  // other threads may launch during exit
  require(blocks <= std::numeric_limits<int>::max(), "CUDA can't launch ", blocks, " blocks");
  const std::shared_ptr<LoadedKernel> kernel = cache->find(source.key, device);
  if (Capture* const capture = Capture::on(device.index)) capture->keep(kernel);
  check(cudaLaunchKernel(kernel->get(source, device), dim3(static_cast<unsigned>(blocks)), dim3(kBlockSize), &parameter,
                         0, static_cast<cudaStream_t>(queue_of(device).stream)));
}

#else

bool can_compile() { return false; }

void launch(const KernelSource& /*source*/, Device /*device*/, int64_t /*blocks*/, void* /*parameter*/) {
  fail_with(ErrorCode::kDevice, "the CUDA runtime can load compiled kernels only from version 12.8 on");
}

#endif

}  // namespace ndops::cuda::generated
