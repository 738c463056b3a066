package io.ndops;

/** What one of a {@link Batch}'s three arrays holds. It is immutable: each method returns another. */
public final class Slot {
  /** No array. */
  public static final Slot NONE = of(0);
  /** The sample's datum. */
  public static final Slot DATUM = of(1);
  /** Its class's number. */
  public static final Slot LABEL = of(2);
  /** A 1 for its class among 0s for the others. */
  public static final Slot ONE_HOT_LABEL = of(3);
  /** Its response. */
  public static final Slot RESPONSE = of(4);

  private final int source;
  private final long[] columns;
  private final long[] shape;
  private final int type;
  private final boolean holdsIds;

  private Slot(int source, long[] columns, long[] shape, int type, boolean holdsIds) {
    this.source = source;
    this.columns = columns;
    this.shape = shape;
    this.type = type;
    this.holdsIds = holdsIds;
  }

  private static Slot of(int source) {
    return new Slot(source, new long[0], null, 0, false);
  }

  /** Only those positions in the flattened datum or response, from 0, in that order. */
  public Slot columns(long... positions) {
    if (positions.length == 0) throw NdopsException.invalid("a slot needs at least one column");
    return new Slot(source, positions.clone(), shape, type, holdsIds);
  }

  /** The shape of one sample. By default the source's own, or a vector if columns are chosen. */
  public Slot shape(long... extents) {
    return new Slot(source, columns, extents.clone(), type, holdsIds);
  }

  /** By default the datum's own type, int64 for a label, and else float32. */
  public Slot dataType(DataType elements) {
    return new Slot(source, columns, shape, elements.code, holdsIds);
  }

  /** Marks ids that the reader stores as floats, so that they are never staged as bfloat16. */
  public Slot holdingIds() {
    return new Slot(source, columns, shape, type, true);
  }

  void writeTo(Packet packet) {
    packet.word(source).word(type).word(shape == null ? 0 : 1).word(holdsIds ? 1 : 0);
    packet.longs(columns).longs(shape == null ? new long[0] : shape);
  }
}
