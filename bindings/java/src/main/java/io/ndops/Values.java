package io.ndops;

import java.math.BigInteger;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;

/** The kinds of {@code ndops_value}, and how a number becomes a kind and 64 bits. */
final class Values {
  static final int NONE = 0;
  static final int BOOL = 1;
  static final int INT = 2;
  static final int FLOAT = 3;
  static final int DTYPE = 4;
  static final int STRING = 5;
  static final int INTS = 6;
  static final int FLOATS = 7;
  static final int UINT = 8;
  static final int ARRAY = 9;

  private Values() {}

  static int kind(Number number) {
    if (number instanceof Double || number instanceof Float) return FLOAT;
    if (number instanceof BigInteger big) {
      if (big.bitLength() < Long.SIZE) return INT;
      if (big.bitLength() == Long.SIZE && big.signum() > 0) return UINT;
      throw NdopsException.invalid("the integer " + big + " doesn't fit in 64 bits");
    }
    boolean whole = number instanceof Integer || number instanceof Long || number instanceof Short
        || number instanceof Byte || number instanceof AtomicLong || number instanceof AtomicInteger;
    return whole ? INT : FLOAT;
  }

  static long bits(Number number) {
    return kind(number) == FLOAT ? Double.doubleToRawLongBits(number.doubleValue()) : number.longValue();
  }
}
