package io.ndops;

import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Objects;

/**
 * The optional arguments and arrays of {@link Layers}. Each method changes this object and returns it. A layer refuses
 * one that it doesn't have.
 */
public final class LayerOptions {
  final Map<String, Object> values = new LinkedHashMap<>();

  /** The defaults. */
  public LayerOptions() {}

  /** Whether a dense, conv or attention layer has one, as it does by default. */
  public LayerOptions bias(boolean value) {
    return with("bias", value);
  }

  /** How the weight starts out, such as "he_normal" or "normal(0, 0.02)". By default as in PyTorch. */
  public LayerOptions initializer(String value) {
    return with("initializer", value);
  }

  /** The same for the bias. */
  public LayerOptions biasInitializer(String value) {
    return with("bias_initializer", value);
  }

  /** The same for an LSTM's recurrent weight. */
  public LayerOptions recurrentInitializer(String value) {
    return with("recurrent_initializer", value);
  }

  /** The type of an embedding's table or of a parameter. */
  public LayerOptions dtype(DataType value) {
    return with("dtype", value);
  }

  /** A convolution's, for each spatial axis or for all. */
  public LayerOptions stride(long... values) {
    return with("stride", values.clone());
  }

  /** The zeros at both ends of each of a convolution's spatial axes, or of all. */
  public LayerOptions pad(long... values) {
    return with("pad", values.clone());
  }

  /** A convolution's, for each spatial axis or for all. */
  public LayerOptions dilation(long... values) {
    return with("dilation", values.clone());
  }

  /** A convolution's: "valid", which is the default, "same" or "causal". */
  public LayerOptions padding(String value) {
    return with("padding", value);
  }

  /** Where the channels are: "NCHW", which is the default, or "NHWC". */
  public LayerOptions dataFormat(String value) {
    return with("data_format", value);
  }

  /** What keeps a normalisation from dividing by 0. */
  public LayerOptions epsilon(double value) {
    return with("epsilon", value);
  }

  /** A batch's share in batch normalisation's running statistics. */
  public LayerOptions momentum(double value) {
    return with("momentum", value);
  }

  /** Whether an LSTM also runs backwards. */
  public LayerOptions bidirectional(boolean value) {
    return with("bidirectional", value);
  }

  /** How many steps of each of an LSTM's samples count. */
  public LayerOptions lengths(NDArray value) {
    return with("lengths", value);
  }

  /** An LSTM's first hidden state. */
  public LayerOptions h(NDArray value) {
    return with("h", value);
  }

  /** An LSTM's first cell state. */
  public LayerOptions c(NDArray value) {
    return with("c", value);
  }

  /** What attention attends to, in place of its input. */
  public LayerOptions context(NDArray value) {
    return with("context", value);
  }

  /** Over [batch, heads, queries, keys]: true where a query may attend, or floats to add to the scores. */
  public LayerOptions mask(NDArray value) {
    return with("mask", value);
  }

  /** Whether attention's query i sees only keys 0 to i. */
  public LayerOptions isCausal(boolean value) {
    return with("is_causal", value);
  }

  LayerOptions with(String name, Object value) {
    values.put(name, Objects.requireNonNull(value, name));
    return this;
  }
}
