package io.ndops;

/** What {@link NDArray#get} takes from one axis. The rules are Python's: negative positions count from the end. */
public final class Index {
  private static final int RANGE = 0;
  private static final int POSITION = 1;
  private static final int NEW_AXIS = 2;
  private static final int ELLIPSIS = 3;
  private static final long OMITTED = Long.MIN_VALUE;

  private final int kind;
  private final long start;
  private final long stop;
  private final long step;

  private Index(int kind, long start, long stop, long step) {
    this.kind = kind;
    this.start = start;
    this.stop = stop;
    this.step = step;
  }

  /** One position; the axis is dropped. */
  public static Index at(long position) {
    return new Index(POSITION, position, OMITTED, OMITTED);
  }

  /** The whole axis, {@code :}. */
  public static Index all() {
    return new Index(RANGE, OMITTED, OMITTED, OMITTED);
  }

  /** {@code start:stop}, which leaves out {@code stop}. Ends beyond the axis are clipped. */
  public static Index range(long start, long stop) {
    return new Index(RANGE, given(start), given(stop), OMITTED);
  }

  /** {@code start:}. */
  public static Index from(long start) {
    return new Index(RANGE, given(start), OMITTED, OMITTED);
  }

  /** {@code :stop}. */
  public static Index until(long stop) {
    return new Index(RANGE, OMITTED, given(stop), OMITTED);
  }

  /** A new axis of extent 1. */
  public static Index newAxis() {
    return new Index(NEW_AXIS, OMITTED, OMITTED, OMITTED);
  }

  /** As many whole axes as the other entries leave, {@code ...}. */
  public static Index ellipsis() {
    return new Index(ELLIPSIS, OMITTED, OMITTED, OMITTED);
  }

  /** This range with a step: {@code all().step(-1)} reverses an axis. */
  public Index step(long step) {
    if (kind != RANGE) throw NdopsException.invalid("only a range can have a step, not " + this);
    return new Index(RANGE, start, stop, given(step));
  }

  /** As Python writes it. */
  @Override
  public String toString() {
    return switch (kind) {
      case POSITION -> Long.toString(start);
      case NEW_AXIS -> "None";
      case ELLIPSIS -> "...";
      default -> shown(start) + ":" + shown(stop) + (step == OMITTED ? "" : ":" + step);
    };
  }

  /** Four words for each entry, in the order of {@code ndops_index}. */
  static long[] pack(Index[] indices) {
    long[] words = new long[Math.multiplyExact(4, indices.length)];
    for (int k = 0; k < indices.length; k++) {
      Index index = indices[k];
      words[4 * k] = index.kind;
      words[4 * k + 1] = index.start;
      words[4 * k + 2] = index.stop;
      words[4 * k + 3] = index.step;
    }
    return words;
  }

  /** The lowest long marks an omission, and its neighbour selects the same elements. */
  private static long given(long value) {
    return Math.max(value, OMITTED + 1);
  }

  private static String shown(long value) {
    return value == OMITTED ? "" : Long.toString(value);
  }
}
