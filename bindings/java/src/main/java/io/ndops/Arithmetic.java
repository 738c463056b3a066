package io.ndops;

import static io.ndops.Native.api;

/** The arithmetic of {@link NDArray}, its only subclass. */
abstract class Arithmetic extends Elements {
  /** In the order of {@code ndops_operator}. */
  private enum Operator {
    ADD, SUBTRACT, MULTIPLY, DIVIDE, TRUE_DIVIDE, FLOOR_DIVIDE, MODULO, POWER, MAXIMUM, MINIMUM,
    EQUAL, NOT_EQUAL, LESS, LESS_EQUAL, GREATER, GREATER_EQUAL
  }

  Arithmetic(long handle) {
    super(handle);
  }

  /** {@code this + y}. */
  public NDArray add(NDArray y) {
    return apply(Operator.ADD, y);
  }

  /** {@code this + y}. */
  public NDArray add(Number y) {
    return apply(Operator.ADD, y);
  }

  /** {@code this - y}. */
  public NDArray sub(NDArray y) {
    return apply(Operator.SUBTRACT, y);
  }

  /** {@code this - y}. */
  public NDArray sub(Number y) {
    return apply(Operator.SUBTRACT, y);
  }

  /** {@code this * y}, element by element. */
  public NDArray mul(NDArray y) {
    return apply(Operator.MULTIPLY, y);
  }

  /** {@code this * y}, element by element. */
  public NDArray mul(Number y) {
    return apply(Operator.MULTIPLY, y);
  }

  /** {@code this / y}. Integers truncate, as in Java, but give 0 when divided by 0. */
  public NDArray div(NDArray y) {
    return apply(Operator.DIVIDE, y);
  }

  /** {@code this / y}. Integers truncate, as in Java, but give 0 when divided by 0. */
  public NDArray div(Number y) {
    return apply(Operator.DIVIDE, y);
  }

  /** {@code this / y}, where integers give float32. */
  public NDArray trueDiv(NDArray y) {
    return apply(Operator.TRUE_DIVIDE, y);
  }

  /** {@code this / y}, where integers give float32. */
  public NDArray trueDiv(Number y) {
    return apply(Operator.TRUE_DIVIDE, y);
  }

  /** {@code this / y}, rounded down. */
  public NDArray floorDiv(NDArray y) {
    return apply(Operator.FLOOR_DIVIDE, y);
  }

  /** {@code this / y}, rounded down. */
  public NDArray floorDiv(Number y) {
    return apply(Operator.FLOOR_DIVIDE, y);
  }

  /** The remainder of {@code floorDiv}, which has the sign of y. */
  public NDArray mod(NDArray y) {
    return apply(Operator.MODULO, y);
  }

  /** The remainder of {@code floorDiv}, which has the sign of y. */
  public NDArray mod(Number y) {
    return apply(Operator.MODULO, y);
  }

  /** This to the power y. */
  public NDArray pow(NDArray y) {
    return apply(Operator.POWER, y);
  }

  /** This to the power y. */
  public NDArray pow(Number y) {
    return apply(Operator.POWER, y);
  }

  /** The larger of this and y; NaN if either is. */
  public NDArray maximum(NDArray y) {
    return apply(Operator.MAXIMUM, y);
  }

  /** The larger of this and y; NaN if either is. */
  public NDArray maximum(Number y) {
    return apply(Operator.MAXIMUM, y);
  }

  /** The smaller of this and y; NaN if either is. */
  public NDArray minimum(NDArray y) {
    return apply(Operator.MINIMUM, y);
  }

  /** The smaller of this and y; NaN if either is. */
  public NDArray minimum(Number y) {
    return apply(Operator.MINIMUM, y);
  }

  /** {@code this == y}, as bools. */
  public NDArray eq(NDArray y) {
    return apply(Operator.EQUAL, y);
  }

  /** {@code this == y}, as bools. */
  public NDArray eq(Number y) {
    return apply(Operator.EQUAL, y);
  }

