package io.ndops;

import static org.junit.jupiter.api.Assertions.assertDoesNotThrow;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.lang.reflect.Method;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.DirectoryStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.function.BiConsumer;
import java.util.regex.MatchResult;
import java.util.regex.Pattern;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Compiles and runs the code in the documentation. The files that it writes go to the working folder. */
class DocsTest {
  private static final Path DOCS = Path.of(System.getProperty("ndops.test.docs"));
  private static final Pattern BLOCK = Pattern.compile("```java\n(.*?)```", Pattern.DOTALL);
  /** A row of a table with the columns ND4J, ndops and Result. */
  private static final Pattern ROW = Pattern.compile("(?m)^\\| `.*?` \\| `(.*?)` \\| (?:`(.*?)`)?.*\\|$");

  @TempDir Path folder;

  @Test
  void theSamplesOfEveryPageRun() throws Exception {
    StringBuilder pages = new StringBuilder(page("../README.md"));
    try (DirectoryStream<Path> files = Files.newDirectoryStream(DOCS, "*.md")) {
      for (Path file : files) pages.append(Files.readString(file));
    }
    List<String> samples = BLOCK.matcher(pages).results().map(block -> block.group(1)).toList();
    assertTrue(samples.size() >= 5);
    run(samples.stream().map(sample -> sample + "return null;").toList(), (k, result) -> {});
  }

  @Test
  void eachCallOnTheMigrationPageGivesTheResultBesideIt() throws Exception {
    String page = page("from-nd4j.md");
    String setting = BLOCK.matcher(page).results().findFirst().get().group(1);
    List<MatchResult> rows = ROW.matcher(page).results().toList();
    assertEquals(page.lines().filter(line -> line.startsWith("| `")).count(), rows.size());
    assertTrue(rows.size() >= 40);
    List<String> bodies = rows.stream().map(row -> row.group(1))
        .map(code -> setting + (code.matches(".*[;}]") ? code + " return null;" : "return " + code + ";"))
        .toList();
    run(bodies, (k, result) -> {
      if (rows.get(k).group(2) != null) assertEquals(rows.get(k).group(2), shown(result), rows.get(k).group(1));
    });
  }

  private static String page(String name) throws IOException {
    return Files.readString(DOCS.resolve(name));
  }

  /** Nested lists of numbers, with no ".0". */
  private static String shown(Object result) {
    Object value = result;
    if (result instanceof NDArray array) {
      Class<?> type = array.dataType() == DataType.BOOL ? boolean.class : float.class;
      for (int axis = 0; axis < array.rank(); axis++) type = type.arrayType();
      value = array.rank() == 0 ? array.getFloat() : array.toNested(type);
    }
    String text = Arrays.deepToString(new Object[] {value});
    return text.substring(1, text.length() - 1).replaceAll("\\.0\\b", "");
  }

  private void run(List<String> bodies, BiConsumer<Integer, Object> check) throws Exception {
    StringBuilder source = new StringBuilder(
        "import io.ndops.*; import java.nio.*; import java.nio.file.*; import java.util.*;\npublic class Samples {\n");
    for (int k = 0; k < bodies.size(); k++) {
      source.append("public static Object sample" + k + "() throws Exception {\n" + bodies.get(k) + "\n}\n");
    }
    Compiled.compile(folder, "Samples", source + "}\n");
    try (URLClassLoader loader = new URLClassLoader(new URL[] {folder.toUri().toURL()})) {
      for (int k = 0; k < bodies.size(); k++) {
        Method sample = loader.loadClass("Samples").getMethod("sample" + k);
        check.accept(k, assertDoesNotThrow(() -> sample.invoke(null), bodies.get(k)));
      }
    }
  }
}
