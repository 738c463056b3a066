package io.ndops;

import java.nio.file.Path;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.stream.Collectors;

/**
 * Options that the library takes by name, as text. Each method changes this object and returns it. They are checked
 * by the call that takes them, which copies them.
 *
 * @param <T> the subclass
 */
public abstract class TextOptions<T extends TextOptions<T>> {
  private final Map<String, byte[]> values = new LinkedHashMap<>();

  TextOptions() {}

  /** Sets any option by the library's name for it, such as "batch_size". Lists are apart by commas. */
  public T set(String name, String value) {
    return put(name, Text.encode(value));
  }

  /** Sets a whole number. */
  public T set(String name, long value) {
    return set(name, Long.toString(value));
  }

  /** Sets a real number. */
  public T set(String name, double value) {
    return set(name, Double.toString(value));
  }

  /** Sets a flag. */
  public T set(String name, boolean value) {
    return set(name, Boolean.toString(value));
  }

  /** Sets a file. */
  public T set(String name, Path file) {
    return put(name, Text.path(file));
  }

  T list(String name, String[] items) {
    return set(name, Arrays.stream(items).map(TextOptions::quoted).collect(Collectors.joining(",")));
  }

  boolean isOn(String name) {
    return values.containsKey(name) && List.of("true", "1").contains(Text.decode(values.get(name)));
  }

  Packet writeTo(Packet packet) {
    List<Map.Entry<String, byte[]>> entries = List.copyOf(values.entrySet());
    packet.word(entries.size());
    for (Map.Entry<String, byte[]> entry : entries) packet.text(entry.getKey()).text(entry.getValue());
    return packet;
  }

  @SuppressWarnings("unchecked")
  private T put(String name, byte[] value) {
    values.put(Objects.requireNonNull(name, "name"), value);
    return (T) this;
  }

  private static String quoted(String item) {
    boolean isPlain = !item.isEmpty() && item.equals(item.strip()) && !item.contains(",") && !item.contains("\"");
    return isPlain ? item : '"' + item.replace("\"", "\"\"") + '"';
  }
}
