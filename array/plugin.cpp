#include "array/plugin.h"

#include <dlfcn.h>

#include <cstdlib>

#include "ndops/array/error.h"
#include "ndops_build_id.h"

namespace ndops {
namespace {

// Worked out at start-up, because the loader's name for this library may be relative to the working folder.
const std::filesystem::path kStartFolder = [] {
  std::error_code ignored;
  return std::filesystem::current_path(ignored);
}();

std::string load() {
  const std::filesystem::path path = plugin_path("NDOPS_CUDA_PLUGIN", "libndops_cuda.so");
  if (std::error_code ignored; !std::filesystem::exists(path, ignored)) {
    return text("the plug-in '", path.string(),
                "' doesn't exist; ndops builds it when it finds a CUDA toolkit and cuDNN");
  }
  void* const plugin = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
  if (plugin == nullptr) return text("the plug-in can't be loaded: ", dlerror());
  const auto entry = reinterpret_cast<PluginEntry>(dlsym(plugin, "ndops_cuda_plugin"));
  if (entry == nullptr) return text("'", path.string(), "' is not an ndops plug-in");
  if (const std::string problem = linkage_problem(plugin); !problem.empty()) return text("the plug-in ", problem);
  const char* const problem = entry(NDOPS_BUILD_ID);
  return problem != nullptr ? problem : "";
}

}  // namespace

std::filesystem::path plugin_path(const char* variable, const std::string& file_name) {
  const char* const setting = secure_getenv(variable);
  if (setting != nullptr && *setting != '\0') return kStartFolder / setting;
  Dl_info library{};
  dladdr(reinterpret_cast<const void*>(&load), &library);
  return kStartFolder /
         std::filesystem::path(library.dli_fname != nullptr ? library.dli_fname : "").replace_filename(file_name);
}

std::string linkage_problem(void* library) {
  Dl_info theirs{};
  Dl_info ours{};
  const void* const symbol = dlsym(library, "ndops_abi_version");
  if (symbol == nullptr || dladdr(symbol, &theirs) == 0) return "isn't linked to libndops.so";
  dladdr(reinterpret_cast<const void*>(&load), &ours);
  if (theirs.dli_fbase == ours.dli_fbase) return "";
  return text("is linked to the ndops in '", theirs.dli_fname, "', but this one is in '", ours.dli_fname,
              "'; both must use the same shared library");
}

const std::string& load_cuda_plugin() {
  static const auto* const problem = new std::string(load());
  return *problem;
}

}  // namespace ndops
