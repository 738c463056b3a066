#pragma once

#include <atomic>
#include <thread>

#include "bindings/c/graphs.h"
#include "ndops/data/batch.h"
#include "ndops/training.h"

// What the functions on readers, loaders and trainers share.

// NOLINTBEGIN(readability-identifier-naming): the C header names these.

struct ndops_reader : ndops::c::Handle<ndops::c::Tag::kReader> {
  /// Loads it.
  explicit ndops_reader(ndops::ReaderPtr source);

  ndops::ReaderPtr reader;
  ndops_reader_info info{};

 private:
  // What the info points to.
  ndops::Dims shape_;
  ndops::Dims response_shape_;
  std::array<std::vector<std::string>, 3> strings_;
  std::array<std::vector<const char*>, 3> texts_;
};

struct ndops_layout : ndops::c::Handle<ndops::c::Tag::kLayout> {
  ndops::BatchLayout layout;
  bool has_chosen_target = false;
};

// NOLINTEND(readability-identifier-naming)

namespace ndops::c {

inline const ReaderPtr& reader_of(const ndops_reader* handle, const char* name = "reader") {
  return checked(handle, name).reader;
}

inline BatchLayout layout_of(const ndops_layout* handle) {
  return handle != nullptr ? checked(handle, "layout").layout : BatchLayout();
}

/// A callback's context. It stays the caller's unless the call that got it succeeds.
class Context {
 public:
  explicit Context(void* pointer) : pointer_(pointer) {}
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;
  ~Context() {
    if (deleter_ != nullptr) deleter_(pointer_);
  }

  void* get() const { return pointer_; }
  void take_over(ndops_deleter deleter) noexcept { deleter_ = deleter; }

 private:
  void* pointer_;
  ndops_deleter deleter_ = nullptr;
};

/// Marks a thread that is in a transform or a reader's function, and so may be one for which a loader would wait.
class InDataCallback {
 public:
  InDataCallback() { ++depth(); }
  InDataCallback(const InDataCallback&) = delete;
  InDataCallback& operator=(const InDataCallback&) = delete;
  ~InDataCallback() { --depth(); }

  static bool now() { return depth() > 0; }

 private:
  static int& depth() {
    static constinit thread_local int value = 0;
    return value;
  }
};

/// One call's sole use of a handle. It refuses rather than waits, since the use under way may last for hours, or be
/// the one that called the caller back.
class Turn {
 public:
  using Flag = std::atomic<bool>;

  Turn(Flag& is_in_use, const char* name) : is_in_use_(is_in_use) {
    require(!is_in_use_.exchange(true), "the ", name, " is in use, by another thread or by the call that called back");
  }
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;
  ~Turn() { is_in_use_ = false; }

 private:
  Flag& is_in_use_;
};

}  // namespace ndops::c
