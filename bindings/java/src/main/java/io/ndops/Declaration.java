package io.ndops;

import java.util.List;
import java.util.Optional;

/** An op's schema as {@code jni/ops.cpp} writes it. */
record Declaration(String name, String doc, String tier, Optional<String> derivedFrom, long hash,
    boolean isDifferentiable, boolean returnsView, boolean isRandom, boolean hasManyOutputs, List<String> aliases,
    List<Argument> arguments, List<Input> inputs, List<String> outputs) implements OpSchema {

  record DeclaredInput(String name, String types, Arity arity, Optional<String> argument) implements Input {}

  record DeclaredArgument(String name, Kind kind, boolean isRequired, Optional<Object> defaultValue, String list,
      int position, List<String> choices) implements Argument {}

  static Declaration read(Reply in) {
    return new Declaration(in.text(), in.text(), in.text(), optionalText(in), in.word(), in.flag(), in.flag(),
        in.flag(), in.flag(), in.list(in::text), in.list(() -> argument(in)), in.list(() -> input(in)),
        in.list(in::text));
  }

  private static Input input(Reply in) {
    return new DeclaredInput(in.text(), in.text(), Arity.values()[in.integer()], optionalText(in));
  }

  private static Argument argument(Reply in) {
    String name = in.text();
    int kind = in.integer();
    if (kind < Values.BOOL || kind > Values.FLOATS) {
      throw NdopsException.invalid("argument '" + name + "' is of kind " + kind + ", which this jar doesn't know");
    }
    return new DeclaredArgument(name, Kind.values()[kind - Values.BOOL], in.flag(), Optional.ofNullable(in.value()),
        in.text(), in.integer(), in.list(in::text));
  }

  private static Optional<String> optionalText(Reply in) {
    return Optional.of(in.text()).filter(text -> !text.isEmpty());
  }
}
