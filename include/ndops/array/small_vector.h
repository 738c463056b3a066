#pragma once

#include <algorithm>
#include <cstddef>
#include <initializer_list>
#include <memory>
#include <utility>

#include "ndops/array/api.h"

namespace NDOPS_API ndops {
namespace detail {

/// Memory for small bookkeeping objects, recycled per thread so that a warm loop makes no system allocation.
void* pool_allocate(std::size_t bytes);
void pool_release(void* block, std::size_t bytes) noexcept;

}  // namespace detail

/// A vector that holds its first N elements inline and the rest in pooled memory.
template <class T, std::size_t N>
class SmallVector {
 public:
  using value_type = T;
  using iterator = T*;
  using const_iterator = const T*;

  SmallVector() noexcept {}  // NOLINT(modernize-use-equals-default): "= default" would zero the storage in `{}`
  // These delegate, so that the destructor frees the block if copying an element throws.
  SmallVector(std::initializer_list<T> items) : SmallVector() { append(items); }
  template <class Range>
    requires requires(const Range& range) { T(*range.begin()); }
  explicit SmallVector(const Range& items) : SmallVector() {
    append(items);
  }
  SmallVector(const SmallVector& other) : SmallVector() { append(other); }
  SmallVector(SmallVector&& other) noexcept { take(other); }
  ~SmallVector() { reset(); }

  SmallVector& operator=(const SmallVector& other) {
    if (this != &other) {
      clear();
      append(other);
    }
    return *this;
  }
  SmallVector& operator=(SmallVector&& other) noexcept {
    if (this != &other) {
      reset();
      take(other);
    }
    return *this;
  }

  static SmallVector filled(std::size_t count, const T& value = T()) {
    SmallVector result;
    result.resize(count, value);
    return result;
  }

  std::size_t size() const noexcept { return size_; }
  bool empty() const noexcept { return size_ == 0; }
  T* data() noexcept { return data_; }
  const T* data() const noexcept { return data_; }
  T* begin() noexcept { return data_; }
  T* end() noexcept { return data_ + size_; }
  const T* begin() const noexcept { return data_; }
  const T* end() const noexcept { return data_ + size_; }
  T& operator[](std::size_t k) noexcept { return data_[k]; }
  const T& operator[](std::size_t k) const noexcept { return data_[k]; }
  T& front() noexcept { return data_[0]; }
  const T& front() const noexcept { return data_[0]; }
  T& back() noexcept { return data_[size_ - 1]; }
  const T& back() const noexcept { return data_[size_ - 1]; }

  void reserve(std::size_t count) {
    if (count > capacity_) grow(count);
  }
  template <class... Parts>
  T& emplace_back(Parts&&... parts) {
    if (size_ < capacity_) {
      ::new (static_cast<void*>(end())) T(std::forward<Parts>(parts)...);
    } else {
      T item(std::forward<Parts>(parts)...);  // the parts may refer to elements that growing moves
      grow(size_ + 1);
      ::new (static_cast<void*>(end())) T(std::move(item));
    }
    return data_[size_++];
  }
  void push_back(const T& item) { emplace_back(item); }
  void push_back(T&& item) { emplace_back(std::move(item)); }
  void pop_back() noexcept { std::destroy_at(data_ + --size_); }
  /// Adds the elements of another container.
  template <class Range>
  void append(const Range& items) {
    reserve(size_ + items.size());
    std::uninitialized_copy(items.begin(), items.end(), end());
    size_ += items.size();
  }
  void insert_at(std::size_t position, T item) {
    push_back(std::move(item));
    std::rotate(begin() + position, end() - 1, end());
  }
  void erase_at(std::size_t position) {
    std::move(begin() + position + 1, end(), begin() + position);
    pop_back();
  }
  void resize(std::size_t count, const T& value = T()) {
    while (size_ > count) pop_back();
    if (count <= capacity_) {
      std::uninitialized_fill(end(), data_ + count, value);
    } else {
      // NOLINTNEXTLINE(performance-unnecessary-copy-initialization): it may be an element that growing moves
      const T item(value);
      grow(count);
      std::uninitialized_fill(end(), data_ + count, item);
    }
    size_ = count;
  }
  /// Leaves new elements uninitialised.
  void resize_for_overwrite(std::size_t count)
    requires std::is_trivial_v<T>
  {
    reserve(count);
    size_ = count;
  }
  void clear() noexcept {
    std::destroy(begin(), end());
    size_ = 0;
  }

  friend bool operator==(const SmallVector& a, const SmallVector& b) {
    return std::equal(a.begin(), a.end(), b.begin(), b.end());
  }

 private:
  static constexpr std::size_t kItemBytes = sizeof(T[1]);

  T* inline_data() noexcept { return reinterpret_cast<T*>(storage_); }

  [[gnu::noinline]] void grow(std::size_t count) {
    const std::size_t capacity = std::max(count, 2 * capacity_);
    T* const grown = static_cast<T*>(detail::pool_allocate(capacity * kItemBytes));
    const std::size_t size = size_;
    std::uninitialized_move(begin(), end(), grown);
    reset();
    data_ = grown;
    size_ = size;
    capacity_ = capacity;
  }
  void reset() noexcept {
    clear();
    if (capacity_ > N) detail::pool_release(static_cast<void*>(data_), capacity_ * kItemBytes);
    data_ = inline_data();
    capacity_ = N;
  }
  void take(SmallVector& other) noexcept {
    size_ = other.size_;
    if (other.capacity_ > N) {
      data_ = std::exchange(other.data_, other.inline_data());
      capacity_ = std::exchange(other.capacity_, N);
      other.size_ = 0;
    } else {
      std::uninitialized_move(other.begin(), other.end(), data_);
      other.clear();
    }
  }

  T* data_ = inline_data();
  std::size_t size_ = 0;
  std::size_t capacity_ = N;
  alignas(T) std::byte storage_[N * kItemBytes];
};

}  // namespace ndops
