package io.ndops.build;

import io.ndops.OpSchema;
import io.ndops.OpSchema.Argument;
import io.ndops.OpSchema.Arity;
import io.ndops.OpSchema.Input;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Collectors;

/**
 * Writes one op's methods and options. An op that gains an optional input or argument after its others keeps every
 * overload that it had.
 */
final class OpWriter {
  /** How many optional arguments may be given by position. */
  private static final int POSITIONAL = 2;

  /** {@code step} is how the method passes it to {@code Call}. */
  private record Parameter(String type, String name, String doc, String step) {}

  private final OpSchema op;
  private final StringBuilder out;
  /** A derived op takes its forward op's options. */
  private final String options;
  private final List<Argument> required;
  private final List<Argument> optional;

  OpWriter(OpSchema op, StringBuilder out) {
    this.op = op;
    this.out = out;
    options = Names.type(op.derivedFrom().orElse(op.name())) + "Options";
    required = op.arguments().stream().filter(Argument::isRequired).toList();
    optional = op.arguments().stream().filter(argument -> !argument.isRequired()).toList();
  }

  void write() {
    Names names = new Names("in the op '" + op.name() + "', the parameters");
    List<Input> arrays = new ArrayList<>(op.inputs().stream().filter(input -> input.argument().isEmpty()).toList());
    for (Input input : arrays) names.claim(Names.variable(input.name()), input.name());
    for (Argument argument : op.arguments()) names.claim(Names.variable(argument.name()), argument.name());

    // Optional inputs are dropped from the last one back, which in a _bp op is before the gradients.
    writeOverloads(arrays);
    for (int k = arrays.size() - 1; k >= 0; k--) {
      if (arrays.get(k).arity() != Arity.OPTIONAL) continue;
      arrays.remove(k);
      writeOverloads(arrays);
    }
    boolean hasChoices = op.arguments().stream().anyMatch(argument -> !argument.choices().isEmpty());
    if (op.derivedFrom().isEmpty() && (hasChoices || !optional.isEmpty())) writeOptions();
  }

  private void writeOverloads(List<Input> arrays) {
    List<Parameter> arguments = new ArrayList<>(required.stream().map(this::parameter).toList());
    writeMethod(arrays, arguments);
    for (Argument argument : optional.subList(0, Math.min(POSITIONAL, optional.size()))) {
      arguments.add(parameter(argument));
      writeMethod(arrays, arguments);
    }
    if (optional.isEmpty()) return;
    arguments.subList(required.size(), arguments.size()).clear();
    // No declared name becomes a Java name with an inner underscore.
    boolean isTaken = op.inputs().stream().anyMatch(input -> Names.variable(input.name()).equals("options"))
        || required.stream().anyMatch(argument -> Names.variable(argument.name()).equals("options"));
    String name = isTaken ? "op_options" : "options";
    arguments.add(new Parameter(options, name, "the optional arguments", ".withAll(" + name + ".values)"));
    writeMethod(arrays, arguments);
  }

  private void writeMethod(List<Input> arrays, List<Parameter> arguments) {
    List<Parameter> parameters = new ArrayList<>(arrays.stream().map(OpWriter::parameter).toList());
    parameters.addAll(arguments);
    boolean isSingle = op.outputs().size() == 1 && !op.hasManyOutputs();

    out.append("\n  /**\n   * ").append(escaped(op.doc())).append("\n   *\n   * <p>The op <code>")
        .append(escaped(op.name())).append("</code>.\n   *\n");
    for (Parameter parameter : parameters) out.append("   * @param " + parameter.name() + " " + parameter.doc() + "\n");
    out.append("   * @return ")
        .append(isSingle ? "a new array" : "new arrays: " + escaped(String.join(", ", op.outputs())))
        .append(op.returnsView() ? ", which may share an input's elements" : "").append("\n   */\n");

    String signature = parameters.stream().map(p -> p.type() + " " + p.name()).collect(Collectors.joining(", "));
    out.append("  public static " + (isSingle ? "NDArray " : "NDList ") + Names.method(op.name()))
        .append("(" + withVarargs(signature) + ") {\n    return new Call(" + quoted(op.name()) + ")");
    int gaps = 0;
    for (Input input : op.inputs()) {
      if (arrays.contains(input)) {
        out.append(".optional(null)".repeat(gaps)).append(parameter(input).step());
        gaps = 0;
      } else {
        gaps++;
      }
    }
    // After any number of arrays, the places of those left out can't be told from the count.
    if (op.inputs().stream().anyMatch(input -> input.arity() == Arity.MANY)) out.append(".optional(null)".repeat(gaps));
    for (Parameter argument : arguments) out.append(argument.step());
    out.append(isSingle ? ".single();\n  }\n" : ".all();\n  }\n");
  }

