#pragma once

#include <mutex>
#include <thread>

#include "array/array_access.h"
#include "ndops/ops/declarable_op.h"

namespace ndops {

class GradientSums;

/// The record behind a GradientTape. It holds ops as they were called, and its backward pass calls each one's
/// `_vjp` through the dispatch point, so that pass can itself be taped or traced.
class Tape : public detail::TapeStatus, public std::enable_shared_from_this<Tape> {
 public:
  Tape();

  /// Stops recording and lets go of the saved arrays, which may hold other tapes that hold this one. Any thread may
  /// do this, as a garbage collector's will, even while the tape's own is recording.
  void close();

  NDArray watch(const NDArray& array);
  bool follows(const NDArray& array) const { return value_of(array) != kUnknown; }
  /// Has the backward pass use `known` for recorded results, so that nothing needs to compute those.
  void substitute(ArraySpan results, ArraySpan known);

  /// The gradient of each source, or an undefined array where it is zero. Results may share buffers.
  /// An undefined incoming gradient, or a target that the tape doesn't follow, adds nothing.
  Arrays backward(ArraySpan targets, ArraySpan incoming, ArraySpan sources) const;

  static bool has_marks(const NDArray& array) {
    const detail::Origin* const origin = detail::ArrayAccess::origin(array);
    return origin != nullptr && !origin->tapes.empty();
  }
  /// Dispatches a call whose inputs have marks, and records it on every tape that follows one of them.
  static Arrays call(const DeclarableOp& op, ArraySpan inputs, const Args& args, ArraySpan outputs);

 private:
  static constexpr int kUnknown = -1;

  struct Saved {
    NDArray array;
    int value = kUnknown;
    std::uint64_t version = 0;
  };
  struct Entry {
    const DeclarableOp* op;
    Args args;
    SmallVector<Saved, 3> arrays;  // the inputs, then the outputs
    std::size_t input_count;
  };

  bool is_recording() const;
  int value_of(const NDArray& array) const;
  NDArray marked(const NDArray& array);
  NDArray unmarked(const NDArray& array) const;
  Saved save(const NDArray& array) const;
  void propagate(const Entry& entry, std::span<const bool> is_needed, GradientSums& gradients) const;

  std::uint64_t tracer_;  // A tape doesn't see into a trace that starts after it.
  std::thread::id thread_ = std::this_thread::get_id();
  int value_count_ = 0;
  std::mutex closing_;  // keeps `close` from meeting a new entry
  SmallVector<Entry, 1> entries_;
};

/// Opens a tape for a scope.
class ScopedTape {
 public:
  ScopedTape();
  ScopedTape(const ScopedTape&) = delete;
  ScopedTape& operator=(const ScopedTape&) = delete;
  ~ScopedTape() { tape_->close(); }
  Tape* operator->() const { return tape_.get(); }
  Tape& operator*() const { return *tape_; }

 private:
  std::shared_ptr<Tape> tape_;
};

}  // namespace ndops
