#include "array/pool.h"

#include <array>
#include <bit>
#include <cstdlib>

#include "array/address_sanitizer.h"
#include "array/per_thread.h"
#include "ndops/array/error.h"

namespace ndops::detail {
namespace {

constexpr int kSmallestBits = 6;
constexpr int kClassCount = kHasAddressSanitizer ? 0 : 12;  // Recycled blocks would hide a use after free.
constexpr std::size_t kBytesKeptPerClass = std::size_t{256} << 10U;

struct FreeBlock {
  FreeBlock* next;
};

struct Pool {
  std::array<FreeBlock*, 12> heads;
  std::array<std::size_t, 12> kept_bytes;
  bool has_drain;
  ThreadEnd drain_link;
};
constinit thread_local Pool pool{};

void drain() noexcept {
  for (FreeBlock* head : std::exchange(pool, {}).heads) {
    while (head != nullptr) std::free(std::exchange(head, head->next));
  }
}

int class_of(std::size_t bytes) {
  return std::max(static_cast<int>(std::bit_width(bytes - 1)), kSmallestBits) - kSmallestBits;
}
std::size_t bytes_of(int size_class) { return std::size_t{1} << (size_class + kSmallestBits); }

}  // namespace

void* pool_allocate(std::size_t bytes) {
  if (const int size_class = class_of(bytes); size_class < kClassCount) {
    bytes = bytes_of(size_class);
    if (FreeBlock*& head = pool.heads[size_class]; head != nullptr) {
      pool.kept_bytes[size_class] -= bytes;
      return std::exchange(head, head->next);
    }
  }
  void* const block = std::malloc(bytes);
  if (block == nullptr) fail_with(ErrorCode::kOutOfMemory, "out of memory: can't allocate ", bytes, " bytes");
  return block;
}

void pool_release(void* block, std::size_t bytes) noexcept {
  const int size_class = class_of(bytes);
  Pool& mine = pool;
  if (size_class >= kClassCount || mine.kept_bytes[size_class] >= kBytesKeptPerClass ||
      (!mine.has_drain && !at_thread_end(mine.drain_link, drain))) {
    std::free(block);
    return;
  }
  mine.has_drain = true;
  mine.heads[size_class] = ::new (block) FreeBlock{mine.heads[size_class]};
  mine.kept_bytes[size_class] += bytes_of(size_class);
}

}  // namespace ndops::detail
