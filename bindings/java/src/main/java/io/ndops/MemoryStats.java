package io.ndops;

/** A device's native memory at one moment, in the whole process. */
public final class MemoryStats {
  private final long[] counters;

  MemoryStats(long[] counters) {
    this.counters = counters;
  }

  /** Held by arrays and running kernels. */
  public long liveBytes() {
    return counters[0];
  }

  /** Released, and kept for reuse. */
  public long cachedBytes() {
    return counters[1];
  }

  /** The most that has been live. */
  public long peakBytes() {
    return counters[2];
  }

  /** The number of requests that the cache couldn't serve. */
  public long systemAllocations() {
    return counters[3];
  }

  @Override
  public String toString() {
    return liveBytes() + " bytes live, " + cachedBytes() + " cached, " + peakBytes() + " at the peak";
  }
}
