package io.ndops;

/** Something that ndops refused or couldn't do. A call that throws it has changed no array, unless memory ran out. */
public final class NdopsException extends RuntimeException {
  private static final long serialVersionUID = 1;

  /** The kind of failure. Later versions may add kinds. */
  public enum Code {
    /** A bad shape, type, axis, index or argument. */
    INVALID_ARGUMENT,
    /** No op, input or output of that name. */
    NOT_FOUND,
    /** Native memory ran out, or reached its cap. */
    OUT_OF_MEMORY,
    /** A file that can't be read or written, or is malformed. */
    FILE_ERROR,
    /** A missing or failing device. */
    DEVICE_ERROR,
    /** Anything else, such as what a user's kernel throws. */
    OTHER_ERROR,
    /** An array, a graph, a scope or the like was used after it was closed. */
    CLOSED,
    /** The native library couldn't be unpacked or loaded. */
    LOAD_ERROR,
    /** The run's {@link RunControl} was cancelled. */
    CANCELLED,
    /** The run's loops would have passed the bound of its {@link RunControl}. */
    LOOP_BOUND
  }

  /** The kind of failure. */
  private final Code code;

  NdopsException(Code code, String message) {
    this(code, message, null);
  }

  NdopsException(Code code, String message, Throwable cause) {
    super(message, cause);
    this.code = code;
  }

  /** The kind of failure. */
  public Code code() {
    return code;
  }

  static NdopsException invalid(String message) {
    return new NdopsException(Code.INVALID_ARGUMENT, message);
  }

  /** Called from native code, with a status of the C API. */
  static void raise(int status, byte[] message) {
    Code code = switch (status) {
      case 1 -> Code.INVALID_ARGUMENT;
      case 2 -> Code.NOT_FOUND;
      case 3 -> Code.OUT_OF_MEMORY;
      case 4 -> Code.FILE_ERROR;
      case 5 -> Code.DEVICE_ERROR;
      case 7 -> Code.CANCELLED;
      case 8 -> Code.LOOP_BOUND;
      default -> Code.OTHER_ERROR;
    };
    throw new NdopsException(code, Text.decode(message));
  }
}
