package io.ndops;

import java.util.AbstractMap;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;

/** The named arrays that a call returned, in an unmodifiable map that keeps their order and closes them all. */
public final class NDMap extends AbstractMap<String, NDArray> implements AutoCloseable {
  private final Map<String, NDArray> arrays = new LinkedHashMap<>();

  NDMap(List<String> names, NDList values) {
    for (int k = 0; k < values.size(); k++) {
      NDArray repeated = arrays.put(names.get(k), values.get(k));
      if (repeated != null) repeated.close();
    }
  }

  /** Takes over a native list's names and handles. */
  static NDMap adopt(long[] words) {
    return adopt(new Reply(words));
  }

  static NDMap adopt(Reply reply) {
    return new NDMap(reply.list(reply::text), new NDList(reply.longs()));
  }

  @Override
  public NDArray get(Object name) {
    return arrays.get(name);
  }

  @Override
  public boolean containsKey(Object name) {
    return arrays.containsKey(name);
  }

  @Override
  public Set<Entry<String, NDArray>> entrySet() {
    return Collections.unmodifiableMap(arrays).entrySet();
  }

  /** Closes each array. */
  @Override
  public void close() {
    for (NDArray array : arrays.values()) array.close();
  }
}
