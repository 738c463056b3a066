package io.ndops;

import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.lang.ref.Cleaner;
import java.lang.ref.Reference;
import java.util.function.LongConsumer;
import java.util.function.LongFunction;
import java.util.function.LongUnaryOperator;

/**
 * Owns a handle of the C API. A released handle must never reach native code, so each call pins it, and the handle is
 * released by whichever comes last of {@link #close} and the final {@link #unpin}.
 */
abstract class Resource implements AutoCloseable {
  private static final int CLOSED = 1;
  private static final int GUARDED = 2;
  /** Set while a thread is registering it with the Cleaner. */
  private static final int GUARDING = 4;
  private static final int PIN = 8;
  private static final int USE = ~(GUARDED | GUARDING);
  private static final VarHandle STATE;

  static {
    try {
      STATE = MethodHandles.lookup().findVarHandle(Resource.class, "state", int.class);
    } catch (ReflectiveOperationException e) {
      throw new ExceptionInInitializerError(e);
    }
  }

  private final long handle;
  private volatile int state;
  /** Written while GUARDING is set, so whoever releases the handle sees it. */
  private Cleaner.Cleanable cleanable;

  Resource(long handle) {
    this.handle = handle;
    Nursery.add(this);
  }

  /** The function that releases a handle. It must not refer to this object. */
  abstract LongConsumer releaser();

  /** Whether it has been closed. */
  public boolean isClosed() {
    return (state & CLOSED) != 0;
  }

  /**
   * Lets go of the native memory, as soon as no call on another thread is using it. Any thread may close it, any number
   * of times; other uses then throw.
   */
  @Override
  public void close() {
    int before = (int) STATE.getAndBitwiseOr(this, CLOSED);
    if ((before & USE) == 0) release();
  }

  final long pin() {
    if (tryPin()) return handle;
    throw new NdopsException(NdopsException.Code.CLOSED, "this " + getClass().getSimpleName() + " has been closed"
        + (this instanceof NDArray ? ", by close() or at the end of its scope" : ""));
  }

  final void unpin() {
    int after = (int) STATE.getAndAdd(this, -PIN) - PIN;
    if ((after & USE) == CLOSED) release();
    // The Cleaner mustn't release the handle during the call that this ends.
    Reference.reachabilityFence(this);
  }

  /** Runs a native call with the handle pinned. */
  final void use(LongConsumer call) {
    long pinned = pin();
    try {
      call.accept(pinned);
    } finally {
      unpin();
    }
  }

  /** The same for a call that has a result. */
  final <T> T read(LongFunction<T> call) {
    long pinned = pin();
    try {
      return call.apply(pinned);
    } finally {
      unpin();
    }
  }

  /** The same for a call that returns a new array's handle. */
  final NDArray derive(LongUnaryOperator call) {
    long pinned = pin();
    try {
      return new NDArray(call.applyAsLong(pinned));
    } finally {
      unpin();
    }
  }

  /** Has the Cleaner release the handle if this becomes unreachable while it is open. */
  final void guard() {
    // Not under a pin, which would let close() return before the memory is free.
    int seen;
    do {
      seen = state;
      if ((seen & (CLOSED | GUARDED)) != 0) return;
    } while (!STATE.compareAndSet(this, seen, seen | GUARDED | GUARDING));
    try {
      cleanable = releaseWhenUnreachable(this, releaser(), handle);
    } finally {
      STATE.getAndBitwiseAnd(this, ~GUARDING);
    }
  }

  static Cleaner.Cleanable releaseWhenUnreachable(Object owner, LongConsumer releaser, long handle) {
    return Nursery.CLEANER.register(owner, () -> releaser.accept(handle));
  }

  private boolean tryPin() {
    for (int seen = state; (seen & CLOSED) == 0; seen = state) {
      if (STATE.compareAndSet(this, seen, seen + PIN)) return true;
    }
    return false;
  }

  private void release() {
    while ((state & GUARDING) != 0) Thread.yield();
    if (cleanable != null) {
      cleanable.clean();
    } else {
      releaser().accept(handle);
    }
  }
}
