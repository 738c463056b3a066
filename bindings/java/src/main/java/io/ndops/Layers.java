package io.ndops;

import static io.ndops.Native.api;

import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.BiFunction;
import java.util.function.LongConsumer;

/**
 * Ops with weights of their own. A layer's weights are made when its name is first used, from the seed and their names,
 * and are shared when it is used again. In a trace they become the graph's parameters, {@code <name>.weight},
 * {@code <name>.bias} and so on. One thread at a time may use it, and a second gets an exception.
 */
public final class Layers extends Resource {
  /** It has no weights yet. */
  public Layers(long seed) {
    super(api().createLayers(seed));
  }

  /** As the longer form, with a seed of 0. */
  public static Graph buildModel(
      List<Port> inputs, List<String> outputNames, BiFunction<Layers, List<NDArray>, List<NDArray>> function) {
    return buildModel(inputs, outputNames, 0, function);
  }

  /** {@link Graph#trace} for a function that uses layers. */
  public static Graph buildModel(List<Port> inputs, List<String> outputNames, long seed,
      BiFunction<Layers, List<NDArray>, List<NDArray>> function) {
    try (Layers layers = new Layers(seed)) {
      return Graph.trace(inputs, outputNames, traced -> function.apply(layers, traced));
    }
  }

  /** A weight for a layer of one's own. */
  public NDArray parameter(String name, long[] shape, String initializer) {
    return parameter(name, shape, initializer, new LayerOptions());
  }

  /** The same with options. */
  public NDArray parameter(String name, long[] shape, String initializer, LayerOptions options) {
    return apply("parameter", name, List.of(), Map.of("shape", shape, "initializer", initializer), options).get(0);
  }

  /** The product of x and a weight, plus a bias, along the last axis. */
  public NDArray dense(String name, NDArray x, long outputs) {
    return dense(name, x, outputs, new LayerOptions());
  }

  /** The same with options. */
  public NDArray dense(String name, NDArray x, long outputs, LayerOptions options) {
    return apply("dense", name, List.of(x), Map.of("outputs", outputs), options).get(0);
  }

  /** A convolution along one, two or three axes, with a window of that size along each. */
  public NDArray conv(String name, NDArray x, long outputs, long window) {
    return conv(name, x, outputs, window, new LayerOptions());
  }

  /** The same with options. */
  public NDArray conv(String name, NDArray x, long outputs, long window, LayerOptions options) {
    return apply("conv", name, List.of(x), Map.of("outputs", outputs, "window", new long[] {window}), options).get(0);
  }

  /** The same with a size for each axis. */
  public NDArray conv(String name, NDArray x, long outputs, long[] window, LayerOptions options) {
    return apply("conv", name, List.of(x), Map.of("outputs", outputs, "window", window), options).get(0);
  }

  /** The rows of a table of count by features that the ids name. */
  public NDArray embedding(String name, NDArray ids, long count, long features) {
    return embedding(name, ids, count, features, new LayerOptions());
  }

  /** The same with options. */
  public NDArray embedding(String name, NDArray ids, long count, long features, LayerOptions options) {
    return apply("embedding", name, List.of(ids), Map.of("count", count, "features", features), options).get(0);
  }

  /** An LSTM over x [batch, steps, features]. It gives the hidden states of all steps, and the last h and c. */
  public NDList lstm(String name, NDArray x, long units) {
    return lstm(name, x, units, new LayerOptions());
  }

  /** The same with options. */
  public NDList lstm(String name, NDArray x, long units, LayerOptions options) {
    return apply("lstm", name, List.of(x), Map.of("units", units), options, "lengths", "h", "c");
  }

  /** Multi-head attention of x [batch, steps, features] to itself, or to the options' context. */
  public NDArray attention(String name, NDArray x, long heads) {
    return attention(name, x, heads, new LayerOptions());
  }

  /** The same with options. */
  public NDArray attention(String name, NDArray x, long heads, LayerOptions options) {
    return apply("attention", name, List.of(x), Map.of("heads", heads), options, "context", "mask").get(0);
  }

  /** Mean 0 and variance 1 along the last axis, then a gain and a bias. */
  public NDArray layerNorm(String name, NDArray x) {
    return layerNorm(name, x, new LayerOptions());
  }

  /** The same with options. */
  public NDArray layerNorm(String name, NDArray x, LayerOptions options) {
    return apply("layer_norm", name, List.of(x), Map.of(), options).get(0);
  }

  /** A mean square of 1 along the last axis, then a gain. */
  public NDArray rmsNorm(String name, NDArray x) {
    return rmsNorm(name, x, new LayerOptions());
  }

  /** The same with options. */
  public NDArray rmsNorm(String name, NDArray x, LayerOptions options) {
    return apply("rms_norm", name, List.of(x), Map.of(), options).get(0);
  }

  /** Mean 0 and variance 1 in each of a sample's groups of channels, then a gain and a bias. */
  public NDArray groupNorm(String name, NDArray x, long groups) {
    return groupNorm(name, x, groups, new LayerOptions());
  }

  /** The same with options. */
  public NDArray groupNorm(String name, NDArray x, long groups, LayerOptions options) {
    return apply("group_norm", name, List.of(x), Map.of("groups", groups), options).get(0);
  }

  /** Normalises each channel, by the batch's statistics in a trainer's step and by running ones at other times. */
  public NDArray batchNorm(String name, NDArray x) {
    return batchNorm(name, x, new LayerOptions());
  }

  /** The same with options. */
  public NDArray batchNorm(String name, NDArray x, LayerOptions options) {
    return apply("batch_norm", name, List.of(x), Map.of(), options).get(0);
  }

  /** In a trainer's step, zeroes that share of the elements and scales the rest up. At other times it gives x. */
  public NDArray dropout(NDArray x, double rate) {
    return apply("dropout", "", List.of(x), Map.of("rate", rate), new LayerOptions()).get(0);
  }

  private NDList apply(String kind, String name, List<NDArray> arrays, Map<String, Object> required,
      LayerOptions options, String... optionalArrays) {
    Map<String, Object> keywords = new LinkedHashMap<>(options.values);
    keywords.putAll(required);
    List<NDArray> inputs = new ArrayList<>(arrays);
    for (String key : optionalArrays) inputs.add((NDArray) keywords.remove(key));
    keywords.forEach((key, value) -> {
      if (value instanceof NDArray) throw NdopsException.invalid(kind + ": has no input '" + key + "'");
    });
    try (Packet packet = new Packet()) {
      packet.text(kind).text(name).inputs(inputs).keywords(keywords);
      return new NDList(read(layers -> api().applyLayer(layers, packet.words())));
    }
  }

  @Override
  LongConsumer releaser() {
    return handle -> api().releaseLayers(handle);
  }
}
