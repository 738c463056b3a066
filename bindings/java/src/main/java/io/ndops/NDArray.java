package io.ndops;

import static io.ndops.Native.api;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.DoubleBuffer;
import java.nio.FloatBuffer;
import java.nio.IntBuffer;
import java.nio.LongBuffer;
import java.nio.file.Path;
import java.util.Map;
import java.util.function.LongConsumer;

/**
 * An n-dimensional array in native memory.
 *
 * <p>Close each array, or make it inside a {@link Scope}. One that is forgotten is freed after garbage collection. A
 * view shares its array's elements but is closed on its own, and the memory lasts until the last of them is. Methods
 * that write in place return this same object; all others return a new one.
 *
 * <p>Arithmetic broadcasts as in NumPy. A Java number doesn't widen the array that it meets, and a result that is
 * written in place must keep the array's shape and kind of type.
 *
 * <p>Any number of threads may read an array at once, but a writer needs it to itself. Equality is identity.
 */
public final class NDArray extends Arithmetic {
  static final LongConsumer RELEASER = handle -> api().releaseArray(handle);

  /** The scope that will close it, if any. */
  Scope scope;

  NDArray(long handle) {
    super(handle);
    Scope.adopt(this);
  }

  /** A float32 vector with a copy of the values. */
  public static NDArray of(float... values) {
    return of(values, values.length);
  }

  /** A float32 array with a copy of the values, which are in row-major order. */
  public static NDArray of(float[] values, long... shape) {
    return Primitives.copyOf(values, shape);
  }

  /** A float64 vector with a copy of the values. */
  public static NDArray of(double... values) {
    return of(values, values.length);
  }

  /** A float64 array with a copy of the values, which are in row-major order. */
  public static NDArray of(double[] values, long... shape) {
    return Primitives.copyOf(values, shape);
  }

  /** An int8 vector with a copy of the values. */
  public static NDArray of(byte... values) {
    return of(values, values.length);
  }

  /** An int8 array with a copy of the values, which are in row-major order. */
  public static NDArray of(byte[] values, long... shape) {
    return Primitives.copyOf(values, shape);
  }

  /** An int16 vector with a copy of the values. */
  public static NDArray of(short... values) {
    return of(values, values.length);
  }

  /** An int16 array with a copy of the values, which are in row-major order. */
  public static NDArray of(short[] values, long... shape) {
    return Primitives.copyOf(values, shape);
  }

  /** An int32 vector with a copy of the values. */
  public static NDArray of(int... values) {
    return of(values, values.length);
  }

  /** An int32 array with a copy of the values, which are in row-major order. */
  public static NDArray of(int[] values, long... shape) {
    return Primitives.copyOf(values, shape);
  }

  /** An int64 vector with a copy of the values. */
  public static NDArray of(long... values) {
    return of(values, values.length);
  }

  /** An int64 array with a copy of the values, which are in row-major order. */
  public static NDArray of(long[] values, long... shape) {
    return Primitives.copyOf(values, shape);
  }

  /** A bool vector with a copy of the values. */
  public static NDArray of(boolean... values) {
    return of(values, values.length);
  }

  /** A bool array with a copy of the values, which are in row-major order. */
  public static NDArray of(boolean[] values, long... shape) {
    return Primitives.copyOf(values, shape);
  }

  /** A copy of rectangular nested arrays of a primitive type, such as a {@code float[][]}. */
  public static NDArray of(Object[] nested) {
    return Primitives.copyOfNested(nested);
  }

  /** An array of rank 0. */
  public static NDArray scalar(DataType type, Number value) {
    return full(type, value);
  }

  /** An array full of one value. */
  public static NDArray full(DataType type, Number value, long... shape) {
    return new NDArray(api().create(type.code, shape, Values.kind(value), Values.bits(value)));
  }

  /** An array of zeros. */
  public static NDArray zeros(DataType type, long... shape) {
    return full(type, 0, shape);
  }

  /** A float32 array of zeros. */
  public static NDArray zeros(long... shape) {
    return full(DataType.FLOAT32, 0, shape);
  }

  /** An array of ones. */
  public static NDArray ones(DataType type, long... shape) {
    return full(type, 1, shape);
  }

  /** A float32 array of ones. */
  public static NDArray ones(long... shape) {
    return full(DataType.FLOAT32, 1, shape);
  }

  /** The int64 vector {@code start, start + 1, ...}, which leaves out {@code stop}. */
  public static NDArray arange(long start, long stop) {
    return new Call("range").with("int_bounds", new long[] {start, stop, 1}).with("dtype", DataType.INT64).single();
  }

  /** Float32 numbers that are uniform in [0, 1). */
  public static NDArray rand(long... shape) {
    return new Call("randomuniform").with("shape", shape).single();
  }

  /** Float32 numbers from the standard normal distribution. */
  public static NDArray randn(long... shape) {
    return new Call("random_normal").with("shape", shape).single();
  }

  /** An array without elements, for {@link Op#inferShapes} and {@link Graph#prepare}. */
  public static NDArray placeholder(DataType type, long... shape) {
    return new NDArray(api().placeholder(type.code, shape));
  }

