package io.ndops;

import static io.ndops.Native.api;

import java.nio.ByteBuffer;

/** How {@link NDArray}, its only subclass, describes itself and gives out its elements. */
abstract class Elements extends Resource {
  private static final int CONTIGUOUS = 1;
  private static final int WRITABLE = 2;
  private static final int VOLATILE = 4;

  /** Fetched on first use, since most arrays are never asked. Its flags and device may be out of date. */
  private Description layout;

  private record Description(DataType dtype, int flags, long size, Device device, long[] shape, long[] strides) {}

  Elements(long handle) {
    super(handle);
  }

  /** The type of the elements. */
  public DataType dataType() {
    return layout().dtype();
  }

  /** The extents. While tracing, -1 is one that is known only when the graph runs. */
  public long[] shape() {
    return layout().shape().clone();
  }

  /** The number of axes. */
  public int rank() {
    return layout().shape().length;
  }

  /** The extent of one axis; a negative axis counts from the end. */
  public long extent(int axis) {
    long[] shape = layout().shape();
    if (axis < -shape.length || axis >= shape.length) {
      throw NdopsException.invalid("axis " + axis + " is out of range for rank " + shape.length);
    }
    return known(shape[axis < 0 ? axis + shape.length : axis]);
  }

  /** The number of elements. */
  public long size() {
    return known(layout().size());
  }

  /** The distance between neighbours along each axis, in elements. */
  public long[] strides() {
    known(layout().size());
    return layout().strides().clone();
  }

  /** libnd4j's shape-info buffer. */
  public long[] shapeInfo() {
    return read(api()::shapeInfo);
  }

  /** Where the array is. */
  public Device device() {
    return describe().device();
  }

  /** Whether the elements lie in row-major order without gaps. */
  public boolean isContiguous() {
    return (describe().flags() & CONTIGUOUS) != 0;
  }

  /** False if it is read-only, traced, followed by a tape, or a view whose elements overlap. */
  public boolean isWritable() {
    return (describe().flags() & WRITABLE) != 0;
  }

  /** Whether a Java buffer can change its memory unseen, so that nothing derived from it is cached. */
  public boolean isVolatile() {
    return (describe().flags() & VOLATILE) != 0;
  }

  /** One element, converted. The index has an entry for each axis; without any, it takes the only element. */
  public double getDouble(long... index) {
    return read(array -> api().getDouble(array, index));
  }

  /** As {@link #getDouble}, rounded to a float. */
  public float getFloat(long... index) {
    return (float) getDouble(index);
  }

  /** As {@link #getDouble}, but exact for integers. A float truncates, and a uint64 gives its bits. */
  public long getLong(long... index) {
    return read(array -> api().getLong(array, index));
  }

  /** Whether an element is other than zero. */
  public boolean getBoolean(long... index) {
    return getDouble(index) != 0;
  }

  /** A copy of the elements in row-major order, cast to float32. */
  public float[] toFloatArray() {
    return (float[]) Primitives.flat(this, float.class);
  }

  /** A copy of the elements in row-major order, cast to float64. */
  public double[] toDoubleArray() {
    return (double[]) Primitives.flat(this, double.class);
  }

  /** A copy of the elements in row-major order, cast to int8. */
  public byte[] toByteArray() {
    return (byte[]) Primitives.flat(this, byte.class);
  }

  /** A copy of the elements in row-major order, cast to int16. */
  public short[] toShortArray() {
    return (short[]) Primitives.flat(this, short.class);
  }

  /** A copy of the elements in row-major order, cast to int32. */
  public int[] toIntArray() {
    return (int[]) Primitives.flat(this, int.class);
  }

  /** A copy of the elements in row-major order, cast to int64. */
  public long[] toLongArray() {
    return (long[]) Primitives.flat(this, long.class);
  }

  /** A copy of the elements in row-major order, cast to bool. */
  public boolean[] toBooleanArray() {
    return (boolean[]) Primitives.flat(this, boolean.class);
  }

  /** A copy of the elements as nested arrays of this rank, such as {@code toNested(float[][].class)}. */
  public <T> T toNested(Class<T> type) {
    return type.cast(Primitives.nested(this, type));
  }

  /**
   * The array's own memory, in the machine's byte order. The array must be contiguous, writable and under 2 GiB, and
   * becomes volatile. The buffer keeps the memory alive, whether or not the array is closed, until it and its views are
   * garbage.
   */
  public ByteBuffer asByteBuffer() {
    return Buffers.export(this, true);
  }

  /** As {@link #asByteBuffer}, for reading. The array needn't be writable, and doesn't become volatile. */
  public ByteBuffer asReadOnlyByteBuffer() {
    return Buffers.export(this, false);
  }

  /** The values, type and shape, for people. */
  @Override
  public String toString() {
    try {
      return Text.decode(read(api()::format));
    } catch (NdopsException e) {
      if (e.code() != NdopsException.Code.CLOSED) throw e;
      return "NDArray (closed)";
    }
  }

  private Description layout() {
    Description known = layout;
    if (known == null || isClosed()) layout = known = describe();
    return known;
  }

  private Description describe() {
    Reply reply = new Reply(read(api()::describe));
    return new Description(DataType.of(reply.integer()), reply.integer(), reply.word(),
        new Device(reply.integer(), reply.integer()), reply.longs(), reply.longs());
  }

  /** A -1 that got into the caller's arithmetic would be built into the graph. */
  private static long known(long count) {
    if (count < 0) throw NdopsException.invalid("this traced array has an extent that is unknown until its graph runs");
    return count;
  }
}
