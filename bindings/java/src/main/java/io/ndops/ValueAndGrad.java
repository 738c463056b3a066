package io.ndops;

/** The result of {@link GradientTape#valueAndGrad}. */
public final class ValueAndGrad implements AutoCloseable {
  private final NDArray value;
  private final NDList gradients;

  ValueAndGrad(NDArray value, NDList gradients) {
    this.value = value;
    this.gradients = gradients;
  }

  /** What the function returned. */
  public NDArray value() {
    return value;
  }

  /** The gradient by each parameter. */
  public NDList gradients() {
    return gradients;
  }

  /** Closes the value and the gradients. */
  @Override
  public void close() {
    value.close();
    gradients.close();
  }
}
