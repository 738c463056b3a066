package io.ndops;

import static io.ndops.Native.api;

import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.Function;
import java.util.function.LongConsumer;

/**
 * A recorded computation with its weights. Any number of threads may run one graph at once. The arrays that it returns
 * stay valid after it is closed.
 */
public final class Graph extends Resource {
  private final List<Port> inputs;
  private final List<Port> outputs;
  private final List<String> outputNames;

  private Graph(long handle) {
    super(handle);
    inputs = ports(false);
    outputs = ports(true);
    outputNames = outputs.stream().map(Port::name).toList();
  }

  /** As the longer form, with outputs called {@code output}, {@code output_1} and so on. */
  public static Graph trace(List<Port> inputs, Function<List<NDArray>, List<NDArray>> function) {
    return trace(inputs, List.of(), Map.of(), function);
  }

  /** As the longer form, without names for the weights. */
  public static Graph trace(
      List<Port> inputs, List<String> outputNames, Function<List<NDArray>, List<NDArray>> function) {
    return trace(inputs, outputNames, Map.of(), function);
  }

  /**
   * Calls the function once, on this thread and in a {@link Scope} of its own, with arrays that have no elements, and
   * records the ops that its results depend on. What the function throws comes out of this call.
   *
   * @param weightNames names for other arrays that the ops use. Named or not, those become the graph's weights, and are
   *     shared, so a run sees later writes to them
   */
  public static Graph trace(List<Port> inputs, List<String> outputNames, Map<String, NDArray> weightNames,
      Function<List<NDArray>, List<NDArray>> function) {
    Tracer tracer = new Tracer(Objects.requireNonNull(function, "function"), List.copyOf(outputNames));
    List<Port> ports = List.copyOf(inputs);
    try (Packet packet = new Packet()) {
      packet.word(ports.size());
      for (Port port : ports) port.writeTo(packet);
      return new Graph(api().trace(packet.named(weightNames).words(), tracer));
    }
  }

  /** Loads an {@code .ndg} file. One of over 1 GiB stays mapped, so replace that only by renaming. */
  public static Graph load(Path file) {
    return new Graph(api().loadGraph(Text.path(file)));
  }

  /** Loads a copy of an {@code .ndg} file's bytes, such as a resource's. */
  public static Graph load(byte[] bytes) {
    return new Graph(api().loadGraphBytes(bytes));
  }

  /** Writes an {@code .ndg} file. An existing one is replaced only once the new one is complete. */
  public void save(Path file) {
    use(graph -> api().saveGraph(graph, Text.path(file)));
  }

  /** Its inputs, in order. */
  public List<Port> inputs() {
    return read(graph -> inputs);
  }

  /** Its outputs, in order. */
  public List<Port> outputs() {
    return read(graph -> outputs);
  }

  /** Its weights by name. They share the graph's memory, and those of a loaded graph are read-only. */
  public NDMap weights() {
    return NDMap.adopt(read(api()::weights));
  }

  /** Runs it on inputs given by name, and returns all the outputs. */
  public NDMap run(Map<String, NDArray> feeds) {
    return run(feeds, List.of());
  }

  /** Runs it on inputs given by name, and returns the named outputs in that order, or all if none is named. */
  public NDMap run(Map<String, NDArray> feeds, List<String> wanted) {
    List<String> names = List.copyOf(wanted);
    try (Packet packet = new Packet()) {
      return new NDMap(names.isEmpty() ? outputNames : names, run(packet.named(feeds).texts(names)));
    }
  }

  /** Runs it on inputs in the graph's order, and returns all the outputs in theirs. */
  public NDList run(NDArray... feeds) {
    return run(Arrays.asList(feeds), List.of());
  }

  /** Runs it on inputs in the graph's order, and returns the named outputs in that order, or all if none is named. */
  public NDList run(List<NDArray> feeds, List<String> wanted) {
    try (Packet packet = new Packet()) {
      return run(packet.unnamed(feeds).texts(wanted));
    }
  }

  @Override
  public String toString() {
    return "Graph " + inputs + " -> " + outputs;
  }

  private NDList run(Packet packet) {
    return new NDList(read(graph -> api().run(graph, packet.words())));
  }

  private List<Port> ports(boolean ofOutputs) {
    Reply reply = new Reply(read(graph -> api().ports(graph, ofOutputs)));
    return reply.list(() -> Port.read(reply));
  }

  @Override
  LongConsumer releaser() {
    return handle -> api().releaseGraph(handle);
  }
}
