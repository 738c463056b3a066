#include "array/per_thread.h"

#include <dlfcn.h>
#include <pthread.h>

#include <optional>

namespace ndops {
namespace {

constinit thread_local ThreadEnd* pending = nullptr;

void run_pending(void* /*value*/) {
  while (pending != nullptr) std::exchange(pending, pending->next)->action();
}

std::optional<pthread_key_t> make_key() noexcept {
  // Threads may end after a `dlclose`, so the file that holds this code must stay loaded.
  Dl_info file{};
  if (::dladdr(reinterpret_cast<void*>(&run_pending), &file) != 0 &&
      ::dlopen(file.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE) == nullptr) {
    ::dlerror();  // it is the program itself
  }
  pthread_key_t key{};
  return pthread_key_create(&key, run_pending) == 0 ? std::optional(key) : std::nullopt;
}

std::optional<pthread_key_t> key() noexcept {
  static const std::optional<pthread_key_t> made = make_key();
  return made;
}

// While the library loads, so that no thread makes the key as another forks.
[[maybe_unused]] const bool kHasKey = key().has_value();

}  // namespace

bool at_thread_end(ThreadEnd& link, void (*action)() noexcept) noexcept {
  const std::optional<pthread_key_t> made = key();
  if (!made || pthread_setspecific(*made, &link) != 0) return false;
  link = {action, std::exchange(pending, &link)};
  return true;
}

}  // namespace ndops
