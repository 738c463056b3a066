package io.ndops;

import static io.ndops.Native.api;

import java.nio.file.Path;
import java.util.Map;
import java.util.Objects;
import java.util.function.BinaryOperator;

/** How a {@link Trainer} trains. These change the defaults, or a SameDiff model's own configuration. */
public final class TrainOptions extends TextOptions<TrainOptions> {
  BinaryOperator<NDArray> lossFunction;
  Schedule rateFunction;

  /** The defaults. */
  public TrainOptions() {}

  /** Every name that {@code set} takes, with what it means. */
  public static Map<String, String> describe() {
    return new Reply(api().trainerOptions()).entries(String.class);
  }

  /** A learning rate for each step. */
  @FunctionalInterface
  public interface Schedule {
    /** Both are counted from 0. */
    double rate(long step, long epoch);
  }

  /**
   * Takes the place of {@link #loss}. It gets the output and the target, as arrays without elements and in a
   * {@link Scope} of its own, once for each shape of batch. The loss is the mean of its result.
   */
  public TrainOptions lossFunction(BinaryOperator<NDArray> function) {
    lossFunction = Objects.requireNonNull(function, "function");
    return this;
  }

  /** Takes the place of the learning rate and its schedule. */
  public TrainOptions learningRateFunction(Schedule function) {
    rateFunction = Objects.requireNonNull(function, "function");
    return this;
  }

  /** A value of the model, or cross_entropy, binary_cross_entropy, log_loss, mse, mae or huber. */
  public TrainOptions loss(String value) {
    return set("loss", value);
  }

  /** The model's prediction; by default its first output. */
  public TrainOptions output(String value) {
    return set("output", value);
  }

  /** Makes the loss greater, not smaller. */
  public TrainOptions maximize(boolean value) {
    return set("maximize", value);
  }

  /** The model's input for the samples. */
  public TrainOptions input(String value) {
    return set("input", value);
  }

  /** The model's input for the decoder slot. */
  public TrainOptions decoderInput(String value) {
    return set("decoder_input", value);
  }

  /** The model's input for the labels or responses. */
  public TrainOptions targetInput(String value) {
    return set("target_input", value);
  }

  /** Such as "sgd", or "adam", the default. Its numbers, such as "beta1", are {@code set} by name. */
  public TrainOptions updater(String value) {
    return set("updater", value);
  }

  /** By default the updater's own. */
  public TrainOptions learningRate(double value) {
    return set("learning_rate", value);
  }

  /** Each step takes the learning rate times this share off a weight. */
  public TrainOptions weightDecay(double value) {
    return set("weight_decay", value);
  }

  /** Adds this times a weight's sign to its gradient. */
  public TrainOptions l1(double value) {
    return set("l1", value);
  }

  /** Adds this times a weight to its gradient. */
  public TrainOptions l2(double value) {
    return set("l2", value);
  }

  /** A bound on each element of the gradients. */
  public TrainOptions clipValue(double value) {
    return set("clip_value", value);
  }

  /** A bound on the gradients' joint norm. */
  public TrainOptions clipNorm(double value) {
    return set("clip_norm", value);
  }

  /** One of constant, step, exponential, linear and cosine. */
  public TrainOptions schedule(String value) {
    return set("schedule", value);
  }

  /** The schedule's period or length. */
  public TrainOptions scheduleSteps(long value) {
    return set("schedule_steps", value);
  }

  /** What a period of step or exponential multiplies the rate by. */
  public TrainOptions scheduleFactor(double value) {
    return set("schedule_factor", value);
  }

  /** The steps in which the rate rises from 0. */
  public TrainOptions warmupSteps(long value) {
    return set("warmup_steps", value);
  }

  /** Parameters that are left alone. A name may end in "*", which stands for any ending. */
  public TrainOptions frozen(String... values) {
    return list("frozen", values);
  }

  /** Makes batch normalisation keep to its running statistics. */
  public TrainOptions frozenStatistics(boolean value) {
    return set("frozen_statistics", value);
  }

  /** Computes matrix products and convolutions in bfloat16. The weights stay float32. */
  public TrainOptions bfloat16(boolean value) {
    return set("bfloat16", value);
  }

  /** Sends float32 inputs to the device as bfloat16. */
  public TrainOptions bfloat16Inputs(boolean value) {
    return set("bfloat16_inputs", value);
  }

  /** For dropout, shuffling and transforms. */
  public TrainOptions seed(long value) {
    return set("seed", value);
  }

  /** By default where the weights are, or the thread's device. */
  public TrainOptions device(Device value) {
    return set("device", value.toString());
  }

  /** How often one call of {@code fit} goes through the data. */
  public TrainOptions epochs(long value) {
    return set("epochs", value);
  }

  /** Over all processes. */
  public TrainOptions batchSize(long value) {
    return set("batch_size", value);
  }

  /** Whether each epoch has a new order, as it does by default. */
  public TrainOptions shuffle(boolean value) {
    return set("shuffle", value);
  }

  /** By default it is kept. */
  public TrainOptions lastBatch(LastBatch value) {
    return set("last_batch", value.text());
  }

  /** The threads that fill batches ahead. */
  public TrainOptions loaderThreads(int value) {
    return set("loader_threads", value);
  }

  /** Stops after this many epochs without improvement, and ends with the best epoch's weights. */
  public TrainOptions patience(long value) {
    return set("patience", value);
  }

  /** How far the loss must fall to count as improved. */
  public TrainOptions minImprovement(double value) {
    return set("min_improvement", value);
  }

  /** A CSV file with a row for each epoch. */
  public TrainOptions metricsFile(Path file) {
    return set("metrics_file", file);
  }

  /** Written after each epoch. If it exists, {@code fit} resumes from it. */
  public TrainOptions checkpoint(Path file) {
    return set("checkpoint", file);
  }

  /** Also writes the checkpoint after every so many steps. */
  public TrainOptions checkpointSteps(long value) {
    return set("checkpoint_steps", value);
  }
}
