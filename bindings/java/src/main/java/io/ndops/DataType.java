package io.ndops;

import java.util.Locale;

/** The type of an array's elements. */
public enum DataType {
  /** One byte, 0 or 1. */
  BOOL(1, 1),
  /** IEEE half precision. */
  FLOAT16(3, 2),
  /** The upper half of a float32. */
  BFLOAT16(17, 2),
  /** Java's {@code float}. */
  FLOAT32(5, 4),
  /** Java's {@code double}. */
  FLOAT64(6, 8),
  /** Java's {@code byte}. */
  INT8(7, 1),
  /** Java's {@code short}. */
  INT16(8, 2),
  /** Java's {@code int}. */
  INT32(9, 4),
  /** Java's {@code long}. */
  INT64(10, 8),
  /** Unsigned, of 8 bits. */
  UINT8(11, 1),
  /** Unsigned, of 16 bits. */
  UINT16(12, 2),
  /** Unsigned, of 32 bits. */
  UINT32(13, 4),
  /** Unsigned, of 64 bits. */
  UINT64(14, 8);

  private static final DataType[] ALL = values();

  final int code;
  private final int bytes;

  DataType(int code, int bytes) {
    this.code = code;
    this.bytes = bytes;
  }

  /** The size of an element. */
  public int bytes() {
    return bytes;
  }

  /** NumPy's name for it, such as {@code float32}. */
  @Override
  public String toString() {
    return name().toLowerCase(Locale.ROOT);
  }

  static DataType of(int code) {
    for (DataType type : ALL) {
      if (type.code == code) return type;
    }
    throw NdopsException.invalid("this jar knows no data type with the number " + code);
  }
}