  /**
   * Uses a direct buffer's memory from its position to its limit, which must be exactly the row-major elements,
   * aligned to their size and in the machine's byte order. The array is volatile, and read-only if the buffer is. It
   * keeps the buffer from being collected for as long as ndops uses the memory; memory that is freed by hand, such as
   * an arena's, must outlive that use.
   */
  public static NDArray wrap(ByteBuffer buffer, DataType type, long... shape) {
    ByteOrder order = type.bytes() == 1 ? ByteOrder.nativeOrder() : buffer.order();
    return Buffers.wrap(buffer, order, 1, type, shape);
  }

  /** As {@link #wrap(ByteBuffer, DataType, long...)}, in float32. */
  public static NDArray wrap(FloatBuffer buffer, long... shape) {
    return Buffers.wrap(buffer, buffer.order(), Float.BYTES, DataType.FLOAT32, shape);
  }

  /** As {@link #wrap(ByteBuffer, DataType, long...)}, in float64. */
  public static NDArray wrap(DoubleBuffer buffer, long... shape) {
    return Buffers.wrap(buffer, buffer.order(), Double.BYTES, DataType.FLOAT64, shape);
  }

  /** As {@link #wrap(ByteBuffer, DataType, long...)}, in int32. */
  public static NDArray wrap(IntBuffer buffer, long... shape) {
    return Buffers.wrap(buffer, buffer.order(), Integer.BYTES, DataType.INT32, shape);
  }

  /** As {@link #wrap(ByteBuffer, DataType, long...)}, in int64. */
  public static NDArray wrap(LongBuffer buffer, long... shape) {
    return Buffers.wrap(buffer, buffer.order(), Long.BYTES, DataType.INT64, shape);
  }

  /** Reads NumPy's {@code .npy} format. */
  public static NDArray loadNpy(Path file) {
    return new NDArray(api().loadNpy(Text.path(file)));
  }

  /** Reads NumPy's {@code .npz} format. */
  public static NDMap loadNpz(Path file) {
    return NDMap.adopt(api().loadNpz(Text.path(file)));
  }

  /** Writes NumPy's {@code .npz} format. */
  public static void saveNpz(Path file, Map<String, NDArray> arrays, boolean compress) {
    try (Packet packet = new Packet()) {
      api().saveNpz(Text.path(file), packet.named(arrays).words(), compress);
    }
  }

  /** Writes NumPy's {@code .npy} format. */
  public void saveNpy(Path file) {
    use(array -> api().saveNpy(Text.path(file), array));
  }

  /** A view of part of the array. Axes beyond the entries are taken whole. */
  public NDArray get(Index... indices) {
    return derive(array -> api().index(array, Index.pack(indices)));
  }

  /** Assigns to the part that {@link #get} selects; returns this. */
  public NDArray put(NDArray source, Index... indices) {
    try (NDArray part = get(indices)) {
      part.assign(source);
    }
    return this;
  }

  /** Assigns to the part that {@link #get} selects; returns this. */
  public NDArray put(Number source, Index... indices) {
    try (NDArray part = get(indices)) {
      part.assign(source);
    }
    return this;
  }

  /** Sets one element; returns this. */
  public NDArray putScalar(long[] index, Number value) {
    use(array -> api().set(array, index, Values.kind(value), Values.bits(value)));
    return this;
  }

  /** Overwrites the elements, broadcasting and converting the source; returns this. */
  public NDArray assign(NDArray source) {
    use(array -> source.use(from -> api().assign(array, Values.ARRAY, from)));
    return this;
  }

  /** Sets every element; returns this. */
  public NDArray assign(Number value) {
    use(array -> api().assign(array, Values.kind(value), Values.bits(value)));
    return this;
  }

  /** The elements under another shape: a view where the strides allow one, else a copy. One extent may be -1. */
  public NDArray reshape(long... shape) {
    return derive(array -> api().reshape(array, shape));
  }

  /** A view whose axis k is {@code axes[k]} of this array. */
  public NDArray permute(long... axes) {
    return derive(array -> api().permute(array, axes));
  }

  /** A view with the axes reversed. */
  public NDArray transpose() {
    return permute();
  }

  /** A view that repeats the array to fill a shape. */
  public NDArray broadcastTo(long... shape) {
    return derive(array -> api().broadcastTo(array, shape));
  }

  /** A row-major copy. */
  public NDArray dup() {
    return castTo(dataType());
  }

  /** A row-major copy in that type. Floats truncate and saturate when they become integers. */
  public NDArray castTo(DataType type) {
    return derive(array -> api().copy(array, type.code));
  }

  /** A copy on that device, or as {@link #share} if the array is there already. */
  public NDArray to(Device device) {
    return derive(array -> api().toDevice(array, device.kind, device.index));
  }

  /** {@code -this}. */
  public NDArray neg() {
    return new Call("neg").input(this).single();
  }

  /** The matrix product. */
  public NDArray mmul(NDArray y) {
    return new Call("matmul").input(this).input(y).single();
  }

  /** Another object for the same array, which is closed on its own. */
  public NDArray share() {
    return derive(api()::share);
  }

  /** Takes the array out of its scope, so that no scope closes it; returns this. */
  public NDArray detach() {
    use(array -> scope = null);
    return this;
  }

  /** Makes it no longer volatile, by promising that no buffer will change its memory from now on; returns this. */
  public NDArray freeze() {
    use(api()::freeze);
    return this;
  }

  @Override
  LongConsumer releaser() {
    return RELEASER;
  }
}
