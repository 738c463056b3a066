package io.ndops;

import static io.ndops.Native.api;

import java.util.List;
import java.util.Objects;

/** A function that native code may keep, and call on any thread. What it throws ends the call that needed it. */
interface Hook {
  /** The words are a {@link Reply}'s, and it takes over the arrays' handles among them. */
  long call(long[] words);

  /** Hands a function's result to the native list that waits for it. */
  static long give(long list, NDArray result) {
    try (Packet packet = new Packet()) {
      packet.unnamed(List.of(Objects.requireNonNull(result, "the function returned null")));
      api().appendOutputs(list, packet.words());
      return 0;
    }
  }
}
