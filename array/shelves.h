#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <thread>
#include <utility>

namespace ndops {

/// A front for the host's allocator, which keeps a few small blocks of each size class where threads don't meet. Each
/// thread uses one shelf and never waits for it. Shelves aren't thread-local, so that they can be counted and emptied.
class Shelves {
 public:
  static constexpr std::size_t kLargestBlock = std::size_t{16} << 10U;
  static constexpr std::size_t kClasses = 28;  // those up to kLargestBlock
  static constexpr std::size_t kBytesPerClass = std::size_t{32} << 10U;
  static constexpr std::size_t kCount = 32;
  static constexpr std::size_t kCapacity = kCount * kClasses * kBytesPerClass;

  /// Null if there is none.
  void* take(std::size_t size_class, std::size_t bytes) noexcept {
    Shelf& shelf = mine();
    if (!shelf.try_lock()) return nullptr;
    Stack& stack = shelf.stacks[size_class];
    Block* const block = stack.top;
    if (block != nullptr) stack = {block->next, stack.bytes - bytes};
    shelf.unlock();
    return block;
  }

  /// False if there is no room.
  bool put(void* block, std::size_t size_class, std::size_t bytes) noexcept {
    Shelf& shelf = mine();
    if (!shelf.try_lock()) return false;
    Stack& stack = shelf.stacks[size_class];
    const bool has_room = is_open_ && stack.bytes + bytes <= kBytesPerClass;
    if (has_room) stack = {::new (block) Block{stack.top, bytes}, stack.bytes + bytes};
    shelf.unlock();
    return has_room;
  }

  /// Locks all shelves, as the functions below need.
  void lock() noexcept {
    for (Shelf& shelf : shelves_) {
      while (!shelf.try_lock()) std::this_thread::yield();
    }
  }
  void unlock() noexcept {
    for (Shelf& shelf : shelves_) shelf.unlock();
  }

  std::size_t bytes() const noexcept {
    std::size_t total = 0;
    for (const Shelf& shelf : shelves_) {
      for (const Stack& stack : shelf.stacks) total += stack.bytes;
    }
    return total;
  }

  /// Gives every block to `release(block, bytes)`.
  template <class Release>
  void empty(const Release& release) noexcept {
    for (Shelf& shelf : shelves_) {
      for (Stack& stack : shelf.stacks) {
        for (Block* block = std::exchange(stack, {}).top; block != nullptr;) {
          const Block links = *block;
          release(std::exchange(block, links.next), links.bytes);
        }
      }
    }
  }

  /// Closed shelves take no more blocks.
  void set_open(bool is_open) noexcept { is_open_ = is_open; }
  bool is_open() const noexcept { return is_open_; }

 private:
  struct Block {
    Block* next;
    std::size_t bytes;
  };
  struct Stack {
    Block* top = nullptr;
    std::size_t bytes = 0;
  };
  struct alignas(128) Shelf {
    bool try_lock() noexcept { return !is_locked.exchange(true, std::memory_order_acquire); }
    void unlock() noexcept { is_locked.store(false, std::memory_order_release); }

    std::atomic<bool> is_locked{false};
    std::array<Stack, kClasses> stacks{};
  };

  Shelf& mine() noexcept {
    static constinit std::atomic<std::size_t> threads{0};
    static constinit thread_local std::size_t number = 0;
    std::size_t known = number;
    if (known == 0) number = known = ++threads;
    return shelves_[known % kCount];
  }

  std::array<Shelf, kCount> shelves_{};
  bool is_open_ = false;
};

}  // namespace ndops
