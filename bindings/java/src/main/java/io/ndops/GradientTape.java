package io.ndops;

import static io.ndops.Native.api;

import java.util.List;
import java.util.function.Function;
import java.util.function.LongConsumer;

/**
 * Records the ops that depend on the arrays it watches, and keeps their inputs and results alive, until it is closed.
 * Only the thread that made it may use it or compute with those arrays, but any may close it. Nest tapes for higher
 * derivatives.
 */
public final class GradientTape extends Resource {
  private final Thread thread = Thread.currentThread();

  /** Starts a tape that watches nothing yet. */
  public GradientTape() {
    super(api().createTape());
  }

  /**
   * Calls the function, and differentiates the sum of its result by each parameter. It runs in a {@link Scope} of its
   * own, and must compute with the arrays that it is given.
   */
  public static ValueAndGrad valueAndGrad(Function<List<NDArray>, NDArray> function, List<NDArray> parameters) {
    try (Scope scope = Scope.open(); GradientTape tape = new GradientTape()) {
      List<NDArray> watched = parameters.stream().map(tape::watch).toList();
      NDArray value = function.apply(watched);
      NDList gradients = tape.gradients(value, watched);
      return new ValueAndGrad(scope.keep(value), scope.keep(gradients));
    }
  }

  /** A new array with the same elements, which the tape follows. Compute with it, not with the original. */
  public NDArray watch(NDArray array) {
    checkThread();
    return read(tape -> array.derive(source -> api().watch(tape, source)));
  }

  /** The gradient of the sum of the target's elements by a watched array. */
  public NDArray gradient(NDArray target, NDArray source) {
    return gradients(target, List.of(source)).get(0);
  }

  /** The gradient of the sum of the target's elements by each source. */
  public NDList gradients(NDArray target, List<NDArray> sources) {
    return differentiate(List.of(target), List.of(), sources);
  }

  /** The same for several targets, whose elements are weighted by the incoming gradients, one for each target. */
  public NDList gradients(List<NDArray> targets, List<NDArray> incoming, List<NDArray> sources) {
    List<NDArray> ends = List.copyOf(targets);
    List<NDArray> weights = List.copyOf(incoming);
    if (weights.size() != ends.size()) {
      throw NdopsException.invalid("got " + ends.size() + " targets but " + weights.size() + " incoming gradients");
    }
    return differentiate(ends, weights, sources);
  }

  private NDList differentiate(List<NDArray> targets, List<NDArray> incoming, List<NDArray> sources) {
    checkThread();
    try (Packet packet = new Packet()) {
      packet.arrays(targets).arrays(incoming).arrays(sources);
      return new NDList(read(tape -> api().gradients(tape, packet.words())));
    }
  }

  private void checkThread() {
    if (Thread.currentThread() != thread) {
      throw NdopsException.invalid("a GradientTape belongs to the thread that made it, '" + thread.getName() + "'");
    }
  }

  @Override
  LongConsumer releaser() {
    return handle -> api().releaseTape(handle);
  }
}
