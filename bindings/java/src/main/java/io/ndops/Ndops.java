package io.ndops;

import static io.ndops.Native.api;

import java.nio.file.Path;

/** Settings for the whole process. Memory counters and caps belong to a {@link Device}. */
public final class Ndops {
  private Ndops() {}

  /** The native library's version. Like any first use of ndops, this loads the library, or says why it can't. */
  public static String version() {
    return Text.decode(api().version());
  }

  /** The instruction set and BLAS in use, for people. */
  public static String cpuDescription() {
    return Text.decode(api().cpuDescription());
  }

  /** The most threads that work on one call. */
  public static int threadCount() {
    return api().threadCount();
  }

  /** Sets the most threads that work on one call. 0 restores the default, the CPUs that the process may use. */
  public static void setThreadCount(int count) {
    api().setThreadCount(count);
  }

  /** The seed of the process's random stream. */
  public static long seed() {
    return api().seed();
  }

  /** Restarts the process's random stream. */
  public static void setSeed(long seed) {
    api().setSeed(seed);
  }

  /** Lets float32 products and convolutions on CUDA round their inputs to 10 bits of mantissa. Off by default. */
  public static void setAllowTf32(boolean allow) {
    api().setAllowTf32(allow);
  }

  /**
   * Loads a shared library that declares ops with the C++ API, for {@link Op#find} and for graphs. It stays loaded, and
   * loading it again does nothing.
   */
  public static void loadOpsLibrary(Path library) {
    api().loadOpsLibrary(Text.path(library));
  }

  /** How many processes train together: those that {@code mpirun} or {@code srun} started, or else 1. */
  public static int processCount() {
    return api().processCount();
  }

  /** This process's number among them, from 0. Print and save only where it is 0. */
  public static int processRank() {
    return api().processRank();
  }
}
