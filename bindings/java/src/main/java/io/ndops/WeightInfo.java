package io.ndops;

import java.util.Arrays;

/** What is known of one of a {@link Graph}'s weights without reading it. */
public final class WeightInfo {
  /** What training does with a weight. */
  public enum Role {
    /** Training leaves it alone: a shape, a mask. */
    CONSTANT,
    /** Training changes it. */
    PARAMETER,
    /** No op uses it: an updater's moments. */
    STATE,
    /** Training changes it without a gradient: a running mean. */
    STATISTIC
  }

  private final String name;
  private final DataType type;
  private final long[] shape;
  private final Role role;

  WeightInfo(Reply in) {
    name = in.text();
    type = DataType.of(in.integer());
    shape = in.longs();
    role = Role.values()[in.integer()];
  }

  /** Its name. */
  public String name() {
    return name;
  }

  /** The type of its elements. */
  public DataType dataType() {
    return type;
  }

  /** Its extents. */
  public long[] shape() {
    return shape.clone();
  }

  /** What training does with it. */
  public Role role() {
    return role;
  }

  @Override
  public String toString() {
    return name + ": " + type + Arrays.toString(shape) + ", " + role;
  }
}
