package io.ndops;

import static io.ndops.Native.api;

import java.util.Map;

/**
 * How a {@link DataReader} reads a CSV file. What is left open is found out from the file. A column is given by its
 * name or else its number, from 1; "-1" is the last, and in a list "2-5" is a range.
 */
public final class CsvOptions extends TextOptions<CsvOptions> {
  /** The defaults. */
  public CsvOptions() {}

  /** Every name that {@code set} takes, with what it means. */
  public static Map<String, String> describe() {
    return new Reply(api().csvOptions()).entries(String.class);
  }

  /** The column of the classes. */
  public CsvOptions label(String value) {
    return set("label", value);
  }

  /** The columns of the numbers to predict. */
  public CsvOptions responses(String... values) {
    return list("responses", values);
  }

  /** By default every column that isn't the label, a response or ignored. */
  public CsvOptions features(String... values) {
    return list("features", values);
  }

  /** Columns that are no features. */
  public CsvOptions ignore(String... values) {
    return list("ignore", values);
  }

  /** The labels in the order of their numbers, such as another reader's class names. */
  public CsvOptions classes(String... values) {
    return list("classes", values);
  }

  /** What to do about a missing value: "refuse", which is the default, "drop", "mean" or "nan". */
  public CsvOptions missing(String value) {
    return set("missing", value);
  }

  /** A space stands for any run of spaces and tabs. */
  public CsvOptions separator(char value) {
    return set("separator", String.valueOf(value));
  }

  /** A point or a comma. */
  public CsvOptions decimal(char value) {
    return set("decimal", String.valueOf(value));
  }

  /** Whether a line names the columns. */
  public CsvOptions header(boolean value) {
    return set("header", value);
  }

  /** The lines above the header, or above the first row if there is none. */
  public CsvOptions skipLines(long value) {
    return set("skip_lines", value);
  }

  /** One of iconv's names. By default UTF-8, or what a byte-order mark says. */
  public CsvOptions encoding(String value) {
    return set("encoding", value);
  }

  /** How numbers are kept: float32 or float64. */
  public CsvOptions dtype(DataType value) {
    return set("dtype", value.toString());
  }
}
