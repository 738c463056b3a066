package io.ndops;

import java.util.OptionalDouble;

/** How well a model does. */
public final class Metrics {
  private final double loss;
  private final OptionalDouble accuracy;

  Metrics(Reply in) {
    loss = in.real();
    double share = in.real();
    accuracy = Double.isNaN(share) ? OptionalDouble.empty() : OptionalDouble.of(share);
  }

  /** The mean loss of a row. */
  public double loss() {
    return loss;
  }

  /** The share of right classes, if the target is one of classes. */
  public OptionalDouble accuracy() {
    return accuracy;
  }

  @Override
  public String toString() {
    return "loss " + loss + (accuracy.isPresent() ? ", accuracy " + accuracy.getAsDouble() : "");
  }
}
