#pragma once

#include <filesystem>
#include <string>

namespace ndops {

/// A plug-in's one entry point. If the build id is its own, it registers its kernels and, if it finds a device,
/// installs its back end. It returns null, or why there is no device, in memory that stays valid.
using PluginEntry = const char* (*)(const char* build_id);

/// The file that the environment variable names, or else the one of that name beside this library.
std::filesystem::path plugin_path(const char* variable, const std::string& file_name);

/// Loads the CUDA plug-in on the first call, which takes about a second, and never unloads it. It is the file that
/// NDOPS_CUDA_PLUGIN names, or else the one beside this library. Returns why there is no CUDA device, if there is none.
const std::string& load_cuda_plugin();

/// Why a loaded library can't work with this copy of ndops, or "" if it can. One that is linked to another copy, as any
/// is when this one is linked statically, would register its ops and kernels where nobody looks.
std::string linkage_problem(void* library);

}  // namespace ndops