  private void writeOptions() {
    out.append("""

          /** The options of <code>%s</code> and the ops derived from it. */
          public static final class %s {
            private final java.util.Map<String, Object> values = new java.util.HashMap<>();

            /** Starts with every argument at its default. */
            public %2$s() {}
        """.formatted(escaped(op.name()), options));
    for (Argument argument : optional) {
      Parameter parameter = parameter(argument);
      String value = argument.choices().isEmpty() ? parameter.name() : parameter.name() + ".ordinal()";
      out.append("""

              /**
               * Sets <code>%s</code>.
               *
               * @param %s %s
               * @return these options
               */
              public %s %2$s(%s) {
                this.values.put(%s, %s);
                return this;
              }
          """.formatted(escaped(argument.name()), parameter.name(), parameter.doc(), options,
          withVarargs(parameter.type() + " " + parameter.name()), quoted(argument.name()),
          parameter.type().endsWith("[]") ? value + ".clone()" : value));
    }
    for (Argument argument : op.arguments()) {
      if (!argument.choices().isEmpty()) writeChoices(argument);
    }
    out.append("  }\n");
  }

  private void writeChoices(Argument argument) {
    Names names = new Names("in the op '" + op.name() + "', the choices");
    out.append("\n    /** The choices of <code>" + escaped(argument.name()) + "</code>. */\n")
        .append("    public enum " + enumName(argument) + " {\n");
    for (String choice : argument.choices()) {
      out.append("      /** <code>" + escaped(choice) + "</code>. */\n")
          .append("      " + names.claim(Names.constant(choice), choice) + ",\n");
    }
    out.append("    }\n");
  }

  private static Parameter parameter(Input input) {
    String name = Names.variable(input.name());
    String types = "of " + (input.types().equals("any") ? "any type" : "a type that is " + input.types());
    return switch (input.arity()) {
      case ONE -> new Parameter("NDArray", name, "an array " + types, ".input(" + name + ")");
      case OPTIONAL -> new Parameter("NDArray", name, "an array " + types + ", or null", ".optional(" + name + ")");
      case MANY -> new Parameter("java.util.List<NDArray>", name, "arrays " + types, ".many(" + name + ")");
    };
  }

  private Parameter parameter(Argument argument) {
    String name = Names.variable(argument.name());
    boolean isChoice = !argument.choices().isEmpty();
    String type = isChoice ? options + "." + enumName(argument) : switch (argument.kind()) {
      case BOOL -> "boolean";
      case INT -> "long";
      case FLOAT -> "double";
      case DTYPE -> "DataType";
      case STRING -> "String";
      case INTS -> "long[]";
      case FLOATS -> "double[]";
    };
    String doc = argument.isRequired() ? "required" : argument.defaultValue()
        .map(fallback -> isChoice ? choice(argument, (Long) fallback) : fallback)
        .map(fallback -> "".equals(fallback) ? "empty" : "<code>" + escaped(fallback.toString()) + "</code>")
        .map(fallback -> "by default " + fallback)
        .orElse("by default the op works it out");
    String value = isChoice ? name + ".ordinal()" : name;
    return new Parameter(type, name, doc, ".with(" + quoted(argument.name()) + ", " + value + ")");
  }

  private static String choice(Argument argument, long value) {
    boolean isNamed = value >= 0 && value < argument.choices().size();
    return isNamed ? Names.constant(argument.choices().get((int) value)) : Long.toString(value);
  }

  /** An enum mustn't hide a type that its class uses, nor repeat an enclosing class's name. */
  private String enumName(Argument argument) {
    String name = Names.type(argument.name());
    return List.of("DataType", "Object", "String", "Ops", options).contains(name) ? name + "Choice" : name;
  }

  private static String withVarargs(String signature) {
    return signature.replaceFirst("\\[] (\\w+)$", "... $1");
  }

  private static String quoted(String text) {
    return '"' + text.replace("\\", "\\\\").replace("\"", "\\\"") + '"';
  }

  /** Text as Javadoc, with all that could be markup, end the comment or start an escape written as an entity. */
  private static String escaped(String text) {
    StringBuilder html = new StringBuilder();
    text.codePoints().forEach(point -> {
      if (point > '~' || "&<>@*\\{}".indexOf(point) >= 0) {
        html.append("&#").append(point).append(';');
      } else {
        html.append(point < ' ' ? ' ' : (char) point);
      }
    });
    return html.toString().replaceAll("`([^`]+)`", "<code>$1</code>");
  }
}
