package io.ndops;

import java.util.ArrayList;
import java.util.List;
import java.util.function.Supplier;

/**
 * Closes the arrays that its thread makes while it is the innermost open scope.
 *
 * <pre>{@code
 * try (Scope scope = Scope.open()) {
 *   return scope.keep(x.mul(x).add(1));  // the product is closed, and the sum survives
 * }
 * }</pre>
 *
 * <p>A scope belongs to the thread that opened it. It doesn't close graphs, tapes, readers or trainers.
 */
public final class Scope implements AutoCloseable {
  private static final ThreadLocal<Scope> INNERMOST = new ThreadLocal<>();
  private static final int FIRST_PRUNING = 64;

  private final Thread thread = Thread.currentThread();
  private final Scope parent = INNERMOST.get();
  private final List<NDArray> arrays = new ArrayList<>();
  private int nextPruning = FIRST_PRUNING;
  private boolean closed;

  private Scope() {}

  /** Opens a scope inside this thread's innermost one. */
  public static Scope open() {
    Scope scope = new Scope();
    INNERMOST.set(scope);
    return scope;
  }

  /** Runs the code in a scope of its own. */
  public static void run(Runnable body) {
    Scope scope = open();
    try (scope) {
      body.run();
    }
  }

  /** Runs the code in a scope of its own, and keeps the array that it returns. */
  public static NDArray compute(Supplier<NDArray> body) {
    try (Scope scope = open()) {
      return scope.keep(body.get());
    }
  }

  /**
   * Passes the array to the enclosing scope, or to the caller if there is none, and returns it. An array that isn't
   * this scope's stays where it is.
   */
  public NDArray keep(NDArray array) {
    checkThread();
    if (closed) throw new NdopsException(NdopsException.Code.CLOSED, "this Scope has been closed");
    if (array.scope == this) {
      array.scope = null;
      if (parent != null) parent.add(array);
    }
    return array;
  }

  /** Keeps each of the arrays, such as a list's or a map's values, and returns them. */
  public <T extends Iterable<NDArray>> T keep(T all) {
    for (NDArray array : all) keep(array);
    return all;
  }

  /** Closes its arrays, and any scope inside it that was left open. Closing it again does nothing. */
  @Override
  public void close() {
    checkThread();
    while (!closed) INNERMOST.get().end();
  }

  /** Gives a new array to this thread's innermost scope, if it has one. */
  static void adopt(NDArray array) {
    Scope scope = INNERMOST.get();
    if (scope != null) scope.add(array);
  }

  private void add(NDArray array) {
    // Otherwise a long loop that closes its own arrays would fill the heap with them.
    if (arrays.size() == nextPruning) {
      arrays.removeIf(other -> other.scope != this || other.isClosed());
      nextPruning = Math.max(FIRST_PRUNING, 2 * arrays.size());
    }
    arrays.add(array);
    array.scope = this;
  }

  private void end() {
    closed = true;
    INNERMOST.set(parent);
    for (NDArray array : arrays) {
      if (array.scope == this) array.close();
    }
    arrays.clear();
  }

  private void checkThread() {
    if (Thread.currentThread() != thread) {
      throw NdopsException.invalid("a Scope belongs to the thread that opened it, '" + thread.getName() + "'");
    }
  }
}
