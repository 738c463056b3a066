package io.ndops;

import static io.ndops.Native.api;

import java.lang.reflect.Array;
import java.util.Arrays;
import java.util.Map;

/** Copies between arrays and Java's primitive arrays, flat or nested. */
final class Primitives {
  /** JVMs refuse the last few lengths. */
  private static final int MAX_LENGTH = Integer.MAX_VALUE - 8;
  private static final Map<Class<?>, DataType> TYPES = Map.of(
      float.class, DataType.FLOAT32, double.class, DataType.FLOAT64, byte.class, DataType.INT8,
      short.class, DataType.INT16, int.class, DataType.INT32, long.class, DataType.INT64, boolean.class, DataType.BOOL);

  private Primitives() {}

  static NDArray copyOf(Object values, long[] shape) {
    long[] extents = shape.clone();
    int length = Array.getLength(values);
    if (count(extents) != length) {
      throw NdopsException.invalid(
          "the shape " + Arrays.toString(extents) + " has " + count(extents) + " elements, but there are " + length);
    }
    return new NDArray(api().fromPrimitives(typeOf(values.getClass()).code, extents, values));
  }

  static NDArray copyOfNested(Object[] nested) {
    typeOf(nested.getClass());
    long[] shape = new long[depthOf(nested.getClass())];
    Object first = nested;
    for (int axis = 0; axis < shape.length; axis++) {
      shape[axis] = Array.getLength(first);
      if (shape[axis] == 0) break;
      if (first instanceof Object[] rows) first = rows[0];
    }
    Object flat = Array.newInstance(elementOf(nested.getClass()), length(count(shape)));
    copyRows(nested, flat, shape, 0, 0, true);
    return copyOf(flat, shape);
  }

  static Object flat(Elements array, Class<?> element) {
    Object values = Array.newInstance(element, length(array.size()));
    array.use(handle -> api().toPrimitives(handle, TYPES.get(element).code, values));
    return values;
  }

  static Object nested(Elements array, Class<?> type) {
    typeOf(type);
    long[] shape = array.shape();
    if (shape.length == 0 || depthOf(type) != shape.length) {
      throw NdopsException.invalid("an array of shape " + Arrays.toString(shape) + " isn't a " + type.getTypeName());
    }
    Object flat = flat(array, elementOf(type));
    Object nested = Array.newInstance(elementOf(type), Arrays.stream(shape).mapToInt(Primitives::length).toArray());
    copyRows(nested, flat, shape, 0, 0, false);
    return nested;
  }

  /** The number of elements of a shape. */
  static long count(long[] shape) {
    boolean empty = false;
    for (long extent : shape) {
      if (extent < 0) throw NdopsException.invalid("the shape " + Arrays.toString(shape) + " has a negative extent");
      empty |= extent == 0;
    }
    if (empty) return 0;
    long count = 1;
    for (long extent : shape) {
      if (count > Long.MAX_VALUE / extent) {
        throw NdopsException.invalid("the shape " + Arrays.toString(shape) + " has too many elements");
      }
      count *= extent;
    }
    return count;
  }

  /** Copies the innermost rows to or from their places in the flat array, and returns the place after them. */
  private static int copyRows(Object nested, Object flat, long[] shape, int axis, int place, boolean toFlat) {
    int length = Array.getLength(nested);
    if (length != shape[axis]) {
      throw NdopsException.invalid(
          "nested arrays must be rectangular, but axis " + axis + " has lengths " + shape[axis] + " and " + length);
    }
    if (nested instanceof Object[] rows) {
      int next = place;
      for (Object row : rows) next = copyRows(row, flat, shape, axis + 1, next, toFlat);
      return next;
    }
    if (toFlat) {
      System.arraycopy(nested, 0, flat, place, length);
    } else {
      System.arraycopy(flat, place, nested, 0, length);
    }
    return place + length;
  }

  private static int length(long count) {
    if (count > MAX_LENGTH) throw NdopsException.invalid(count + " elements don't fit in a Java array; copy slices");
    return (int) count;
  }

  private static DataType typeOf(Class<?> type) {
    DataType found = TYPES.get(elementOf(type));
    if (found == null) {
      throw NdopsException.invalid(type.getTypeName() + " isn't an array of primitive numbers or booleans");
    }
    return found;
  }

  private static Class<?> elementOf(Class<?> type) {
    return type.isArray() ? elementOf(type.getComponentType()) : type;
  }

  private static int depthOf(Class<?> type) {
    return type.isArray() ? 1 + depthOf(type.getComponentType()) : 0;
  }
}
