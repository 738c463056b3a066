package io.ndops;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;

/**
 * A call in libnd4j's form: input arrays, and a positional list for each kind of argument. It is immutable, so each
 * {@code with} method returns a new holder, and it doesn't own its arrays.
 */
public final class OpArgsHolder {
  private final List<NDArray> inputs;
  /** How many of the last inputs are gradients, or -1 if this isn't the call of a {@code _bp} op. */
  private final int gradientCount;
  private final double[] tArgs;
  private final long[] iArgs;
  private final boolean[] bArgs;
  private final List<DataType> dArgs;
  private final List<String> sArgs;

  private OpArgsHolder(List<NDArray> inputs, int gradientCount, double[] tArgs, long[] iArgs, boolean[] bArgs,
      List<DataType> dArgs, List<String> sArgs) {
    this.inputs = inputs;
    this.gradientCount = gradientCount;
    this.tArgs = tArgs;
    this.iArgs = iArgs;
    this.bArgs = bArgs;
    this.dArgs = dArgs;
    this.sArgs = sArgs;
  }

  /** A call with these inputs, where null is an optional one that is left out, and no arguments. */
  public static OpArgsHolder of(NDArray... inputs) {
    return of(Arrays.asList(inputs));
  }

  /** The same from a list. */
  public static OpArgsHolder of(List<NDArray> inputs) {
    return new OpArgsHolder(new ArrayList<>(inputs), -1, new double[0], new long[0], new boolean[0], List.of(),
        List.of());
  }

  /** This call with those float arguments. */
  public OpArgsHolder withTArgs(double... values) {
    return new OpArgsHolder(inputs, gradientCount, values.clone(), iArgs, bArgs, dArgs, sArgs);
  }

  /** This call with those integer arguments. */
  public OpArgsHolder withIArgs(long... values) {
    return new OpArgsHolder(inputs, gradientCount, tArgs, values.clone(), bArgs, dArgs, sArgs);
  }

  /** This call with those boolean arguments. */
  public OpArgsHolder withBArgs(boolean... values) {
    return new OpArgsHolder(inputs, gradientCount, tArgs, iArgs, values.clone(), dArgs, sArgs);
  }

  /** This call with those data type arguments. */
  public OpArgsHolder withDArgs(DataType... values) {
    return new OpArgsHolder(inputs, gradientCount, tArgs, iArgs, bArgs, List.of(values), sArgs);
  }

  /** This call with those string arguments. */
  public OpArgsHolder withSArgs(String... values) {
    return new OpArgsHolder(inputs, gradientCount, tArgs, iArgs, bArgs, dArgs, List.of(values));
  }

  /** The call of the op's {@code _bp}: these inputs, then the gradients of the results, and every argument list. */
  public OpArgsHolder createArgsHolderForBP(NDArray... gradients) {
    return createArgsHolderForBP(List.of(gradients), false);
  }

  /**
   * The same. With {@code isInPlace} the inputs are copied, so the forward op may go on to overwrite them; the copies
   * are new arrays like any other, to be closed.
   */
  public OpArgsHolder createArgsHolderForBP(List<NDArray> gradients, boolean isInPlace) {
    List<NDArray> last = List.copyOf(gradients);
    List<NDArray> all = new ArrayList<>();
    for (NDArray input : inputs) all.add(isInPlace && input != null ? input.dup() : input);
    all.addAll(last);
    return new OpArgsHolder(all, last.size(), tArgs, iArgs, bArgs, dArgs, sArgs);
  }

  /** The input arrays. */
  public List<NDArray> getInArrs() {
    return Collections.unmodifiableList(inputs);
  }

  /** The float arguments. */
  public double[] getTArgs() {
    return tArgs.clone();
  }

  /** The integer arguments. */
  public long[] getIArgs() {
    return iArgs.clone();
  }

  /** The boolean arguments. */
  public boolean[] getBArgs() {
    return bArgs.clone();
  }

  /** The data type arguments. */
  public List<DataType> getDArgs() {
    return dArgs;
  }

  /** The string arguments. */
  public List<String> getSArgs() {
    return sArgs;
  }

  Packet writeTo(Packet packet) {
    int forwardCount = inputs.size() - Math.max(gradientCount, 0);
    packet.inputs(inputs.subList(0, forwardCount)).doubles(tArgs).longs(iArgs).word(bArgs.length);
    for (boolean value : bArgs) packet.word(value ? 1 : 0);
    packet.word(dArgs.size());
    for (DataType type : dArgs) packet.word(type.code);
    packet.texts(sArgs);
    return gradientCount < 0 ? packet.word(0) : packet.word(1).arrays(inputs.subList(forwardCount, inputs.size()));
  }
}
