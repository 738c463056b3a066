package io.ndops;

/** Arrays with a row for each sample. Closing it closes them. */
public final class Batch implements AutoCloseable {
  private final NDMap arrays;
  private final long rows;
  private final long globalRows;
  private final boolean isTraining;

  Batch(long[] words, boolean isTraining) {
    Reply in = new Reply(words);
    globalRows = in.word();
    arrays = NDMap.adopt(in);
    rows = arrays.isEmpty() ? 0 : arrays.values().iterator().next().extent(0);
    this.isTraining = isTraining;
  }

  /** The input slot's array, or null if that has no source. */
  public NDArray input() {
    return arrays.get("input");
  }

  /** The decoder slot's array, or null if that has no source. */
  public NDArray decoder() {
    return arrays.get("decoder");
  }

  /** The target slot's array, or null if that has no source. */
  public NDArray target() {
    return arrays.get("target");
  }

  /** How many samples it has. */
  public long rows() {
    return rows;
  }

  /** The rows of the whole batch, of which this is one process's share. */
  public long globalRows() {
    return globalRows;
  }

  /** Whether the layout's transforms have been applied. */
  public boolean isTraining() {
    return isTraining;
  }

  /** Closes each array. */
  @Override
  public void close() {
    arrays.close();
  }
}
