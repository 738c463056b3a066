#include <dlfcn.h>

#include <map>

#include "array/plugin.h"
#include "ops/op_rules.h"

namespace ndops {

void load_ops_library(const std::filesystem::path& path) {
  const auto refuse = [&](const std::string& cause) {
    fail_with(ErrorCode::kFile, "can't load the op library '", path.string(), "': ", cause);
  };
  // A library's declarations run only the first time, so what was wrong with them is remembered. One may load another.
  static std::recursive_mutex mutex;
  static auto* const problems = new std::map<void*, std::string>;
  const std::lock_guard lock(mutex);

  detail::DeclarationFaults faults;
  // A bare name would be looked for in the system's folders.
  void* const library = dlopen((std::filesystem::path(".") / path).c_str(), RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
  if (library == nullptr) refuse(dlerror());
  if (const std::string problem = linkage_problem(library); !problem.empty()) refuse("it " + problem);
  std::string& problem = (*problems)[library];
  for (const std::string& message : faults.messages) problem += text(problem.empty() ? "" : "; ", message);
  if (!problem.empty()) refuse("it has faulty declarations: " + problem);
}

}  // namespace ndops
