package io.ndops;

import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Objects;

/** An input or output of a {@link Graph}. */
public final class Port {
  private final String name;
  private final DataType type;
  /** Null if even the rank is unknown. */
  private final long[] shape;
  /** Empty if no axis has a name. */
  private final List<String> axisNames;

  private Port(String name, DataType type, long[] shape, List<String> axisNames) {
    this.name = Objects.requireNonNull(name, "name");
    this.type = Objects.requireNonNull(type, "type");
    this.shape = shape;
    this.axisNames = axisNames.stream().allMatch(String::isEmpty) ? List.of() : axisNames;
  }

  /** A port of that shape, where -1 is an extent that is known only when the graph runs. */
  public static Port of(String name, DataType type, long... shape) {
    return new Port(name, type, shape.clone(), List.of());
  }

  /** The same port with a name, such as "batch", or "" for each axis. The names constrain nothing. */
  public Port withAxisNames(String... names) {
    if (names.length != shape().length) {
      throw NdopsException.invalid("'" + name + "' has " + shape.length + " axes, not " + names.length);
    }
    return new Port(name, type, shape, List.of(names));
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

  /** What the model calls each axis, with "" for one that has no name. It is empty if the rank is unknown. */
  public List<String> axisNames() {
    return axisNames.isEmpty() && shape != null ? Collections.nCopies(shape.length, "") : axisNames;
  }

  @Override
  public boolean equals(Object other) {
    return other instanceof Port port && port.name.equals(name) && port.type == type
        && Arrays.equals(port.shape, shape) && port.axisNames.equals(axisNames);
  }

  @Override
  public int hashCode() {
    return Objects.hash(name, type, Arrays.hashCode(shape), axisNames);
  }

  @Override
  public String toString() {
    return name + ": " + type + (shape == null ? "[...]" : Arrays.toString(shape))
        + (axisNames.isEmpty() ? "" : " " + axisNames);
  }

  void writeTo(Packet packet) {
    packet.text(name).word(type.code).longs(shape()).texts(axisNames);
  }

  static Port read(Reply in) {
    return new Port(in.text(), DataType.of(in.integer()), in.flag() ? in.longs() : null, in.list(in::text));
  }
}