  /** {@code this != y}, as bools. */
  public NDArray neq(NDArray y) {
    return apply(Operator.NOT_EQUAL, y);
  }

  /** {@code this != y}, as bools. */
  public NDArray neq(Number y) {
    return apply(Operator.NOT_EQUAL, y);
  }

  /** {@code this < y}, as bools. */
  public NDArray lt(NDArray y) {
    return apply(Operator.LESS, y);
  }

  /** {@code this < y}, as bools. */
  public NDArray lt(Number y) {
    return apply(Operator.LESS, y);
  }

  /** {@code this <= y}, as bools. */
  public NDArray lte(NDArray y) {
    return apply(Operator.LESS_EQUAL, y);
  }

  /** {@code this <= y}, as bools. */
  public NDArray lte(Number y) {
    return apply(Operator.LESS_EQUAL, y);
  }

  /** {@code this > y}, as bools. */
  public NDArray gt(NDArray y) {
    return apply(Operator.GREATER, y);
  }

  /** {@code this > y}, as bools. */
  public NDArray gt(Number y) {
    return apply(Operator.GREATER, y);
  }

  /** {@code this >= y}, as bools. */
  public NDArray gte(NDArray y) {
    return apply(Operator.GREATER_EQUAL, y);
  }

  /** {@code this >= y}, as bools. */
  public NDArray gte(Number y) {
    return apply(Operator.GREATER_EQUAL, y);
  }

  /** {@code x - this}. */
  public NDArray rsub(Number x) {
    return applyReversed(Operator.SUBTRACT, x);
  }

  /** {@code x / this}. */
  public NDArray rdiv(Number x) {
    return applyReversed(Operator.DIVIDE, x);
  }

  /** {@code this += y}; returns this. */
  public NDArray addi(NDArray y) {
    return applyInPlace(Operator.ADD, y);
  }

  /** {@code this += y}; returns this. */
  public NDArray addi(Number y) {
    return applyInPlace(Operator.ADD, y);
  }

  /** {@code this -= y}; returns this. */
  public NDArray subi(NDArray y) {
    return applyInPlace(Operator.SUBTRACT, y);
  }

  /** {@code this -= y}; returns this. */
  public NDArray subi(Number y) {
    return applyInPlace(Operator.SUBTRACT, y);
  }

  /** {@code this *= y}; returns this. */
  public NDArray muli(NDArray y) {
    return applyInPlace(Operator.MULTIPLY, y);
  }

  /** {@code this *= y}; returns this. */
  public NDArray muli(Number y) {
    return applyInPlace(Operator.MULTIPLY, y);
  }

  /** {@code this /= y}; returns this. */
  public NDArray divi(NDArray y) {
    return applyInPlace(Operator.DIVIDE, y);
  }

  /** {@code this /= y}; returns this. */
  public NDArray divi(Number y) {
    return applyInPlace(Operator.DIVIDE, y);
  }

  private NDArray apply(Operator operator, NDArray y) {
    long first = pin();
    try {
      long second = y.pin();
      try {
        return new NDArray(api().apply(operator.ordinal(), Values.ARRAY, first, Values.ARRAY, second));
      } finally {
        y.unpin();
      }
    } finally {
      unpin();
    }
  }

  private NDArray apply(Operator operator, Number y) {
    return derive(x -> api().apply(operator.ordinal(), Values.ARRAY, x, Values.kind(y), Values.bits(y)));
  }

  private NDArray applyReversed(Operator operator, Number x) {
    return derive(y -> api().apply(operator.ordinal(), Values.kind(x), Values.bits(x), Values.ARRAY, y));
  }

  private NDArray applyInPlace(Operator operator, NDArray y) {
    use(x -> y.use(source -> api().applyInPlace(operator.ordinal(), x, Values.ARRAY, source)));
    return (NDArray) this;
  }

  private NDArray applyInPlace(Operator operator, Number y) {
    use(x -> api().applyInPlace(operator.ordinal(), x, Values.kind(y), Values.bits(y)));
    return (NDArray) this;
  }
}
