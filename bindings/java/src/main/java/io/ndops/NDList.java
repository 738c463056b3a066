package io.ndops;

import java.util.AbstractList;
import java.util.RandomAccess;

/** The arrays that a call returned, in an unmodifiable list that closes them all. */
public final class NDList extends AbstractList<NDArray> implements RandomAccess, AutoCloseable {
  private final NDArray[] arrays;

  /** Takes over the handles. */
  NDList(long[] handles) {
    arrays = new NDArray[handles.length];
    for (int k = 0; k < handles.length; k++) arrays[k] = new NDArray(handles[k]);
  }

  @Override
  public NDArray get(int position) {
    return arrays[position];
  }

  @Override
  public int size() {
    return arrays.length;
  }

  /** Closes each array. */
  @Override
  public void close() {
    for (NDArray array : arrays) array.close();
  }
}
