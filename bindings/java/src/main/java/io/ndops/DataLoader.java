package io.ndops;

import static io.ndops.Native.api;

import java.util.Objects;
import java.util.function.Consumer;
import java.util.function.LongConsumer;

/**
 * Goes through a reader in batches, which its threads fill ahead. One thread at a time may use it, and a second gets an
 * exception. Closing it waits for the transforms that are under way.
 */
public final class DataLoader extends Resource {
  private final boolean isTraining;

  /** As the longer form, with the default layout. */
  public DataLoader(DataReader reader, LoaderOptions options) {
    this(reader, BatchLayout.DEFAULT, options);
  }

  /** It starts at epoch 0. */
  public DataLoader(DataReader reader, BatchLayout layout, LoaderOptions options) {
    super(reader.<Long>read(source ->
        api().createLoader(source, options.writeTo(layout.writeTo(new Packet())).words(), layout.transforms)));
    isTraining = options.isOn("is_training");
  }

  /** How many batches an epoch has. */
  public long batchesPerEpoch() {
    return read(api()::batchesPerEpoch);
  }

  /** Goes to a batch of an epoch, from anywhere. Both count from 0. */
  public void start(long epoch, long firstBatch) {
    use(loader -> api().startLoader(loader, epoch, firstBatch));
  }

  /**
   * The next batch, or null at the end of the epoch. What a source or a transform threw while it was filled comes out
   * of this call, and the next call goes on with the batch after it.
   */
  public Batch next() {
    long[] words = read(api()::nextBatch);
    return words == null ? null : new Batch(words, isTraining);
  }

  /** Hands each batch of that epoch to the function, in a {@link Scope} of its own, which closes the batch too. */
  public void forEach(long epoch, Consumer<Batch> function) {
    Objects.requireNonNull(function, "function");
    start(epoch, 0);
    for (long left = batchesPerEpoch(); left > 0; left--) Scope.run(() -> function.accept(next()));
  }

  /** How long {@link #next} has blocked, in all. */
  public double secondsWaited() {
    return read(api()::secondsWaited);
  }

  @Override
  LongConsumer releaser() {
    return handle -> api().releaseLoader(handle);
  }
}
