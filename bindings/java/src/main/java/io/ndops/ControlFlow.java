package io.ndops;

import static io.ndops.Native.api;

import java.util.Collections;
import java.util.List;
import java.util.Objects;
import java.util.function.Function;

/**
 * Branches and loops that a {@link Graph} can hold. Outside a trace they are Java's own {@code if} and {@code while}.
 * Inside one the functions are traced, perhaps more than once. They may use any array around them, except that one
 * which a {@link GradientTape} follows must come in as an operand.
 *
 * <p>Each call of a function has a {@link Scope} of its own, and what it throws reaches the caller unchanged.
 */
public final class ControlFlow {
  private ControlFlow() {}

  /**
   * Applies {@code ifTrue} to the operands if the predicate's one element is true or not 0, and else {@code ifFalse}.
   * The two return arrays of the same types.
   */
  public static NDList cond(NDArray predicate, Function<List<NDArray>, List<NDArray>> ifTrue,
      Function<List<NDArray>, List<NDArray>> ifFalse, List<NDArray> operands) {
    Tracer first = new Tracer(Objects.requireNonNull(ifTrue, "ifTrue"), List.of());
    Tracer second = new Tracer(Objects.requireNonNull(ifFalse, "ifFalse"), List.of());
    try (Packet packet = new Packet()) {
      return new NDList(api().cond(packet.array(predicate).unnamed(operands).words(), first, second));
    }
  }

  /**
   * Replaces the state by what the body returns for as long as the condition's one element is true or not 0, and
   * returns the last state. The types must stay, and the shapes may change.
   */
  public static NDList whileLoop(
      Function<List<NDArray>, NDArray> condition, Function<List<NDArray>, List<NDArray>> body, List<NDArray> state) {
    Tracer first = new Tracer(condition.andThen(Collections::singletonList), List.of());
    Tracer second = new Tracer(Objects.requireNonNull(body, "body"), List.of());
    try (Packet packet = new Packet()) {
      return new NDList(api().whileLoop(packet.unnamed(state).words(), first, second));
    }
  }
}
