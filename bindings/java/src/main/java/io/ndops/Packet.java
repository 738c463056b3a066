package io.ndops;

import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Objects;

/**
 * All that a native call needs, as 64-bit words, so that it crosses JNI once. {@code jni/packet.h} reads it. A list
 * starts with its length. The arrays and readers in it stay pinned until it is closed.
 */
final class Packet implements AutoCloseable {
  private long[] words = new long[8];
  private int size;
  private Resource[] pinned = new Resource[4];
  private int pinnedCount;

  /** The words, which may be followed by unused ones. */
  long[] words() {
    return words;
  }

  Packet word(long word) {
    if (size == words.length) words = Arrays.copyOf(words, grown(size));
    words[size++] = word;
    return this;
  }

  Packet longs(long[] values) {
    word(values.length);
    for (long value : values) word(value);
    return this;
  }

  Packet doubles(double[] values) {
    word(values.length);
    for (double value : values) word(Double.doubleToRawLongBits(value));
    return this;
  }

  Packet text(String text) {
    return text(Text.encode(text));
  }

  /** A list of words that hold the bytes, lowest first, and then at least one zero. */
  Packet text(byte[] bytes) {
    word(bytes.length / Long.BYTES + 1);
    long word = 0;
    for (int k = 0; k < bytes.length; k++) {
      word |= (bytes[k] & 0xFFL) << (Byte.SIZE * (k % Long.BYTES));
      if (k % Long.BYTES == Long.BYTES - 1) {
        word(word);
        word = 0;
      }
    }
    return word(word);
  }

  Packet texts(List<String> texts) {
    int start = beginList();
    for (String text : texts) item(start).text(text);
    return this;
  }

  Packet array(NDArray array) {
    return handle(Objects.requireNonNull(array, "an array is null"));
  }

  Packet handle(Resource resource) {
    if (pinnedCount == pinned.length) pinned = Arrays.copyOf(pinned, grown(pinnedCount));
    long handle = resource.pin();
    pinned[pinnedCount++] = resource;
    return word(handle);
  }

  Packet readers(List<DataReader> readers) {
    int start = beginList();
    for (DataReader reader : readers) item(start).handle(reader);
    return this;
  }

  Packet arrays(List<NDArray> arrays) {
    int start = beginList();
    for (NDArray array : arrays) item(start).array(array);
    return this;
  }

  /** An op's inputs, where null is one that is left out. */
  Packet inputs(List<NDArray> arrays) {
    int start = beginList();
    for (NDArray array : arrays) {
      item(start);
      if (array == null) {
        word(0);
      } else {
        array(array);
      }
    }
    return this;
  }

  /** An {@code ndops_list} whose arrays have names. */
  Packet named(Map<String, NDArray> arrays) {
    int start = word(1).beginList();
    for (Map.Entry<String, NDArray> entry : arrays.entrySet()) {
      item(start).text(entry.getKey()).array(entry.getValue());
    }
    return this;
  }

  /** An {@code ndops_list} whose arrays have none. */
  Packet unnamed(List<NDArray> arrays) {
    return word(0).arrays(arrays);
  }

  Packet keywords(Map<String, ?> keywords) {
    if (keywords.isEmpty()) return word(0);
    int start = beginList();
    for (Map.Entry<String, ?> entry : keywords.entrySet()) {
      item(start).text(entry.getKey()).value(entry.getKey(), entry.getValue());
    }
    return this;
  }

  private Packet value(String name, Object value) {
    if (value == null) return word(Values.NONE).word(0);
    if (value instanceof Number number) return word(Values.kind(number)).word(Values.bits(number));
    if (value instanceof Boolean flag) return word(Values.BOOL).word(flag ? 1 : 0);
    if (value instanceof DataType type) return word(Values.DTYPE).word(type.code);
    if (value instanceof String text) return word(Values.STRING).text(text);
    if (value instanceof long[] longs) return word(Values.INTS).longs(longs);
    if (value instanceof int[] ints) return value(name, Arrays.stream(ints).asLongStream().toArray());
    if (value instanceof double[] doubles) return word(Values.FLOATS).doubles(doubles);
    throw NdopsException.invalid("argument '" + name + "' must be a number, Boolean, DataType, String, long[], int[] or"
        + " double[], not a " + value.getClass().getTypeName());
  }

  /** Items are counted as they come, so the length is right even if another thread changes the collection. */
  private int beginList() {
    word(0);
    return size - 1;
  }

  private Packet item(int start) {
    words[start]++;
    return this;
  }

  private static int grown(int length) {
    if (length >= 1 << 30) throw NdopsException.invalid("a call's arguments can't exceed 8 GiB");
    return length < 32 ? 32 : 2 * length;
  }

  @Override
  public void close() {
    while (pinnedCount > 0) pinned[--pinnedCount].unpin();
  }
}
