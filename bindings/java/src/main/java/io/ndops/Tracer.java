package io.ndops;

import static io.ndops.Native.api;

import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.Function;

/** A function that native code calls back: a graph, a branch or a loop's part. Output names are optional. */
record Tracer(Function<List<NDArray>, List<NDArray>> function, List<String> outputNames) {
  /** Takes over the inputs' handles. What it throws ends the native call, and reaches that call's caller. */
  void call(long[] inputs, long outputList) {
    Scope.run(() -> {
      List<NDArray> outputs =
          Objects.requireNonNull(function.apply(new NDList(inputs)), "the function returned null");
      try (Packet packet = new Packet()) {
        if (outputNames.isEmpty()) {
          packet.unnamed(outputs);
        } else {
          packet.named(byName(outputs));
        }
        api().appendOutputs(outputList, packet.words());
      }
    });
  }

  private Map<String, NDArray> byName(List<NDArray> outputs) {
    if (outputs.size() != outputNames.size()) {
      throw NdopsException.invalid("the traced function returned " + outputs.size() + " arrays for " + outputNames);
    }
    Map<String, NDArray> named = new LinkedHashMap<>();
    for (int k = 0; k < outputs.size(); k++) named.put(outputNames.get(k), outputs.get(k));
    if (named.size() != outputs.size()) throw NdopsException.invalid("output names repeat in " + outputNames);
    return named;
  }
}
