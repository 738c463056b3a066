package io.ndops.build;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.ndops.Compiled;
import io.ndops.Op;
import io.ndops.OpSchema;
import io.ndops.Ops;
import java.io.IOException;
import java.lang.reflect.Method;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class GeneratorTest {
  record Schema(String name, String doc, String tier, Optional<String> derivedFrom, long hash, boolean isDifferentiable,
      boolean returnsView, boolean isRandom, boolean hasManyOutputs, List<String> aliases, List<Argument> arguments,
      List<Input> inputs, List<String> outputs) implements OpSchema {}

  record In(String name, String types, OpSchema.Arity arity, Optional<String> argument) implements OpSchema.Input {}

  record Arg(String name, OpSchema.Kind kind, boolean isRequired, Optional<Object> defaultValue, String list,
      int position, List<String> choices) implements OpSchema.Argument {}

  private static OpSchema op(String name, List<OpSchema.Input> inputs, OpSchema.Argument... arguments) {
    return new Schema(name, "a */ b < c & @d {@e} \\u000a `f` \u00e9", "composite", Optional.empty(), 0, false, false,
        false, false, List.of(), List.of(arguments), inputs, List.of("result"));
  }

  private static OpSchema.Input input(String name, OpSchema.Arity arity) {
    return new In(name, "any", arity, Optional.empty());
  }

  private static OpSchema.Argument argument(String name, OpSchema.Kind kind, boolean isRequired, String... choices) {
    return new Arg(name, kind, isRequired, Optional.empty(), "", 0, List.of(choices));
  }

  private static List<String> signatures(OpSchema op) {
    return GenerateOps.source("Some", List.of(op)).lines().filter(line -> line.contains("public static ND")).toList();
  }

  @Test
  void namesAreLowerCamelAndNeverReserved() {
    assertEquals(
        List.of("pow", "log1pBp", "flatten2d", "lstmBlockCell", "lstmLayer", "conv2d", "switchOp", "assertOp",
            "waitOp"),
        Stream.of("Pow", "Log1p_bp", "flatten_2d", "LSTMBlockCell", "lstmLayer", "conv2d", "switch", "Assert", "wait")
            .map(Names::method).toList());
    assertEquals("defaultValue", Names.variable("default"));
    assertEquals(List.of("NCHW", "MEAN_BY_WEIGHT", "_2D"),
        Stream.of("NCHW", "mean_by_weight", "2d").map(Names::constant).toList());
  }

  @Test
  void aCollisionNamesBothOps() {
    String message = assertThrows(IllegalArgumentException.class,
        () -> GenerateOps.source("Some", List.of(op("Where", List.of()), op("where", List.of())))).getMessage();
    assertTrue(message.contains("'Where' and 'where' would both be called 'where'"), message);
  }

  @Test
  void awkwardDeclarationsCompileWithValidJavadoc(@TempDir Path folder) throws IOException {
    List<OpSchema> ops = List.of(
        op("switch", List.of(input("options", OpSchema.Arity.MANY), input("new", OpSchema.Arity.OPTIONAL)),
            argument("data_type", OpSchema.Kind.INT, true, "2d", "class", "a-b"),
            argument("values", OpSchema.Kind.FLOATS, false), argument("dtype", OpSchema.Kind.DTYPE, false),
            argument("wait", OpSchema.Kind.INT, false), argument("string", OpSchema.Kind.STRING, false)),
        op("to_string", List.of()),
        op("only_choice", List.of(), argument("mode", OpSchema.Kind.INT, true, "a")));
    Compiled.compile(folder, "Some", GenerateOps.source("Some", ops), "-Xdoclint:all/protected");
  }

  @Test
  void anOpThatGainsOptionalPartsKeepsItsOverloads() {
    OpSchema.Input x = input("x", OpSchema.Arity.ONE);
    OpSchema.Input gradient = input("grad_result", OpSchema.Arity.ONE);
    OpSchema.Argument axes = argument("axes", OpSchema.Kind.INTS, false);
    OpSchema.Argument flag = argument("flag", OpSchema.Kind.BOOL, false);
    List<String> later = signatures(op("f", List.of(x, input("bias", OpSchema.Arity.OPTIONAL), gradient), axes, flag));
    assertEquals(8, later.size());
    assertTrue(later.containsAll(signatures(op("f", List.of(x, gradient), axes))), later.toString());
  }

  @Test
  void everyOpInTheRegistryHasAMethod() {
    Set<String> methods = Arrays.stream(Ops.class.getMethods()).map(Method::getName).collect(Collectors.toSet());
    for (Op op : Op.list()) assertTrue(methods.contains(Names.method(op.name())), op.name());
  }
}
