package io.ndops;

import java.util.Objects;

/** What {@link Trainer#fit} trains on. It is immutable: each method returns another. */
public final class FitData {
  private final DataReader training;
  private final DataReader validation;
  final BatchLayout layout;

  private FitData(DataReader training, DataReader validation, BatchLayout layout) {
    this.training = training;
    this.validation = validation;
    this.layout = layout;
  }

  /** Those samples, without validation and with the default layout. */
  public static FitData of(DataReader training) {
    return new FitData(Objects.requireNonNull(training, "training"), null, BatchLayout.DEFAULT);
  }

  /** Both parts of a split. */
  public static FitData of(DataReader.Split split) {
    return of(split.training()).validation(split.validation());
  }

  /** With samples to evaluate after each epoch. */
  public FitData validation(DataReader reader) {
    return new FitData(training, Objects.requireNonNull(reader, "reader"), layout);
  }

  /** With that layout. What it leaves open follows the model. */
  public FitData layout(BatchLayout slots) {
    return new FitData(training, validation, Objects.requireNonNull(slots, "slots"));
  }

  Packet writeTo(Packet packet) {
    layout.writeTo(packet).handle(training);
    return validation == null ? packet.word(0) : packet.handle(validation);
  }
}
