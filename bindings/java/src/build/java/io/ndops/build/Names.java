package io.ndops.build;

import java.util.HashMap;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import javax.lang.model.SourceVersion;

/** The Java names of what the registry declares. An instance is one namespace, in which names must not collide. */
final class Names {
  /** Object's methods, which a generated one could clash with. {@code equals} can't, as none takes an Object. */
  private static final Set<String> INHERITED =
      Set.of("clone", "finalize", "getClass", "hashCode", "notify", "notifyAll", "toString", "wait");

  private final String what;
  private final Map<String, String> owners = new HashMap<>();

  Names(String what) {
    this.what = what;
  }

  /** Reserves a Java name for a declared one, and returns it. */
  String claim(String javaName, String declared) {
    String owner = owners.putIfAbsent(javaName, declared);
    if (owner != null) {
      throw new IllegalArgumentException(what + " '" + owner + "' and '" + declared + "' would both be called '"
          + javaName + "' in Java; rename one, or make it an alias");
    }
    return javaName;
  }

  static String method(String op) {
    return unreserved(lowerCamel(op), "Op");
  }

  static String variable(String name) {
    return unreserved(lowerCamel(name), "Value");
  }

  static String type(String name) {
    String camel = lowerCamel(name);
    return Character.toUpperCase(camel.charAt(0)) + camel.substring(1);
  }

  static String constant(String choice) {
    return identifier(String.join("_", words(choice)).toUpperCase(Locale.ROOT));
  }

  private static String lowerCamel(String name) {
    StringBuilder camel = new StringBuilder();
    for (String word : words(name)) {
      if (camel.isEmpty()) {
        camel.append(word.toLowerCase(Locale.ROOT));
      } else {
        camel.append(Character.toUpperCase(word.charAt(0))).append(word.substring(1).toLowerCase(Locale.ROOT));
      }
    }
    return identifier(camel.toString());
  }

  /** Words end at punctuation, before a capital that follows a small letter, and before the last of a run of them. */
  private static String[] words(String name) {
    String spaced = name.replaceAll("[^A-Za-z0-9]+|(?<=[a-z])(?=[A-Z])|(?<=[A-Z0-9])(?=[A-Z][a-z])", " ").strip();
    if (spaced.isEmpty()) throw new IllegalArgumentException("'" + name + "' has no letter or digit for a Java name");
    return spaced.split(" +");
  }

  private static String identifier(String name) {
    return Character.isDigit(name.charAt(0)) ? "_" + name : name;
  }

  private static String unreserved(String name, String suffix) {
    return SourceVersion.isKeyword(name) || name.equals("yield") || INHERITED.contains(name) ? name + suffix : name;
  }
}
