package io.ndops;

import java.util.Arrays;
import java.util.Objects;

/** An input or output of a {@link Graph}. */
public final class Port {
  private final String name;
  private final DataType type;
  /** Null if even the rank is unknown. */
  private final long[] shape;

  private Port(String name, DataType type, long[] shape) {
    this.name = Objects.requireNonNull(name, "name");
    this.type = Objects.requireNonNull(type, "type");
    this.shape = shape;
  }

  /** A port of that shape, where -1 is an extent that is known only when the graph runs. */
  public static Port of(String name, DataType type, long... shape) {
    return new Port(name, type, shape.clone());
  }

  /** Its name. */
  public String name() {
    return name;
  }

  /** The type of its elements. */
  public DataType dataType() {
    return type;
  }

  /** Whether the number of axes is known before the graph runs. */
  public boolean hasKnownRank() {
    return shape != null;
  }

  /** Its extents, with -1 for an unknown one. It throws if the rank is unknown. */
  public long[] shape() {
    if (shape == null) throw NdopsException.invalid("the rank of '" + name + "' is unknown until its graph runs");
    return shape.clone();
  }

  @Override
  public boolean equals(Object other) {
    return other instanceof Port port && port.name.equals(name) && port.type == type
        && Arrays.equals(port.shape, shape);
  }

  @Override
  public int hashCode() {
    return Objects.hash(name, type, Arrays.hashCode(shape));
  }

  @Override
  public String toString() {
    return name + ": " + type + (shape == null ? "[...]" : Arrays.toString(shape));
  }

  void writeTo(Packet packet) {
    packet.text(name).word(type.code).longs(shape());
  }

  static Port read(Reply in) {
    return new Port(in.text(), DataType.of(in.integer()), in.flag() ? in.longs() : null);
  }
}
