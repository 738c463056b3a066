package io.ndops;

import java.nio.file.Path;

/** How a {@link DataReader} reads arrays and their files. */
public final class ArrayOptions extends TextOptions<ArrayOptions> {
  /** The defaults. */
  public ArrayOptions() {}

  /** By default the greatest label plus 1. */
  public ArrayOptions classCount(long value) {
    return set("class_count", value);
  }

  /** Multiplies each datum, which becomes float32 unless it is float64. */
  public ArrayOptions scale(double value) {
    return set("scale", value);
  }

  /** For a file: the file of its labels. */
  public ArrayOptions labels(Path file) {
    return set("labels", file);
  }

  /** For a file: the file of its responses. */
  public ArrayOptions responses(Path file) {
    return set("responses", file);
  }

  /** The data's name in an {@code .npz} file, which isn't needed if that has just one array. */
  public ArrayOptions key(String value) {
    return set("key", value);
  }

  /** The labels' name in their {@code .npz} file, or else in the data's. */
  public ArrayOptions labelKey(String value) {
    return set("label_key", value);
  }

  /** The responses' name in their {@code .npz} file, or else in the data's. */
  public ArrayOptions responseKey(String value) {
    return set("response_key", value);
  }
}
