package io.ndops;

import java.util.List;

/**
 * The map from a datum x to (x - mean) / deviation. Closing it closes the arrays.
 *
 * @param mean it broadcasts to a datum's shape
 * @param deviation of the same shape
 */
public record Standardization(NDArray mean, NDArray deviation) implements AutoCloseable {
  Packet writeTo(Packet packet) {
    return packet.arrays(List.of(mean, deviation));
  }

  /** Closes both arrays. */
  @Override
  public void close() {
    mean.close();
    deviation.close();
  }
}
