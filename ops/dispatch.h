#pragma once

#include <new>
#include <stdexcept>

#include "ndops/ops/rule.h"

namespace ndops {

/// The one dispatch point, for a call with all its inputs and arguments filled in. It records the call on the
/// gradient tapes that follow its inputs, then hands it to the thread's tracer or runs it. With `outputs` it writes
/// there and returns nothing.
Arrays dispatch(const DeclarableOp& op, ArraySpan inputs, const Args& args, ArraySpan outputs = {});

/// The results' types and shapes. The inputs need no elements.
ArraySpecs infer(const DeclarableOp& op, ArraySpan inputs, const Args& args);

/// Runs a composite's body or a derivative, in float32 if the declaration asks for that.
Arrays run_body(const DeclarableOp& op, ArraySpan inputs, const Args& args);
Arrays run_derivative(const DeclarableOp& op, ArraySpan inputs, const Args& args, ArraySpan outs, ArraySpan grads);

/// The accelerator that holds any of the arrays, or else the CPU. Throws if they are on two.
Device device_of(ArraySpan arrays, Device start = {});

/// The arrays' accelerator, or else the device of the thread's DeviceScope.
inline Device where_to_run(Device of_arrays) { return of_arrays.is_cpu() ? DeviceScope::current() : of_arrays; }

/// Runs `body`, and turns what it throws into an Error that names the op.
template <class Body>
decltype(auto) naming_errors(const DeclarableOp& op, const Body& body) {
  try {
    try {
      return body();
    } catch (const std::bad_alloc&) {
      fail_with(ErrorCode::kOutOfMemory, "out of memory");
    } catch (const std::length_error&) {
      fail_with(ErrorCode::kOutOfMemory, "out of memory");
    }
  } catch (Error& error) {
    error.leave_op(op.getOpName());
    throw;
  }
}

/// While one lives, the thread's stateful ops throw: a second run of a body wouldn't draw the numbers of the first.
class RerunScope {
 public:
  explicit RerunScope(bool applies);
  RerunScope(const RerunScope&) = delete;
  RerunScope& operator=(const RerunScope&) = delete;
  ~RerunScope();

 private:
  bool outer_;
};

/// Takes over every op that its thread calls, and returns arrays without elements in place of results.
class Tracer {
 public:
  Tracer();
  Tracer(const Tracer&) = delete;
  Tracer& operator=(const Tracer&) = delete;
  virtual ~Tracer() = default;

  virtual Arrays record(const DeclarableOp& op, ArraySpan inputs, const Args& args) = 0;
  /// Whether the caller is a composite's body, whose calls must be the same whenever it is expanded.
  virtual bool is_in_composite() const { return false; }
  /// Whether it makes a graph, which holds calls as they were made.
  virtual bool keeps_calls() const { return false; }

  /// Tells this tracer's arrays from those of any other, past or present. Never 0.
  std::uint64_t serial() const { return serial_; }
  /// The number that this tracer gave a traced array. Throws if another one made it.
  int value_of(const NDArray& array) const;

  static Tracer* current();
  static bool is_making_a_graph() { return current() != nullptr && current()->keeps_calls(); }

  /// Makes a tracer, or none, the thread's current one while it lives.
  class Scope {
   public:
    explicit Scope(Tracer* tracer);
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope();

   private:
    Tracer* outer_;
  };

 private:
  std::uint64_t serial_;
};

}  // namespace ndops
