package io.ndops;

/** What running a {@link Graph} on inputs of given shapes takes. */
public final class PlanSummary {
  private final long[] fields;

  PlanSummary(long[] fields) {
    this.fields = fields;
  }

  /** The kernel calls of each run. */
  public long kernelCalls() {
    return fields[0];
  }

  /** The size of the one block that holds all intermediate results. */
  public long arenaBytes() {
    return fields[1];
  }

  /** The number of weights that the back end keeps in a faster form. */
  public long preparedWeights() {
    return fields[2];
  }

  /** The kernel calls that are made only when a weight has changed. */
  public long weightCalls() {
    return fields[3];
  }

  /** False if the plan ends at a node whose shapes or branches depend on data. The rest is planned as it is reached. */
  public boolean isComplete() {
    return fields[4] != 0;
  }

  @Override
  public String toString() {
    return kernelCalls() + " kernel calls in " + arenaBytes() + " bytes" + (isComplete() ? "" : ", incomplete");
  }
}
