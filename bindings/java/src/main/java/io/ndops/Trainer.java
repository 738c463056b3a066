package io.ndops;

import static io.ndops.Native.api;

import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.BinaryOperator;
import java.util.function.LongConsumer;
import java.util.function.Predicate;

/**
 * Trains a copy of a model's parameters. One thread at a time may use it, and a second gets an exception. What one of
 * your functions throws, on whichever thread, comes out of the trainer's call unchanged.
 */
public final class Trainer extends Resource {
  /** Native code refers to this weakly. */
  private final Functions functions;

  private record Functions(TrainOptions.Schedule schedule, BinaryOperator<NDArray> loss) implements Hook {
    @Override
    public long call(long[] words) {
      long resultList = words[0];
      if (resultList == 0) return Double.doubleToRawLongBits(schedule.rate(words[1], words[2]));
      Scope.run(() -> Hook.give(resultList, loss.apply(new NDArray(words[1]), new NDArray(words[2]))));
      return 0;
    }
  }

  /** The model may be closed afterwards. */
  public Trainer(Graph model, TrainOptions options) {
    this(model, options, new Functions(options.rateFunction, options.lossFunction));
  }

  private Trainer(Graph model, TrainOptions options, Functions functions) {
    super(model.<Long>read(graph -> api().createTrainer(
        graph, options.writeTo(new Packet()).words(), functions, functions.schedule != null, functions.loss != null)));
    this.functions = functions;
  }

  /**
   * Forward, backward and update on one batch. It returns the metrics before the update, and changes nothing if it
   * throws.
   *
   * @param batch arrays with the names of the model's inputs, and "target" for an attached loss
   */
  public Metrics step(Map<String, NDArray> batch) {
    return measure(batch, true);
  }

  /** As the longer form, with only samples to train on. */
  public List<EpochResult> fit(DataReader training) {
    return fit(FitData.of(training));
  }

  /** As the longer form, without reports. */
  public List<EpochResult> fit(FitData data) {
    return fit(data, progress -> true);
  }

  /**
   * Trains for the options' epochs, or for those that remain of a call that was stopped or left a checkpoint, and
   * returns the results of all epochs so far. It stops early if the thread is interrupted, and leaves it so.
   *
   * @param progress called about ten times a second and after each epoch, in the first process only. It returns whether
   *     to go on. If there is one process, it may use the trainer but for {@code fit}, {@code step} and
   *     {@code loadCheckpoint}
   */
  public List<EpochResult> fit(FitData data, Predicate<Progress> progress) {
    Objects.requireNonNull(progress, "progress");
    Hook report = words ->
        progress.test(new Progress(new Reply(words))) && !Thread.currentThread().isInterrupted() ? 1 : 0;
    try (Packet packet = new Packet()) {
      Reply reply =
          new Reply(read(trainer -> api().fit(trainer, data.writeTo(packet).words(), data.layout.transforms, report)));
      return reply.list(() -> new EpochResult(reply));
    }
  }

  /** The metrics of a batch as for {@link #step}, without dropout and with running statistics. */
  public Metrics evaluate(Map<String, NDArray> batch) {
    return measure(batch, false);
  }

  /** The same over all of a reader's samples. */
  public Metrics evaluate(DataReader reader) {
    return evaluate(reader, BatchLayout.DEFAULT);
  }

  /** The same with that layout. */
  public Metrics evaluate(DataReader reader, BatchLayout layout) {
    try (Packet packet = new Packet()) {
      layout.writeTo(packet).handle(reader);
      return new Metrics(new Reply(read(trainer -> api().measureReader(trainer, packet.words(), layout.transforms))));
    }
  }

  /** The model with the weights that it has now, to be closed on its own. Later steps don't change it. */
  public Graph model() {
    return read(trainer -> new Graph(api().trainedModel(trainer)));
  }

  /** The updates so far, those of a checkpoint included. */
  public long stepsDone() {
    return read(api()::stepsDone);
  }

  /** Writes an {@code .ndg} file of the model that also holds the updater's state and the place in the data. */
  public void saveCheckpoint(Path file) {
    use(trainer -> api().saveCheckpoint(trainer, Text.path(file)));
  }

  /** Goes on from a file of the same weights and updater. Any other is refused, and changes nothing. */
  public void loadCheckpoint(Path file) {
    use(trainer -> api().loadCheckpoint(trainer, Text.path(file)));
  }

  private Metrics measure(Map<String, NDArray> batch, boolean updates) {
    try (Packet packet = new Packet()) {
      return new Metrics(new Reply(read(trainer -> api().measureBatch(trainer, packet.named(batch).words(), updates))));
    }
  }

  @Override
  LongConsumer releaser() {
    return handle -> api().releaseTrainer(handle);
  }
}
