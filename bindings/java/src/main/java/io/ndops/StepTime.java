package io.ndops;

/** One kernel call of a profiled run, or one node that ran outside a plan. */
public final class StepTime {
  private final String node;
  private final String op;
  private final String kernel;
  private final double start;
  private final double seconds;

  StepTime(Reply in) {
    node = in.text();
    op = in.text();
    kernel = in.text();
    start = in.real();
    seconds = in.real();
  }

  /** The node's name, or its op and number. */
  public String node() {
    return node;
  }

  /** The node's op. */
  public String op() {
    return op;
  }

  /** The op whose kernel ran. */
  public String kernel() {
    return kernel;
  }

  /** When it began, in seconds from the start of the run. */
  public double start() {
    return start;
  }

  /** How long it took. */
  public double seconds() {
    return seconds;
  }

  @Override
  public String toString() {
    return node + " (" + kernel + "): " + seconds + " s";
  }
}
