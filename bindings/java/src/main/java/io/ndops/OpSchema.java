package io.ndops;

import java.util.List;
import java.util.Optional;

/** What an op's declaration tells its callers. These interfaces may gain methods, so they aren't for implementing. */
public interface OpSchema {
  /** The op's name. */
  String name();

  /** What it computes, for people. */
  String doc();

  /** {@code primitive}, {@code composite} or {@code derived}. */
  String tier();

  /** The forward op of a derived one, which has the same arguments. */
  Optional<String> derivedFrom();

  /** libnd4j's number for the op. */
  long hash();

  /** Whether gradients flow through it. */
  boolean isDifferentiable();

  /** Whether a result may share an input's elements. */
  boolean returnsView();

  /** Whether it draws from the random stream. */
  boolean isRandom();

  /** Whether the number of results depends on the call. Otherwise there is one for each of {@link #outputs}. */
  boolean hasManyOutputs();

  /** Its other names. */
  List<String> aliases();

  /** Its arguments. Those that stand for inputs come first. */
  List<Argument> arguments();

  /** Its inputs, in order. */
  List<Input> inputs();

  /** The names of its results. */
  List<String> outputs();

  /** How many arrays an input takes. */
  enum Arity {
    /** Exactly one. */
    ONE,
    /** One, or null. */
    OPTIONAL,
    /** Any number, in a row. */
    MANY
  }

  /** The type of an argument. */
  enum Kind {
    /** A {@code boolean}. */
    BOOL,
    /** A {@code long}, or the name of one of its choices. */
    INT,
    /** A {@code double}. */
    FLOAT,
    /** A {@link DataType}. */
    DTYPE,
    /** A {@code String}. */
    STRING,
    /** A {@code long[]}. */
    INTS,
    /** A {@code double[]}. */
    FLOATS
  }

  /** An array that the op takes. */
  interface Input {
    /** Its name. */
    String name();

    /** {@code any}, {@code numeric}, {@code floating}, {@code integer} or {@code bool}. */
    String types();

    /** How many arrays it takes. */
    Arity arity();

    /** For a number such as a learning rate, the name of the argument that may give it instead. */
    Optional<String> argument();
  }

  /** A plain value that the op takes. */
  interface Argument {
    /** Its keyword. */
    String name();

    /** Its type. */
    Kind kind();

    /** Whether a call must give it. */
    boolean isRequired();

    /** Its default, unless it has none or the op works it out. A list of numbers is a {@link List}. */
    Optional<Object> defaultValue();

    /** Which list of an {@link OpArgsHolder} carries it: "t", "i", "b", "d", "s", or "" for none. */
    String list();

    /** Its place among that list's arguments. */
    int position();

    /** The names of the values 0, 1, ... of an integer, if they have names. */
    List<String> choices();
  }
}
