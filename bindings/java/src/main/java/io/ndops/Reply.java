package io.ndops;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Supplier;

/** Reads the words that {@code jni/packet.h} writes, which have the layout of a {@link Packet}. */
final class Reply {
  private final long[] words;
  private int next;

  Reply(long[] words) {
    this.words = words;
  }

  long word() {
    return words[next++];
  }

  int integer() {
    return (int) word();
  }

  boolean flag() {
    return word() != 0;
  }

  double real() {
    return Double.longBitsToDouble(word());
  }

  long[] longs() {
    int count = integer();
    next += count;
    return Arrays.copyOfRange(words, next - count, next);
  }

  String text() {
    long[] packed = longs();
    byte[] bytes = new byte[packed.length * Long.BYTES];
    int length = 0;
    while ((bytes[length] = (byte) (packed[length / Long.BYTES] >>> (Byte.SIZE * (length % Long.BYTES)))) != 0) {
      length++;
    }
    return Text.decode(Arrays.copyOf(bytes, length));
  }

  <T> List<T> list(Supplier<T> item) {
    List<T> items = new ArrayList<>();
    for (int left = integer(); left > 0; left--) items.add(item.get());
    return List.copyOf(items);
  }

  /** A list of names and values, as an unmodifiable map in their order. */
  <T> Map<String, T> entries(Class<T> type) {
    Map<String, T> entries = new LinkedHashMap<>();
    for (int left = integer(); left > 0; left--) entries.put(text(), type.cast(value()));
    return Collections.unmodifiableMap(entries);
  }

  /** An argument's default, or null if it has none. */
  Object value() {
    return switch (integer()) {
      case Values.BOOL -> Boolean.valueOf(flag());
      case Values.INT, Values.UINT -> Long.valueOf(word());
      case Values.FLOAT -> Double.valueOf(real());
      case Values.DTYPE -> DataType.of(integer());
      case Values.STRING -> text();
      case Values.INTS -> list(this::word);
      case Values.FLOATS -> list(this::real);
      default -> null;
    };
  }
}
