package io.ndops;

import java.util.Optional;

/** What an epoch of {@link Trainer#fit} gave. */
public final class EpochResult {
  private final long epoch;
  private final Metrics training;
  private final Optional<Metrics> validation;
  private final double learningRate;
  private final double seconds;
  private final double secondsWaitingForData;

  EpochResult(Reply in) {
    epoch = in.word();
    training = new Metrics(in);
    validation = in.flag() ? Optional.of(new Metrics(in)) : Optional.empty();
    learningRate = in.real();
    seconds = in.real();
    secondsWaitingForData = in.real();
  }

  /** Its number, from 1. */
  public long epoch() {
    return epoch;
  }

  /** Over its steps, each before its update. */
  public Metrics training() {
    return training;
  }

  /** At its end, if there is a validation reader. */
  public Optional<Metrics> validation() {
    return validation;
  }

  /** That of its last step. */
  public double learningRate() {
    return learningRate;
  }

  /** How long it took. */
  public double seconds() {
    return seconds;
  }

  /** How much of that went into waiting for batches. */
  public double secondsWaitingForData() {
    return secondsWaitingForData;
  }

  @Override
  public String toString() {
    return "epoch " + epoch + ": " + training + validation.map(metrics -> "; validation " + metrics).orElse("");
  }
}
