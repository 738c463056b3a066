package io.ndops;

import static io.ndops.Native.api;

import java.nio.file.Path;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.Function;
import java.util.function.LongConsumer;
import java.util.stream.IntStream;

/**
 * A recorded computation with its weights. Any number of threads may run one graph at once. The arrays that it returns
 * stay valid after it is closed, and so do the graphs that are made of it.
 *
 * <p>An input that has a default, or that the values wanted don't need, may be left out of a map of inputs. In a list
 * it may be null, or be left off the end.
 */
public final class Graph extends Resource {
  private final List<Port> inputs;
  private final List<Port> outputs;
  private final List<String> outputNames;

  Graph(long handle) {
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
   *     shared, so a run sees later writes to them. The floating ones that are named are its parameters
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

  /**
   * Loads an {@code .ndg}, ONNX or SameDiff file, whatever its extension. A large {@code .ndg} file is read as it is
   * needed, so replace it only by renaming.
   */
  public static Graph load(Path file) {
    return new Graph(api().loadGraph(Text.path(file)));
  }

  /** Loads a copy of such a file's bytes, as of a resource. The model can't refer to other files. */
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

  /** The inputs that must be given for all the outputs. */
  public List<String> requiredInputs() {
    return requiredInputs(List.of());
  }

  /** The inputs that must be given for the named values, or for all the outputs if none is named. */
  public List<String> requiredInputs(List<String> wanted) {
    long[] flags = read(graph -> api().requiredInputs(graph, inputs.size(), new Packet().texts(wanted).words()));
    return IntStream.range(0, flags.length).filter(k -> flags[k] != 0).mapToObj(k -> inputs.get(k).name()).toList();
  }

  /** Everything that a run can be asked for, sorted. */
  public List<String> valueNames() {
    Reply reply = new Reply(read(api()::valueNames));
    return reply.list(reply::text);
  }

  /** The values that the model was trained to minimise. */
  public List<String> lossNames() {
    Reply reply = new Reply(read(api()::lossNames));
    return reply.list(reply::text);
  }

  /** Texts that came with the model, such as its producer. */
  public Map<String, String> metadata() {
    return new Reply(read(api()::metadata)).entries(String.class);
  }

  /** How often each op is called, in branches and loops too. */
  public Map<String, Long> opCounts() {
    return new Reply(read(api()::opCounts)).entries(Long.class);
  }

  /** Every option that {@link #withOptions} takes, with its value. */
  public Map<String, Boolean> options() {
    return new Reply(read(api()::options)).entries(Boolean.class);
  }

  /** A picture, in Graphviz's language. */
  public String toDot() {
    return Text.decode(read(api()::toDot));
  }

  /** The type, shape and role of each weight. Unlike {@link #weights}, this reads none of them. */
  public List<WeightInfo> weightInfos() {
    Reply reply = new Reply(read(api()::weightInfos));
    return reply.list(() -> new WeightInfo(reply));
  }

  /** Its weights by name. They share the graph's memory, and those of a loaded graph are read-only. */
  public NDMap weights() {
    return NDMap.adopt(read(api()::weights));
  }

  /** Runs it on inputs given by name, and returns all the outputs. */
  public NDMap run(Map<String, NDArray> feeds) {
    return run(feeds, List.of());
  }

  /**
   * Runs it on inputs given by name. It returns the named values, which may be any of {@link #valueNames}, in that
   * order, or all the outputs if none is named.
   */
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

  /** Runs it on inputs in the graph's order, and returns the named values, or all the outputs if none is named. */
  public NDList run(List<NDArray> feeds, List<String> wanted) {
    try (Packet packet = new Packet()) {
      return run((hasGaps(feeds) ? packet.named(byName(feeds)) : packet.unnamed(feeds)).texts(wanted));
    }
  }

  /**
   * Makes the plan for inputs of these shapes and prepares the weights, so that the first run needn't. The inputs may
   * be {@link NDArray#placeholder}s.
   */
  public PlanSummary prepare(Map<String, NDArray> feeds) {
    return plan(feeds, true);
  }

  /** As {@link #prepare}, but only makes the plan, which reads no large weight. */
  public PlanSummary plan(Map<String, NDArray> feeds) {
    return plan(feeds, false);
  }

  /** Computes all the outputs once, waiting for each kernel, and says how long they took. */
  public List<StepTime> profile(Map<String, NDArray> feeds) {
    return profile(feeds, List.of());
  }

  /** The same for the named values. */
  public List<StepTime> profile(Map<String, NDArray> feeds, List<String> wanted) {
    try (Packet packet = new Packet()) {
      Reply reply = new Reply(read(graph -> api().profile(graph, packet.named(feeds).texts(wanted).words())));
      return reply.list(() -> new StepTime(reply));
    }
  }

  /** A graph on the same weights with those of its {@link #options} changed, such as {@code "check_nan"}. */
  public Graph withOptions(Map<String, Boolean> changed) {
    return read(graph -> new Graph(api().withOptions(graph, new Packet().keywords(changed).words())));
  }

  /** A graph in which those weights are replaced by arrays of the same types and shapes, which it shares. */
  public Graph withWeights(Map<String, NDArray> weights) {
    try (Packet packet = new Packet()) {
      return read(graph -> new Graph(api().withWeights(graph, packet.named(weights).words())));
    }
  }

  /** A graph in which those weights have other roles: a constant is frozen, and a parameter is trained. */
  public Graph withRoles(Map<String, WeightInfo.Role> roles) {
    Map<String, Integer> numbers = new LinkedHashMap<>();
    roles.forEach((name, role) -> numbers.put(name, role.ordinal()));
    return read(graph -> new Graph(api().withRoles(graph, new Packet().keywords(numbers).words())));
  }

  /** A graph with those texts added to its {@link #metadata}, or replaced. */
  public Graph withMetadata(Map<String, String> texts) {
    return read(graph -> new Graph(api().withMetadata(graph, new Packet().keywords(texts).words())));
  }

  /** A graph that takes raw data, which it first standardises, in its first input. The numbers are never trained. */
  public Graph withStandardization(Standardization standardization) {
    return withStandardization(standardization, "");
  }

  /** The same for the named input. */
  public Graph withStandardization(Standardization standardization, String input) {
    try (Packet packet = new Packet()) {
      return read(
          graph -> new Graph(api().withStandardization(graph, standardization.writeTo(packet).text(input).words())));
    }
  }

  /** As the longer form, by every parameter. */
  public Graph gradients(String target) {
    return gradients(target, List.of());
  }

  /**
   * A graph with the same inputs and weights. It gives the target value and then, as {@code <source>.grad}, the
   * gradient of its sum by each source.
   *
   * @param sources inputs and weights, or none for every parameter
   */
  public Graph gradients(String target, List<String> sources) {
    return read(graph -> new Graph(api().graphGradients(graph, new Packet().text(target).texts(sources).words())));
  }

  @Override
  public String toString() {
    return "Graph " + inputs + " -> " + outputs;
  }

  private NDList run(Packet packet) {
    return new NDList(read(graph -> api().run(graph, packet.words())));
  }

  private PlanSummary plan(Map<String, NDArray> feeds, boolean prepares) {
    try (Packet packet = new Packet()) {
      return new PlanSummary(read(graph -> api().plan(graph, packet.named(feeds).words(), prepares)));
    }
  }

  /** Unmodifiable lists refuse {@code contains(null)}. */
  private static boolean hasGaps(List<NDArray> feeds) {
    for (NDArray feed : feeds) {
      if (feed == null) return true;
    }
    return false;
  }

  private Map<String, NDArray> byName(List<NDArray> feeds) {
    if (feeds.size() > inputs.size()) {
      throw NdopsException.invalid("the graph takes " + inputs.size() + " input(s) but got " + feeds.size());
    }
    Map<String, NDArray> named = new LinkedHashMap<>();
    for (int k = 0; k < feeds.size(); k++) {
      if (feeds.get(k) != null) named.put(inputs.get(k).name(), feeds.get(k));
    }
    return named;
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
