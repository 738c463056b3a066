package io.ndops;

import static io.ndops.Native.api;

import java.nio.Buffer;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Arrays;

/** Shares memory with direct buffers, in both directions. */
final class Buffers {
  private Buffers() {}

  /** {@code unit} is the size in bytes of the buffer's own elements. */
  static NDArray wrap(Buffer buffer, ByteOrder order, int unit, DataType type, long[] shape) {
    if (!buffer.isDirect()) throw NdopsException.invalid("only a direct buffer can be wrapped; NDArray.of copies");
    if (order != ByteOrder.nativeOrder()) {
      throw NdopsException.invalid("the buffer is " + order + ", but this machine is " + ByteOrder.nativeOrder()
          + "; fill it after order(ByteOrder.nativeOrder())");
    }
    // Private copies, so that what is checked is what is used.
    Buffer slice = buffer.slice();
    long[] extents = shape.clone();
    long bytes = (long) slice.capacity() * unit;
    if (bytes % type.bytes() != 0 || bytes / type.bytes() != Primitives.count(extents)) {
      throw NdopsException.invalid(type + Arrays.toString(extents) + " has " + Primitives.count(extents)
          + " elements of " + type.bytes() + " bytes, but the buffer has " + bytes + " bytes from position to limit");
    }
    if (type == DataType.BOOL) checkBools((ByteBuffer) slice);
    return new NDArray(api().borrow(type.code, extents, slice, slice.isReadOnly()));
  }

  static ByteBuffer export(Elements array, boolean writable) {
    int unit = array.dataType().bytes();
    if (array.size() > Integer.MAX_VALUE / unit) {
      throw NdopsException.invalid("a buffer must be under 2 GiB, but the array has " + array.size() + " elements of "
          + unit + " bytes; take buffers of its slices");
    }
    if (!array.isContiguous()) {
      throw NdopsException.invalid("only a contiguous array can be a buffer, but this one has shape "
          + Arrays.toString(array.shape()) + " and strides " + Arrays.toString(array.strides()) + "; dup() makes one");
    }
    if (writable && !array.isWritable()) {
      throw NdopsException.invalid("the array isn't writable; use asReadOnlyByteBuffer()");
    }
    int bytes = (int) array.size() * unit;
    ByteBuffer buffer = bytes == 0 ? ByteBuffer.allocateDirect(0) : array.read(handle -> {
      ByteBuffer root = api().export(handle, writable, bytes);
      // Every slice and view of a direct buffer refers to its root.
      Resource.releaseWhenUnreachable(root, NDArray.RELEASER, api().share(handle));
      return root;
    });
    return (writable ? buffer : buffer.asReadOnlyBuffer()).order(ByteOrder.nativeOrder());
  }

  private static void checkBools(ByteBuffer bytes) {
    for (int k = 0; k < bytes.capacity(); k++) {
      if ((bytes.get(k) & ~1) != 0) {
        throw NdopsException.invalid("a bool must be 0 or 1, but byte " + k + " is " + bytes.get(k));
      }
    }
  }
}
