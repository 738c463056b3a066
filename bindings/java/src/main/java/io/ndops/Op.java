package io.ndops;

import static io.ndops.Native.api;

import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;

/** An op of the registry, called by name. {@code Ops} has typed methods for those that the jar was built with. */
public final class Op {
  private static final Map<String, Op> BY_NAME = new ConcurrentHashMap<>();
  private static final Map<Long, Op> BY_HANDLE = new ConcurrentHashMap<>();

  /** Valid as long as the process, so it needs no pin. */
  private final long handle;
  private OpSchema schema;

  private Op(long handle) {
    this.handle = handle;
  }

  /** The op with that name or alias. There is one object for each op. */
  public static Op find(String name) {
    Op op = BY_NAME.get(name);
    if (op == null) {
      op = of(api().findOp(Text.encode(name)));
      BY_NAME.put(name, op);
    }
    return op;
  }

  /** All ops, sorted by name, including those of loaded op libraries. */
  public static List<Op> list() {
    return Arrays.stream(api().listOps()).mapToObj(Op::of).toList();
  }

  /** Its name. */
  public String name() {
    return schema().name();
  }

  /** Its inputs, arguments and outputs. */
  public OpSchema schema() {
    OpSchema known = schema;
    if (known == null) schema = known = Declaration.read(new Reply(api().schema(handle)));
    return known;
  }

  /** Calls it with default arguments. */
  public NDList call(NDArray... inputs) {
    return call(Arrays.asList(inputs), Map.of());
  }

  /**
   * Calls it with keywords.
   *
   * @param inputs in the schema's order, with null for one that is left out
   * @param keywords by the schema's names. A value is a number, Boolean, DataType, String, long[], int[] or double[];
   *     a choice may be given by its name, and null means the default
   */
  public NDList call(List<NDArray> inputs, Map<String, ?> keywords) {
    try (Packet packet = new Packet()) {
      return new NDList(api().call(handle, packet.inputs(inputs).keywords(keywords).words()));
    }
  }

  /** As {@link #call(List, Map)}, for a call that has one result. */
  public NDArray callSingle(List<NDArray> inputs, Map<String, ?> keywords) {
    try (Packet packet = new Packet()) {
      return new NDArray(api().callSingle(handle, packet.inputs(inputs).keywords(keywords).words()));
    }
  }

  /** Writes into arrays of the results' types and shapes, which may have any strides and may be among the inputs. */
  public void callInto(List<NDArray> inputs, Map<String, ?> keywords, List<NDArray> outputs) {
    try (Packet packet = new Packet()) {
      api().callInto(handle, packet.inputs(inputs).keywords(keywords).arrays(outputs).words());
    }
  }

  /** Calls it as libnd4j does, and returns new arrays. */
  public NDList evaluate(OpArgsHolder call) {
    try (Packet packet = new Packet()) {
      return new NDList(api().evaluate(handle, call.writeTo(packet).words()));
    }
  }

  /** Calls it as libnd4j does, writing into arrays of the results' types and shapes. */
  public void execute(OpArgsHolder call, NDArray... outputs) {
    try (Packet packet = new Packet()) {
      api().execute(handle, call.writeTo(packet).arrays(Arrays.asList(outputs)).words());
    }
  }

  /** Placeholders of the results' types and shapes. The inputs may be {@link NDArray#placeholder}s too. */
  public NDList inferShapes(OpArgsHolder call) {
    try (Packet packet = new Packet()) {
      return new NDList(api().infer(handle, call.writeTo(packet).words()));
    }
  }

  /** Its name. */
  @Override
  public String toString() {
    return name();
  }

  private static Op of(long handle) {
    return BY_HANDLE.computeIfAbsent(handle, Op::new);
  }
}
