package io.ndops;

import static io.ndops.Native.api;

import java.util.Objects;
import java.util.function.LongConsumer;
import java.util.function.Supplier;

/**
 * Bounds the loops of the runs that are made under it, and lets any thread cancel them. A run is one run of a {@link
 * Graph}, one step of a {@link Trainer}, or a {@link ControlFlow#whileLoop} outside those. Whichever way it ends,
 * graphs and trainers stay usable.
 */
public final class RunControl extends Resource {
  /** One that can be cancelled, and has no bound. */
  public RunControl() {
    this(Long.MAX_VALUE);
  }

  /**
   * A run fails with {@code LOOP_BOUND} before its loops, nested ones included, would make more than that many rounds
   * together.
   */
  public RunControl(long maxRounds) {
    super(api().createRunControl(maxRounds));
  }

  /** Does the work on this thread, with its runs under this control and any that it is under already. */
  public <T> T call(Supplier<T> work) {
    Objects.requireNonNull(work, "work");
    return read(control -> api().callUnder(control, work));
  }

  /**
   * Makes the runs under it fail with {@code CANCELLED} at their next kernel or round, and all later ones at once. It
   * doesn't wait for them.
   */
  public void cancel() {
    use(control -> api().cancel(control));
  }

  /** Whether {@link #cancel} has been called. */
  public boolean isCancelled() {
    return read(control -> api().isCancelled(control));
  }

  @Override
  LongConsumer releaser() {
    return handle -> api().releaseRunControl(handle);
  }
}
