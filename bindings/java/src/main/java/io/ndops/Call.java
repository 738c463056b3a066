package io.ndops;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;

/** Gathers the call of a typed method. */
final class Call {
  private final String op;
  private final List<NDArray> inputs = new ArrayList<>(4);
  private Map<String, Object> keywords;

  Call(String op) {
    this.op = op;
  }

  Call input(NDArray array) {
    if (array == null) throw new NullPointerException(op + ": input " + inputs.size() + " is null");
    return optional(array);
  }

  Call optional(NDArray array) {
    inputs.add(array);
    return this;
  }

  Call many(List<NDArray> arrays) {
    inputs.addAll(arrays);
    return this;
  }

  Call with(String name, Object value) {
    if (keywords == null) keywords = new HashMap<>();
    keywords.put(name, Objects.requireNonNull(value, name));
    return this;
  }

  Call withAll(Map<String, Object> options) {
    options.forEach(this::with);
    return this;
  }

  NDArray single() {
    return Op.find(op).callSingle(inputs, keywords == null ? Map.of() : keywords);
  }

  NDList all() {
    return Op.find(op).call(inputs, keywords == null ? Map.of() : keywords);
  }
}
