#include "bindings/c/handles.h"

#include <array>

#include "array/per_thread.h"

namespace ndops::c {
namespace {

struct Retired {
  void* block;
  std::size_t bytes;
};

struct Quarantine {
  std::array<Retired, 16> handles;
  std::size_t next;
  bool is_open;
  ThreadEnd link;
};
constinit thread_local Quarantine quarantine{};

void let_go(Retired handle) noexcept {
  if (handle.block != nullptr) detail::pool_release(handle.block, handle.bytes);
}

void close_quarantine() noexcept {
  quarantine.is_open = false;
  for (Retired& handle : quarantine.handles) let_go(std::exchange(handle, {}));
}

}  // namespace

void retire_handle(void* block, std::size_t bytes) noexcept {
  Quarantine& own = quarantine;
  if (!own.is_open) own.is_open = at_thread_end(own.link, close_quarantine);
  Retired oldest{block, bytes};
  if (own.is_open) std::swap(oldest, own.handles[own.next++ % own.handles.size()]);
  let_go(oldest);
}

}  // namespace ndops::c
